#include <fmt/ranges.h>
#include <opreg/report.h>

#include <algorithm>

#include "tools/opreg/command.h"
#include "tools/opreg/machine_output.h"
#include "tools/opreg/terminal.h"

namespace opreg::cli {
namespace {

std::string cell(bool yes, Colour no, std::size_t width) {
  const std::string_view word = yes ? "yes" : "no";
  return painted(word, yes ? Colour::green : no) + std::string(width - word.size(), ' ');
}

void add_ops(Output& output, const std::vector<OpStatus>& ops) {
  std::size_t width = 2;
  for (const OpStatus& op : ops) width = std::max(width, op.name.size());
  const std::string heading = fmt::format("{:<{}}  installed  compatible  ", "op", width);
  output.text += heading + "detail\n";
  output.json["ops"] = Json::array();
  for (const OpStatus& op : ops) {
    output.json["ops"].push_back({{"name", op.name},
                                  {"installed", op.installed},
                                  {"compatible", op.compatible},
                                  {"reason", op.reason},
                                  {"targets", op.targets}});
    const std::string detail =
        op.installed ? fmt::format("{}", fmt::join(op.targets, ", ")) : op.reason;
    output.text +=
        fmt::format("{:<{}}  {}{}{}\n", op.name, width, cell(op.installed, Colour::yellow, 11),
                    cell(op.compatible, Colour::red, 12), hanging(detail, heading.size()));
  }
}

class ReportCommand : public Subcommand {
 public:
  Output run() override {
    const Report report = make_report();
    Output output;
    add_ops(output, report.ops);
    output.text += "\nopreg " OPREG_VERSION "\n";
    add_machine(output, report.machine, report.toolkits);
    output.json["cache"] = report.cache;
    output.json["version"] = OPREG_VERSION;
    output.text += labelled("cache", report.cache.empty() ? "none" : report.cache);
    return output;
  }
};

}  // namespace

SubcommandEntry report_command() {
  return {"report",
          "List each op, and whether it is installed for and compatible with this machine",
          std::make_unique<ReportCommand>()};
}

}  // namespace opreg::cli
