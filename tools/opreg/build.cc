#include <fmt/ranges.h>
#include <opreg/build.h>

#include <algorithm>
#include <set>

#include "tools/opreg/command.h"
#include "tools/opreg/progress.h"
#include "tools/opreg/terminal.h"

namespace opreg::cli {
namespace {

std::string title_of(const BuildResult& result) {
  return result.variant.empty() ? result.op : fmt::format("{} ({})", result.op, result.variant);
}

std::string work_of(const BuildResult& result) {
  return title_of(result) + " for " + result.target;
}

std::string line_for(const BuildResult& result, std::size_t name_width) {
  const Colour colour = result.error                         ? Colour::red
                        : result.outcome == Outcome::skipped ? Colour::yellow
                                                             : Colour::green;
  std::string line = fmt::format("{:<{}}  {:<11}  {}", title_of(result), name_width, result.target,
                                 painted(to_string(result.outcome), colour));
  if (result.outcome == Outcome::compiled) {
    line += fmt::format(" by {} in {:.2f} s", result.builder, result.seconds);
  } else if (result.outcome == Outcome::skipped) {
    line += ": " + result.reason;
  }
  return line + '\n';
}

class Build : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {
        {"ops", "OP", "Ops by name, or by the path of their folder (default: all)", &ops_},
        {"--arch", "LIST",
         "auto (the default: each visible GPU and this CPU), or targets such as sm_80,sm_90a, "
         "'8.0;9.0+PTX' or x86-64-v3",
         &archs_},
        {"--set", "NAME=VALUES", "Variants to build, as in tile=32,64 or dtype=all", &settings_},
        {"--all-variants", "", "Build each value of the parameters that --set leaves out",
         &all_variants_},
        {"-j,--jobs", "N", "Compilers to run at a time (default: one for each core)", &jobs_},
    };
  }

  Output run() override {
    const std::vector<BuildResult> results = build();
    std::size_t name_width = 0;
    for (const BuildResult& result : results)
      name_width = std::max(name_width, title_of(result).size());

    Output output{{{"results", Json::array()}}};
    for (const BuildResult& result : results) {
      output.json["results"].push_back({{"op", result.op},
                                        {"variant", result.variant},
                                        {"target", result.target},
                                        {"builder", result.builder},
                                        {"outcome", to_string(result.outcome)},
                                        {"reason", result.reason},
                                        {"seconds", result.seconds}});
      output.text += line_for(result, name_width);
      // The lowest status is the most in need of attention.
      const int status = result.error ? static_cast<int>(*result.error) : 0;
      if (status != 0 && (output.status == 0 || status < output.status)) output.status = status;
    }
    return output;
  }

 private:
  std::vector<BuildResult> build() const {
    Progress progress;
    std::set<std::string> said;
    const auto say = [&](const std::string& message) {
      if (!message.empty() && said.insert(message).second)
        fmt::print(stderr, "opreg: {}\n", message);
    };
    return build_ops({
        .ops = ops_,
        .archs = archs_.empty() ? "auto" : fmt::format("{}", fmt::join(archs_, ",")),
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

  std::vector<std::string> ops_;
  std::vector<std::string> archs_;
  std::vector<std::string> settings_;
  bool all_variants_ = false;
  unsigned jobs_ = 0;
};

}  // namespace

SubcommandEntry build_command() {
  return {"build", "Build ops ahead of time", std::make_unique<Build>()};
}

}  // namespace opreg::cli
