#include <fmt/format.h>
#include <opreg/doctor.h>

#include <array>

#include "tools/opreg/command.h"
#include "tools/opreg/machine_output.h"
#include "tools/opreg/terminal.h"

namespace opreg::cli {
namespace {

void add_facts(Output& output, const char* heading, const Diagnosis::Facts& facts) {
  output.json[heading] = Json::object();
  if (!facts.empty()) output.text += fmt::format("\n{}\n", heading);
  for (const auto& [name, value] : facts) {
    output.json[heading][name] = value;
    output.text += labelled(name, value.empty() ? "(empty)" : value, 22);
  }
}

void add_finding(Output& output, const Finding& finding) {
  constexpr std::array names = {"ok", "warning", "problem"};
  constexpr std::array colours = {Colour::green, Colour::yellow, Colour::red};
  const auto level = static_cast<std::size_t>(finding.level);
  output.json["findings"].push_back({{"level", names.at(level)},
                                     {"topic", finding.topic},
                                     {"text", finding.text},
                                     {"fix", finding.fix}});
  const std::string text = finding.text + (finding.fix.empty() ? "" : "\nfix: " + finding.fix);
  output.text += fmt::format("  {} {:<8} {}\n",
                             painted(fmt::format("{:<7}", names.at(level)), colours.at(level)),
                             finding.topic, hanging(text, 19));
  if (finding.level == Finding::Level::problem) output.status = 1;
}

class Doctor : public Subcommand {
 public:
  Output run() override {
    const Diagnosis diagnosis = diagnose();
    Output output{{{"version", OPREG_VERSION}}, "opreg " OPREG_VERSION "\n"};
    add_machine(output, diagnosis.machine, diagnosis.toolkits);
    add_facts(output, "settings", diagnosis.settings);
    add_facts(output, "limits", diagnosis.limits);
    output.text += "\nfindings\n";
    for (const Finding& finding : diagnosis.findings) add_finding(output, finding);
    return output;
  }
};

}  // namespace

SubcommandEntry doctor_command() {
  return {"doctor", "Check the driver, toolkits and cache; exit 1 on a problem",
          std::make_unique<Doctor>()};
}

}  // namespace opreg::cli
