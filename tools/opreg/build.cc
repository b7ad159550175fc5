#include "tools/opreg/build.h"

#include <fmt/format.h>
#include <opreg/manifest.h>

#include <algorithm>
#include <set>

#include "tools/opreg/progress.h"
#include "tools/opreg/terminal.h"

namespace opreg::cli {
namespace {

constexpr const char* archs_of_others =
    "Archs, such as sm_80,sm_90a or '8.0;9.0+PTX', or cpu for host code alone. Host code is built "
    "for every CPU level";

// After `--arch sm_80 sm_90`, the second would be reported as an unknown op.
void refuse_arch_as_op(const std::string& name) {
  try {
    parse_archs(name);
  } catch (const Error&) {
    return;
  }
  if (name.empty() || std::ranges::count(list_ops(), name) != 0) return;
  throw Error(ErrorKind::invalid,
              name + " is an arch, not an op; write archs as in --arch sm_80,sm_90");
}

std::string work_of(const BuildResult& result) {
  return title_of(result) + " for " + result.target;
}

std::string line_for(const BuildResult& result, const Columns& columns) {
  const Colour colour = result.error                         ? Colour::red
                        : result.outcome == Outcome::skipped ? Colour::yellow
                                                             : Colour::green;
  std::string line =
      fmt::format("{}  {}", columns.of(result), painted(to_string(result.outcome), colour));
  if (result.outcome == Outcome::compiled) {
    line += fmt::format(" by {} in {:.2f} s", result.builder, result.seconds);
  } else if (result.outcome == Outcome::skipped) {
    line += ": " + result.reason;
  }
  return line + '\n';
}

class Build : public Subcommand {
 public:
  std::vector<Option> options() override { return choice_.options(/*is_for_others=*/false); }

  Output run() override { return choice_.run(build_ops); }

 private:
  BuildChoice choice_;
};

}  // namespace

std::vector<Option> BuildChoice::options(bool is_for_others) {
  return {
      {"", "OP", "Ops by name, or by the path of their folder (default: all)", &ops_},
      {"--from", "FILE", "Build what a run with OPREG_RECORD=FILE loaded", &records_},
      is_for_others ? archs_.option(archs_of_others, true) : archs_.option(),
      {"--set", "NAME=VALUES",
       "Variants to build, such as tile=32,64 or dtype=all; may be repeated", &settings_},
      {"--all-variants", "", "Build each value of the parameters that --set leaves out",
       &all_variants_},
      {"-j,--jobs", "N", "Compilers to run at a time (default: by cores and free memory)", &jobs_},
  };
}

Output BuildChoice::run(const Action& action) const {
  const std::vector<BuildResult> results = build(action);
  const Columns columns(results);
  Output output{{{"results", Json::array()}}};
  for (const BuildResult& result : results) {
    output.json["results"].push_back({{"op", result.op},
                                      {"variant", result.variant},
                                      {"target", result.target},
                                      {"builder", result.builder},
                                      {"outcome", to_string(result.outcome)},
                                      {"reason", result.reason},
                                      {"seconds", result.seconds}});
    output.text += line_for(result, columns);
    // The lowest status is the most in need of attention.
    const int status = result.error ? static_cast<int>(*result.error) : 0;
    if (status != 0 && (output.status == 0 || status < output.status)) output.status = status;
  }
  return output;
}

std::vector<BuildResult> BuildChoice::build(const Action& action) const {
  std::ranges::for_each(ops_, refuse_arch_as_op);
  Progress progress;
  std::set<std::string> said;
  const auto say = [&](const std::string& message) {
    if (!message.empty() && said.insert(message).second) fmt::print(stderr, "opreg: {}\n", message);
  };
  return action({
      .ops = ops_,
      .records = records_,
      .archs = archs_.list(),
      .variants = parse_variant_set(settings_),
      .all_variants = all_variants_,
      .jobs = jobs_,
      .on_compile = [&](const BuildResult& result) { progress.started(work_of(result)); },
      .on_result =
          [&](const BuildResult& result) {
            progress.finished(work_of(result));
            if (result.outcome == Outcome::compiled) say(result.log);
            if (result.outcome == Outcome::failed) say(result.reason);
            if (result.outcome == Outcome::skipped && result.error) {
              say(fmt::format("{} was not built: {}", result.op, result.reason));
            }
          },
  });
}

SubcommandEntry build_command() {
  return {"build", "Build ops ahead of time, into the cache", std::make_unique<Build>()};
}

}  // namespace opreg::cli
