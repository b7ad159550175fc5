#include "tools/opreg/op_choice.h"
#include "tools/opreg/write_files.h"

namespace opreg::cli {
namespace {

class CompileCommands : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {op_.name_option(),
            op_.set_option(),
            {"--arch", "ARCH",
             "The arch to edit for, such as sm_90 (default: auto, this machine's)", &archs_},
            {"-o,--output", "FOLDER", "Where the files go (default: the op's folder)", &folder_}};
  }

  Output run() override {
    const Manifest op = op_.manifest();
    const auto folder = std::filesystem::absolute(folder_.empty() ? op.folder : folder_);
    return write_files(folder, editor_files(op, archs_, folder));
  }

 private:
  OpChoice op_;
  std::string archs_ = "auto";
  std::string folder_;
};

}  // namespace

SubcommandEntry compile_commands_command() {
  return {"compile-commands", "Write compile_commands.json for an editor",
          std::make_unique<CompileCommands>()};
}

}  // namespace opreg::cli
