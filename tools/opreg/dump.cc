#include "tools/opreg/op_choice.h"
#include "tools/opreg/write_files.h"

namespace opreg::cli {
namespace {

class Dump : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {op_.name_option(),
            op_.set_option(),
            {"--arch", "LIST", "Targets (default: auto, this machine)", &archs_},
            {"-o,--output", "FOLDER", "Where the files go (default: here)", &folder_}};
  }

  Output run() override { return write_files(folder_, dump_op(op_.manifest(), archs_)); }

 private:
  OpChoice op_;
  std::string archs_ = "auto";
  std::string folder_ = ".";
};

}  // namespace

SubcommandEntry dump_command() {
  return {"dump", "Write an op's cubin, PTX and compiler log", std::make_unique<Dump>()};
}

}  // namespace opreg::cli
