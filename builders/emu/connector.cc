#include "builders/emu/connector.h"

#include <llvm/IR/ReplaceConstant.h>

#include <algorithm>

namespace opreg::emu {

std::optional<std::string_view> service_called(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  if (call == nullptr || call->getCalledFunction() == nullptr) return std::nullopt;
  llvm::StringRef name = call->getCalledFunction()->getName();
  if (name == "vprintf") name = "__emu_print";
  if (!name.consume_front("__emu_")) return std::nullopt;
  const auto* found = std::ranges::find(service_names, std::string_view(name));
  return found == service_names.end() ? std::nullopt : std::optional(*found);
}

bool is_of_thread(const llvm::GlobalVariable& variable) {
  return variable.getAddressSpace() == shared_space || index_variable(variable) >= 0;
}

Connector::Connector(Program& program, llvm::IRBuilder<>& builder)
    : program_(program), builder_(builder) {
  for (llvm::GlobalVariable& variable : program.module->globals()) {
    if (variable.getAddressSpace() == shared_space) shared_.push_back(&variable);
    if (is_of_thread(variable)) of_thread_.push_back(&variable);
  }
  auto* slots = llvm::ArrayType::get(builder.getPtrTy(), service_names.size());
  services_ =
      new llvm::GlobalVariable(*program.module, slots, false, llvm::GlobalValue::PrivateLinkage,
                               llvm::Constant::getNullValue(slots), "__emu_services");
}

llvm::Value* Connector::pointer_at(llvm::Value* record, std::uint64_t offset) {
  return builder_.CreateLoad(builder_.getPtrTy(), field(builder_, record, offset));
}

llvm::CallInst* Connector::call_service(std::string_view name, llvm::Type* result,
                                        llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::SmallVector<llvm::Type*> types;
  for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
  const std::size_t slot = std::ranges::find(service_names, name) - service_names.begin();
  return builder_.CreateCall(llvm::FunctionType::get(result, types, false),
                             pointer_at(services_, slot * sizeof(void*)), arguments);
}

llvm::Value* Connector::current_place(llvm::Value* site) {
  return call_service("current", builder_.getPtrTy(), {site});
}

std::set<std::size_t> Connector::connect_variables(llvm::Function& function, llvm::Value* place) {
  const auto is_here = [&](const llvm::Use& use) {
    const auto* user = llvm::dyn_cast<llvm::Instruction>(use.getUser());
    return user != nullptr && user->getFunction() == &function;
  };
  llvm::convertUsersOfConstantsToInstructions(of_thread_);
  std::set<std::size_t> slots;
  for (llvm::GlobalVariable& variable : program_.module->globals()) {
    if (!is_of_thread(variable) || llvm::none_of(variable.uses(), is_here)) continue;
    llvm::Value* address = nullptr;
    if (variable.getAddressSpace() == shared_space) {
      const std::size_t slot = llvm::find(shared_, &variable) - shared_.begin();
      slots.insert(slot);
      address = pointer_at(pointer_at(place, offsetof(Place, shared)), slot * sizeof(void*));
    } else {
      address = field(builder_, place, index_variable(variable) * sizeof(Place::Xyz));
    }
    variable.replaceUsesWithIf(builder_.CreateAddrSpaceCast(address, variable.getType()), is_here);
  }
  return slots;
}

void Connector::connect_services(llvm::Function& function, llvm::Value* place) {
  for (llvm::Instruction* instruction : instructions_of(function)) {
    const auto service = service_called(*instruction);
    if (!service) continue;
    builder_.SetInsertPoint(instruction);
    llvm::SmallVector<llvm::Value*> arguments = {place};
    if (!service->starts_with("access")) arguments.push_back(program_.text(site_of(*instruction)));
    llvm::append_range(arguments, llvm::cast<llvm::CallInst>(instruction)->args());
    instruction->replaceAllUsesWith(call_service(*service, instruction->getType(), arguments));
    instruction->eraseFromParent();
  }
}

std::set<std::size_t> Connector::connect(llvm::Function& function, llvm::Value* place) {
  std::set<std::size_t> slots = connect_variables(function, place);
  connect_services(function, place);
  return slots;
}

}  // namespace opreg::emu
