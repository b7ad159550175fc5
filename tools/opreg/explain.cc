#include <fmt/ranges.h>
#include <opreg/report.h>

#include "tools/opreg/arch_choice.h"
#include "tools/opreg/command.h"
#include "tools/opreg/op_choice.h"
#include "tools/opreg/terminal.h"

namespace opreg::cli {
namespace {

class Explain : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {
        op_.name_option(),
        op_.set_option(),
        archs_.option(),
    };
  }

  Output run() override {
    const Manifest op = op_.manifest();
    Output output{{{"op", op.name}, {"folder", op.folder}, {"parts", Json::array()}},
                  fmt::format("{}, in {}\n", op.name, op.folder)};
    for (const Explanation& part : explain(op, archs_.list())) {
      output.text += fmt::format("\n{} code for {}\n", part.part, part.device);
      Json steps = Json::array();
      for (const auto& [topic, text] : part.steps) {
        steps.push_back({{"topic", topic}, {"text", text}});
        output.text += labelled(topic, text);
      }
      output.json["parts"].push_back(
          {{"part", part.part}, {"device", part.device}, {"loads", part.loads}, {"steps", steps}});
    }
    return output;
  }

 private:
  OpChoice op_;
  ArchChoice archs_;
};

}  // namespace

SubcommandEntry explain_command() {
  return {"explain", "Say what a load would choose or refuse, and what changed",
          std::make_unique<Explain>()};
}

}  // namespace opreg::cli
