#include <fmt/ranges.h>
#include <opreg/report.h>

#include <algorithm>

#include "tools/opreg/command.h"
#include "tools/opreg/ds_report.h"
#include "tools/opreg/machine_output.h"
#include "tools/opreg/terminal.h"

namespace opreg::cli {
namespace {

std::string cell(bool yes, Colour no, std::size_t width) {
  const std::string_view word = yes ? "yes" : "no";
  return painted(word, yes ? Colour::green : no) + std::string(width - word.size(), ' ');
}

Json json_of(const OpStatus& op) {
  return {{"name", op.name},
          {"installed", op.installed},
          {"compatible", op.compatible},
          {"reason", op.reason},
          {"targets", op.targets}};
}

std::string detail_of(const OpStatus& op) {
  return op.installed ? fmt::format("{}", fmt::join(op.targets, ", ")) : op.reason;
}

using Rows = std::vector<std::pair<const OpStatus*, std::string>>;

std::string table(std::string_view title, std::string_view last_title, const Rows& rows) {
  std::size_t width = title.size();
  for (const auto& [op, detail] : rows) width = std::max(width, op->name.size());
  const std::string heading = fmt::format("{:<{}}  installed  compatible  ", title, width);
  std::string text = fmt::format("{}{}\n", heading, last_title);
  for (const auto& [op, detail] : rows) {
    text +=
        fmt::format("{:<{}}  {}{}{}\n", op->name, width, cell(op->installed, Colour::yellow, 11),
                    cell(op->compatible, Colour::red, 12), hanging(detail, heading.size()));
  }
  return text;
}

void add_ops(Output& output, const std::vector<OpStatus>& ops) {
  Rows rows;
  output.json["ops"] = Json::array();
  for (const OpStatus& op : ops) {
    output.json["ops"].push_back(json_of(op));
    rows.emplace_back(&op, detail_of(op));
  }
  output.text += table("op", "detail", rows);
}

void add_deepspeed(Output& output, const DeepSpeedReport& deepspeed) {
  Rows rows;
  Json ops = Json::array();
  for (const DeepSpeedOp& op : deepspeed.ops) {
    ops.push_back(json_of(op.status));
    ops.back().update({{"served_by", op.served_by}, {"op", op.op}, {"note", op.note}});
    const std::string detail = detail_of(op.status);
    rows.emplace_back(&op.status,
                      fmt::format("{}{}{}{}{}", server_of(op), detail.empty() ? "" : ": ", detail,
                                  op.note.empty() ? "" : "\n", op.note));
  }
  output.json["deepspeed"] = {
      {"version", deepspeed.version}, {"accelerator", deepspeed.accelerator},
      {"python", deepspeed.python},   {"enabled", deepspeed.is_enabled},
      {"problem", deepspeed.problem}, {"ops", ops}};
  if (!rows.empty()) {
    output.text +=
        '\n' + table(fmt::format("DeepSpeed {} ({})", deepspeed.version, deepspeed.accelerator),
                     "served by", rows);
  }
  if (const std::string caveat = caveat_of(deepspeed); !caveat.empty()) {
    output.text +=
        rows.empty() ? "\nDeepSpeed\n" + labelled("problem", caveat) : labelled("note", caveat);
  }
}

class ReportCommand : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {{"--format", "FORMAT", "opreg, or ds_report for that tool's layout (default: opreg)",
             &format_},
            {"--hide_operator_status", "", "In ds_report's layout, leave out the ops",
             &ds_options_.hide_operator_status},
            {"--hide_errors_and_warnings", "", "In ds_report's layout, leave out the reasons",
             &ds_options_.hide_errors_and_warnings}};
  }

  Output run() override {
    const bool as_ds_report = format_ == "ds_report";
    if (!as_ds_report && format_ != "opreg") {
      throw Error(ErrorKind::invalid,
                  fmt::format("--format must be opreg or ds_report, not \"{}\"", format_));
    }
    if (!as_ds_report &&
        (ds_options_.hide_operator_status || ds_options_.hide_errors_and_warnings)) {
      throw Error(ErrorKind::invalid, "ds_report's flags need --format ds_report");
    }
    const Report report = make_report();
    const auto deepspeed = report_on_deepspeed(report.machine);
    Output output;
    add_ops(output, report.ops);
    if (deepspeed) add_deepspeed(output, *deepspeed);
    output.text += "\nopreg " OPREG_VERSION "\n";
    add_machine(output, report.machine, report.toolkits);
    output.json["cache"] = report.cache;
    output.json["version"] = OPREG_VERSION;
    output.text += labelled("cache", report.cache.empty() ? "none" : report.cache);
    if (as_ds_report) output.text = ds_report(report, deepspeed, ds_options_);
    return output;
  }

 private:
  std::string format_ = "opreg";
  DsReportOptions ds_options_;
};

}  // namespace

SubcommandEntry report_command() {
  return {"report", "List the ops, and whether each is built and can run here",
          std::make_unique<ReportCommand>()};
}

}  // namespace opreg::cli
