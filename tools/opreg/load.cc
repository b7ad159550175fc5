#include <fmt/format.h>
#include <opreg/opreg.h>

#include "tools/opreg/command.h"
#include "tools/opreg/op_choice.h"

namespace opreg::cli {
namespace {

class Load : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {
        op_.name_option(),
        op_.set_option(),
        {"--device", "DEVICE", "cpu, cuda:N, emu or emu:checked (default: cuda:0, else cpu)",
         &device_},
    };
  }

  Output run() override {
    const Op op = load_op(op_.name(), op_.settings(),
                          device_.empty() ? std::nullopt : std::optional(Device::parse(device_)));
    const std::string& name = op.manifest().name;
    return {{{"op", name},
             {"variant", variant_name(op.manifest())},
             {"device", to_string(op.device())},
             {"target", op.target()},
             {"outcome", to_string(op.outcome())}},
            fmt::format("{} is loaded on {}: {}, {}\n", name, to_string(op.device()), op.target(),
                        to_string(op.outcome()))};
  }

 private:
  OpChoice op_;
  std::string device_;
};

}  // namespace

SubcommandEntry load_command() {
  return {"load", "Load an op as a program would, and say what it chose", std::make_unique<Load>()};
}

}  // namespace opreg::cli
