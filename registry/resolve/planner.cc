#include "registry/resolve/planner.h"

#include "builders/host/host_builder.h"
#include "registry/extension/plan.h"
#include "registry/home.h"
#include "registry/resolve/code.h"
#include "registry/resolve/device_plan.h"
#include "registry/resolve/targets.h"

namespace opreg {
namespace {

std::variant<Plan, Obstacle> plan_host_code(const Part& part, const Destination& destination,
                                            const Trace& trace) {
  auto builder = part.is_emulated() ? llvm_builder(home()) : host_builder(home());
  if (!builder) return why_no_host_builder(home());
  const std::string target = to_string(destination.cpu());
  trace.note("target", "{}, by {}", describe_target(target), builder->identity);
  return Plan{target, std::move(*builder)};
}

}  // namespace

std::vector<Arch> wanted_targets(const Part& part, const Destination& destination) {
  const ArchSet& archs = part.archs();
  if (!destination.is_named) return targets_for(archs, destination.gpu().capability);
  const auto target = target_named(archs, destination.arch());
  return target ? std::vector{*target} : std::vector<Arch>{};
}

std::optional<Obstacle> excluded_by_archs(const Part& part, const Destination& destination) {
  for (const Destination& gpu : destination.gpus) {
    if (auto obstacle = excluded_by_archs(part, gpu)) return obstacle;
  }
  if (!destination.is_gpu() || !wanted_targets(part, destination).empty()) return std::nullopt;
  const std::string arch = destination.spelling();
  return Obstacle{
      fmt::format("its archs ({}) leave out {}", to_string(part.archs()), arch),
      fmt::format("if its code can take it, add {} to `archs`{}", arch,
                  part.op().source_text ? "" : " in " + path_in(part.op().folder, "op.toml"))};
}

std::variant<Plan, Obstacle> plan_build(const Part& part, const Destination& destination,
                                        const Store& cache, ToolkitFinder& toolkits,
                                        const Trace& trace) {
  if (part.is_extension()) return plan_extension(part, destination, cache, trace);
  if (part.is_host()) return plan_host_code(part, destination, trace);
  return plan_device_code(part, destination, toolkits, trace);
}

}  // namespace opreg
