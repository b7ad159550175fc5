#include "tools/opreg/arch_choice.h"
#include "tools/opreg/op_choice.h"
#include "tools/opreg/write_files.h"

namespace opreg::cli {
namespace {

class Dump : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {op_.name_option(),
            op_.set_option(),
            archs_.option(),
            {"-o,--output", "FOLDER", "Where the files go (default: here)", &folder_}};
  }

  Output run() override { return write_files(folder_, dump_op(op_.manifest(), archs_.list())); }

 private:
  OpChoice op_;
  ArchChoice archs_;
  std::string folder_ = ".";
};

}  // namespace

SubcommandEntry dump_command() {
  return {"dump", "Write an op's cubin, PTX and compiler log", std::make_unique<Dump>()};
}

}  // namespace opreg::cli
