// Joins a program to the runtime: an entry for each kernel, and the tables of abi.h.

#include <llvm/IR/InstIterator.h>

#include <set>

#include "builders/emu/connector.h"
#include "builders/emu/program.h"
#include "support/demangle.h"
#include "support/fail.h"

namespace opreg::emu {
namespace {

constexpr std::uint64_t max_static_shared_bytes = 48 << 10;
constexpr std::uint64_t max_local_bytes = 512 << 10;
constexpr std::uint64_t max_parameter_bytes = 32764;
// Of stack, for each instruction.
constexpr std::uint64_t spill_bytes = 16;

// Any other service needs a thread that can be set aside.
bool needs_fiber(const llvm::Instruction& instruction) {
  const auto service = service_called(instruction);
  return service && service != "print" && service != "fail";
}

bool calls_function(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  if (call == nullptr || call->isInlineAsm()) return false;
  return call->getCalledFunction() == nullptr || !call->getCalledFunction()->isDeclaration();
}

class Joiner {
 public:
  explicit Joiner(Program& program)
      : program_(program),
        module_(*program.module),
        layout_(module_.getDataLayout()),
        builder_(module_.getContext()),
        pointer_(builder_.getPtrTy()),
        connector_(program, builder_) {}

  void run() {
    const std::vector<llvm::Function*> kernels = program_.kernel_functions();
    const Rows variables = variable_rows();
    for (llvm::Function& function : module_) {
      if (function.isDeclaration() || llvm::is_contained(kernels, &function)) continue;
      builder_.SetInsertPointPastAllocas(&function);
      auto* site = program_.text(demangle(function.getName().str()).value_or("a function"));
      shared_in_calls_.merge(connector_.connect(function, connector_.current_place(site)));
      room_for_calls_ += local_bytes(function) + spill_bytes * function.getInstructionCount();
    }
    const auto image_of = [&](const Rows& rows) {
      return row(
          {connector_.services(), word(program_.checked ? 1 : 0), table(rows), table(variables)});
    };
    image_ = program_.constant(image_of({}));
    image_->setLinkage(llvm::GlobalValue::ExternalLinkage);
    image_->setName(image_symbol);
    Rows rows;
    for (llvm::Function* kernel : kernels) rows.push_back(make_entry(*kernel));
    image_->setInitializer(image_of(rows));
  }

 private:
  using Rows = std::vector<llvm::Constant*>;

  llvm::Constant* word(std::uint64_t value) { return builder_.getInt64(value); }
  llvm::Constant* row(const Rows& fields) {
    return llvm::ConstantStruct::getAnon(module_.getContext(), fields);
  }
  llvm::Constant* table(const Rows& rows) {
    return row({program_.constant(row(rows)), word(rows.size())});
  }
  std::uint64_t size_of(const llvm::GlobalVariable& variable) const {
    if (variable.isDeclaration()) return 0;
    return layout_.getTypeAllocSize(variable.getValueType());
  }

  // Of those that all threads have in common.
  Rows variable_rows() {
    std::vector<llvm::GlobalVariable*> own;
    for (llvm::GlobalVariable& variable : module_.globals()) {
      if (!is_of_thread(variable) && !variable.getName().starts_with("__emu_"))
        own.push_back(&variable);
    }
    Rows rows;
    for (llvm::GlobalVariable* variable : own) {
      variable->setAlignment(std::max(variable->getAlign().valueOrOne(), llvm::Align(16)));
      const bool is_constant = variable->getAddressSpace() == constant_space;
      rows.push_back(
          row({program_.text(variable->getName().str()),
               llvm::ConstantExpr::getPointerCast(variable, pointer_), word(size_of(*variable)),
               word(is_constant || variable->isConstant() ? 0 : 1)}));
      // The host may write what a kernel cannot.
      if (variable->isExternallyInitialized() || is_constant) variable->setConstant(false);
    }
    return rows;
  }

  // `place` is the entry's own copy, which has the thread that failed.
  void return_on_failure(llvm::Function& entry, llvm::Value* place) {
    llvm::Value* result = entry.getArg(0);
    for (llvm::Instruction* call : instructions_of(entry)) {
      if (service_called(*call) != "fail") continue;
      builder_.SetInsertPoint(call);
      builder_.CreateStore(builder_.CreateLoad(builder_.getInt32Ty(), place), result);
      builder_.CreateStore(program_.text(site_of(*call)),
                           field(builder_, result, offsetof(Place, failed_at)));
      builder_.CreateStore(call->getOperand(0), field(builder_, result, offsetof(Place, failure)));
      builder_.CreateRetVoid();
      // All from the call on is then dead, and goes in a block that nothing leads to.
      llvm::BasicBlock* block = call->getParent();
      block->splitBasicBlock(call);
      block->getTerminator()->eraseFromParent();
    }
  }

  llvm::Constant* make_entry(llvm::Function& kernel) {
    const bool has_calls = llvm::any_of(llvm::instructions(kernel), calls_function);
    const bool runs_row = !has_calls && llvm::none_of(llvm::instructions(kernel), needs_fiber);
    auto* entry = llvm::Function::Create(
        llvm::FunctionType::get(builder_.getVoidTy(), {pointer_, pointer_}, false),
        llvm::GlobalValue::InternalLinkage, "emu." + kernel.getName(), module_);
    entry->setDoesNotThrow();
    entry->addParamAttr(1, llvm::Attribute::NoAlias);
    builder_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "", entry));
    builder_.SetCurrentDebugLocation({});

    llvm::Value* place = entry->getArg(0);
    if (runs_row) {
      llvm::Value* copy = builder_.CreateAlloca(builder_.getInt64Ty(), word(sizeof(Place) / 8));
      builder_.CreateMemCpy(copy, llvm::Align(8), place, llvm::Align(8), sizeof(Place));
      place = copy;
    }
    auto* anchor = llvm::cast<llvm::Instruction>(builder_.CreateFreeze(builder_.getInt32(0)));
    const Arguments arguments = unpack_arguments(builder_, kernel, entry->getArg(1));
    check_limit(kernel, "parameters", arguments.bytes, max_parameter_bytes);
    Rows parameters;
    for (const auto [offset, size] : arguments.places)
      parameters.push_back(row({word(offset), word(size)}));
    runs_row ? inline_for_row(builder_, kernel, arguments, place)
             : inline_for_thread(builder_, kernel, arguments);
    if (runs_row) return_on_failure(*entry, place);
    builder_.SetInsertPoint(anchor);
    std::set<std::size_t> slots = connector_.connect(*entry, place);
    if (has_calls) slots.insert(shared_in_calls_.begin(), shared_in_calls_.end());

    const std::uint64_t bytes = local_bytes(*entry);
    check_limit(kernel, "local memory", bytes, max_local_bytes);
    return row({image_, program_.text(kernel.getName().str()), entry, word(runs_row ? 1 : 0),
                word(program_.max_threads.at(&kernel)),
                word(bytes + spill_bytes * entry->getInstructionCount() +
                     (has_calls ? room_for_calls_ : 0)),
                table(parameters), table(shared_rows(kernel, slots))});
  }

  Rows shared_rows(const llvm::Function& kernel, const std::set<std::size_t>& slots) {
    Rows rows;
    std::uint64_t total = 0;
    for (const std::size_t slot : slots) {
      const llvm::GlobalVariable& variable = connector_.shared_variable(slot);
      const std::string symbol = variable.getName().str();
      const std::string name = demangle(symbol).value_or(symbol);
      rows.push_back(
          row({program_.text(name.substr(name.rfind(':') + 1)), word(slot), word(size_of(variable)),
               word(variable.getAlign().valueOrOne().value())}));
      total += size_of(variable);
    }
    check_limit(kernel, "static shared memory", total, max_static_shared_bytes);
    return rows;
  }

  std::uint64_t local_bytes(const llvm::Function& function) const {
    std::uint64_t bytes = 0;
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const auto* local = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
      if (local == nullptr) continue;
      const auto size = local->getAllocationSize(layout_);
      if (!size) fail(ErrorKind::unfit, "{}: emu cannot run alloca", site_of(instruction));
      bytes += llvm::alignTo(size->getFixedValue(), local->getAlign());
    }
    return bytes;
  }

  static void check_limit(const llvm::Function& kernel, std::string_view what, std::uint64_t bytes,
                          std::uint64_t limit) {
    if (bytes <= limit) return;
    const std::string symbol = kernel.getName().str();
    fail(ErrorKind::failed, "{} has {} bytes of {}, and a GPU takes {} at most",
         demangle(symbol).value_or(symbol), bytes, what, limit);
  }

  Program& program_;
  llvm::Module& module_;
  const llvm::DataLayout& layout_;
  llvm::IRBuilder<> builder_;
  llvm::PointerType* pointer_;
  Connector connector_;
  llvm::GlobalVariable* image_ = nullptr;
  std::set<std::size_t> shared_in_calls_;
  // The frame of each function that was not inlined, and some for recursion.
  std::uint64_t room_for_calls_ = 128 << 10;
};

}  // namespace

void make_entries(Program& program) { Joiner(program).run(); }

}  // namespace opreg::emu
