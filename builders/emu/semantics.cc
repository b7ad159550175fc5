// Where the IR of a GPU would mean something else on a CPU, or nothing.

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

#include "builders/emu/program.h"
#include "support/demangle.h"
#include "support/fail.h"
#include "support/text.h"

namespace opreg::emu {
namespace {

std::string readable(llvm::StringRef symbol) {
  return demangle(symbol.str()).value_or(symbol.str());
}

// Those of the C library that opreg_emu/maths.h calls. Most of them touch no memory.
bool is_maths(const llvm::Function& function) {
  const llvm::StringRef name = function.getName();
  return !name.starts_with("_") && (function.doesNotAccessMemory() || name.starts_with("frexp") ||
                                    name.starts_with("lgamma") || name.starts_with("remquo"));
}

std::optional<std::string> unsupported_in(const llvm::CallBase& call) {
  if (const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(call.getCalledOperand())) {
    const std::string text(assembly->getAsmString());
    // A barrier to the compiler alone.
    if (trim(text).empty() && call.arg_empty() && call.getType()->isVoidTy()) return std::nullopt;
    std::string line;
    for (const std::string_view word : split(text, " \t\n")) line.append(word).append(" ");
    return fmt::format("inline PTX: {:.100}", trim(line));
  }
  const llvm::Function* callee = call.getCalledFunction();
  if (callee == nullptr || !callee->isDeclaration()) return std::nullopt;
  const llvm::StringRef name = callee->getName();
  if (name.starts_with("llvm.nvvm.")) return "the GPU instruction " + name.str();
  if (llvm::StringRef what; name == "__emu_unsupported") {
    llvm::getConstantStringInfo(call.getArgOperand(0)->stripPointerCasts(), what);
    return what.str();
  }
  if (callee->isIntrinsic() || name.starts_with("__emu_") || name == "vprintf" ||
      is_maths(*callee)) {
    return std::nullopt;
  }
  return readable(name) + ", which no source defines";
}

// A CPU would end the process. A GPU gives some number, which a lane may never use.
void disarm_division(llvm::BinaryOperator& division) {
  llvm::Value* divisor = division.getOperand(1);
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(divisor);
  if (constant != nullptr && !constant->isZero() && !constant->isMinusOne()) return;
  llvm::IRBuilder<> builder(&division);
  llvm::Type* type = divisor->getType();
  llvm::Value* traps = builder.CreateIsNull(divisor);
  if (division.getOpcode() == llvm::Instruction::SDiv ||
      division.getOpcode() == llvm::Instruction::SRem) {
    const auto least = llvm::APInt::getSignedMinValue(type->getScalarSizeInBits());
    llvm::Value* is_least =
        builder.CreateICmpEQ(division.getOperand(0), llvm::ConstantInt::get(type, least));
    llvm::Value* negates = builder.CreateICmpEQ(divisor, llvm::Constant::getAllOnesValue(type));
    traps = builder.CreateOr(traps, builder.CreateAnd(is_least, negates));
  }
  division.setOperand(1, builder.CreateSelect(traps, llvm::ConstantInt::get(type, 1), divisor));
}

// Masks such as (1u << lanes) - 1 rely on a shift by the whole width, which a CPU takes as none.
llvm::Value* clamped_shift(llvm::BinaryOperator& shift) {
  llvm::IRBuilder<> builder(&shift);
  llvm::Type* type = shift.getType();
  llvm::Value* value = shift.getOperand(0);
  llvm::Value* count = shift.getOperand(1);
  llvm::Value* most = llvm::ConstantInt::get(type, type->getScalarSizeInBits() - 1);
  llvm::Value* beyond = shift.getOpcode() == llvm::Instruction::AShr
                            ? builder.CreateAShr(value, most)
                            : llvm::Constant::getNullValue(type);
  return builder.CreateSelect(builder.CreateICmpUGT(count, most), beyond,
                              builder.CreateBinOp(shift.getOpcode(), value, count));
}

llvm::Value* saturated_cast(llvm::Instruction& cast) {
  const auto which =
      llvm::isa<llvm::FPToSIInst>(cast) ? llvm::Intrinsic::fptosi_sat : llvm::Intrinsic::fptoui_sat;
  llvm::Value* real = cast.getOperand(0);
  return llvm::IRBuilder<>(&cast).CreateIntrinsic(which, {cast.getType(), real->getType()}, {real});
}

}  // namespace

void refuse_unsupported(const Program& program) {
  std::vector<std::string> lines;
  const auto add = [&](const std::string& line) {
    if (lines.size() < 10 && !llvm::is_contained(lines, line)) lines.push_back(line);
  };
  for (const llvm::Function& function : *program.module) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (const auto what = call != nullptr ? unsupported_in(*call) : std::nullopt) {
        add(fmt::format("{}: emu cannot run {}", site_of(instruction), *what));
      }
    }
  }
  for (const llvm::GlobalVariable& variable : program.module->globals()) {
    if (variable.isDeclaration() && variable.getAddressSpace() != shared_space &&
        index_variable(variable) < 0) {
      add("no source defines the variable " + readable(variable.getName()));
    }
  }
  if (lines.empty()) return;
  fail(ErrorKind::unfit, "{}\n  fix     give it an alternative in C++, under #ifdef __OPREG_EMU__",
       join(lines, "\n"));
}

void match_gpu_arithmetic(llvm::Function& function) {
  for (llvm::Instruction* instruction : instructions_of(function)) {
    llvm::Value* replacement = nullptr;
    if (instruction->isIntDivRem()) {
      disarm_division(*llvm::cast<llvm::BinaryOperator>(instruction));
    } else if (instruction->isShift() && !llvm::isa<llvm::Constant>(instruction->getOperand(1))) {
      replacement = clamped_shift(*llvm::cast<llvm::BinaryOperator>(instruction));
    } else if (llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst>(instruction)) {
      replacement = saturated_cast(*instruction);
    }
    if (replacement == nullptr) continue;
    instruction->replaceAllUsesWith(replacement);
    instruction->eraseFromParent();
  }
}

}  // namespace opreg::emu
