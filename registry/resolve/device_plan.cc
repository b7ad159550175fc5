#include "registry/resolve/device_plan.h"

#include <algorithm>

#include "registry/cuda/driver.h"
#include "registry/resolve/code.h"
#include "registry/resolve/targets.h"
#include "support/messages.h"
#include "support/text.h"

namespace opreg {
namespace {

// What there is to choose from: these targets, for this GPU, from these toolkits.
struct Options {
  const Part& part;
  std::vector<Arch> targets;
  Gpu gpu;
  ToolkitList list;

  bool links(const Arch& target) const { return !part.path(to_string(target)).link.empty(); }

  std::optional<std::string> against(const Toolkit& toolkit, const Arch& target) const {
    if (auto reason = why_not(toolkit, target, gpu)) return reason;
    if (links(target) && toolkit.linker.empty()) return "the op links, and it has no nvJitLink";
    return std::nullopt;
  }
};

struct Choice {
  const Toolkit* toolkit;
  Arch target;
};

// The best target that any toolkit reaches; among equals, the toolkit that was found first.
std::optional<Choice> choose(const Options& options) {
  for (const Arch& target : options.targets) {
    for (const Toolkit& toolkit : options.list.toolkits) {
      if (!options.against(toolkit, target)) return Choice{&toolkit, target};
    }
  }
  return std::nullopt;
}

std::string title_of(const Toolkit& toolkit) {
  if (toolkit.major == 0) return toolkit.library;
  return fmt::format("NVRTC {}.{} ({})", toolkit.major, toolkit.minor, toolkit.library);
}

// For each toolkit that does not give the best target: why not, nor the next that it knows.
std::vector<std::string> shortfalls(const Options& options) {
  const std::vector<Arch>& targets = options.targets;
  std::vector<std::string> lines;
  for (const Toolkit& toolkit : options.list.toolkits) {
    const auto reason = options.against(toolkit, targets.front());
    if (!reason) continue;
    lines.push_back(title_of(toolkit) + ": " + *reason);
    const auto next = std::ranges::find_if(targets, [&](const Arch& arch) {
      return !why_not(toolkit, arch, {options.gpu.capability});
    });
    if (next == targets.end() || next == targets.begin()) continue;
    if (const auto also = why_not(toolkit, *next, options.gpu)) lines.back() += ", and " + *also;
  }
  return lines;
}

Plan plan_of(const Choice& choice, const Options& options, const ToolkitFinder& toolkits,
             const Trace& trace) {
  const std::string target = to_string(choice.target);
  if (trace) {
    for (const std::string& line : shortfalls(options)) trace.note("toolkit", "{}", line);
    const Arch& best = options.targets.front();
    trace.note("target", "{}, by {}: {}", describe_target(target), title_of(*choice.toolkit),
               choice.target == best
                   ? "the best that the op's archs allow here"
                   : "the best within reach, as no toolkit gives " + to_string(best));
  }
  return {target, toolkits.builder_for(*choice.toolkit, options.links(choice.target))};
}

std::string advice_for(const Options& options) {
  const Arch& best = options.targets.front();
  for (const Toolkit& toolkit : options.list.toolkits) {
    if (why_not(toolkit, best, options.gpu)) continue;
    return "pip install " + wheel_for("nvjitlink", toolkit.major, toolkit.minor);
  }
  return toolkit_advice(best, options.gpu, options.links(best));
}

Obstacle no_toolkit(const Options& options) {
  Obstacle obstacle{join(shortfalls(options), "; "), advice_for(options)};
  const std::string only = environment("OPREG_NVRTC");
  if (obstacle.reason.empty()) {
    obstacle.reason = only.empty() ? "no NVRTC was found" : "OPREG_NVRTC=" + only + " has no NVRTC";
  }
  if (!only.empty()) obstacle.fix += ", and unset or change OPREG_NVRTC";
  return obstacle;
}

// Opened and not started. One that cannot be opened has no say.
const cuda::Driver* local_driver() {
  try {
    return cuda::why_gpus_are_hidden() ? nullptr : cuda::open_driver();
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

std::variant<Plan, Obstacle> plan_device_code(const Part& part, const Destination& destination,
                                              ToolkitFinder& toolkits, const Trace& trace) {
  Options options{part, wanted_targets(part, destination), destination.gpu()};
  const auto plan_with = [&](std::optional<Version> driver) -> std::optional<Plan> {
    options.gpu.driver = driver;
    options.list = toolkits.search(
        [&](const Toolkit& toolkit) { return !options.against(toolkit, options.targets.front()); });
    const auto choice = choose(options);
    return choice ? std::optional(plan_of(*choice, options, toolkits, trace)) : std::nullopt;
  };
  // A named arch may be for another machine, so this one's driver is only a preference.
  const cuda::Driver* local = destination.is_named ? local_driver() : nullptr;
  std::optional<Obstacle> here;
  if (local != nullptr) {
    if (auto plan = plan_with(local->version())) return *plan;
    here = no_toolkit(options);
  }
  if (auto plan = plan_with(destination.gpu().driver)) {
    if (here) {
      warn_once("local driver",
                fmt::format("what is built will not load on this machine: {}\n  fix     {}",
                            here->reason, here->fix));
    }
    return *plan;
  }
  return no_toolkit(options);
}

std::optional<Plan> recall_plan(const Part& part, const Destination& destination,
                                const ToolkitFinder& toolkits, const Trace& trace) {
  auto list = part.is_host() ? std::nullopt : toolkits.remembered();
  if (!list) return std::nullopt;

  const Options options{part, wanted_targets(part, destination), destination.gpu(),
                        std::move(*list)};
  const auto choice = choose(options);
  if (!choice || (choice->target != options.targets.front() && !options.list.complete)) return {};
  return plan_of(*choice, options, toolkits, trace);
}

}  // namespace opreg
