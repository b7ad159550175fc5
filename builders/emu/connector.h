#pragma once

#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "builders/emu/program.h"

namespace opreg::emu {

// Its name in `service_names`. Nothing for any other instruction.
std::optional<std::string_view> service_called(const llvm::Instruction& instruction);

// An index or a shared variable, whose address depends on who asks.
bool is_of_thread(const llvm::GlobalVariable& variable);

// Makes functions find their indices, shared memory and services through the thread's Place. All
// code goes at the builder's position.
class Connector {
 public:
  Connector(Program& program, llvm::IRBuilder<>& builder);

  // The image's Services, for the runtime to fill in.
  llvm::GlobalVariable* services() const { return services_; }
  const llvm::GlobalVariable& shared_variable(std::size_t slot) const { return *shared_[slot]; }

  // For a function that is not handed its Place.
  llvm::Value* current_place(llvm::Value* site);
  // Returns the slots of the shared variables that it uses.
  std::set<std::size_t> connect(llvm::Function& function, llvm::Value* place);

 private:
  llvm::Value* pointer_at(llvm::Value* record, std::uint64_t offset);
  llvm::CallInst* call_service(std::string_view name, llvm::Type* result,
                               llvm::ArrayRef<llvm::Value*> arguments);
  std::set<std::size_t> connect_variables(llvm::Function& function, llvm::Value* place);
  void connect_services(llvm::Function& function, llvm::Value* place);

  Program& program_;
  llvm::IRBuilder<>& builder_;
  llvm::GlobalVariable* services_ = nullptr;
  std::vector<llvm::GlobalVariable*> shared_;  // by slot
  std::vector<llvm::Constant*> of_thread_;
};

}  // namespace opreg::emu
