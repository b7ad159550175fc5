#include "registry/build_targets.h"

#include <set>

#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

void add_live_gpus(BuildTargets& targets) {
  const Machine machine = probe_machine();
  targets.gpus = destinations_of(machine.gpus);
  targets.driver_failed = !machine.problem.empty();
  if (targets.driver_failed) {
    targets.no_gpu = machine.problem;
  } else if (machine.gpus.empty()) {
    targets.no_gpu = machine.absence + "; name GPU archs with --arch, as in --arch sm_80,sm_90";
  }
}

}  // namespace

std::vector<Destination> destinations_of(const std::vector<GpuDevice>& gpus) {
  std::set<Gpu> seen;
  std::vector<Destination> destinations;
  for (const GpuDevice& device : gpus) {
    if (seen.insert(device.gpu).second) destinations.push_back(Destination::of(device));
  }
  return destinations;
}

BuildTargets read_build_targets(std::string_view list) {
  BuildTargets targets;
  std::set<CpuLevel> levels;
  std::string archs;
  const auto words = split(list, ",; \t\r\n");
  if (words.empty()) fail(ErrorKind::invalid, "the list of archs is empty; try auto, or sm_90");
  for (const std::string_view word : words) {
    if (const std::string lower = lowercase(word); lower == "auto") {
      targets.is_auto = true;
    } else if (const auto level = lower == "cpu" ? cpu_level() : parse_cpu_level(word)) {
      levels.insert(*level);
    } else {
      archs.append(word).append(" ");
    }
  }
  const std::vector<Arch> named = archs.empty() ? std::vector<Arch>{} : parse_archs(archs);

  if (targets.is_auto) add_live_gpus(targets);
  for (const Arch& arch : named) targets.gpus.push_back(Destination::named(arch));
  targets.names_cpus = !levels.empty();
  if (targets.is_auto || levels.empty()) targets.cpus.push_back(Destination::of(cpu_level()));
  for (const CpuLevel level : levels) targets.cpus.push_back(Destination::named(level));
  return targets;
}

}  // namespace opreg
