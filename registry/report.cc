#include "registry/report.h"

#include <opreg/extension.h>

#include <algorithm>
#include <array>
#include <functional>
#include <thread>

#include "registry/build_targets.h"
#include "registry/record_line.h"
#include "support/concurrently.h"
#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

class Assessment {
 public:
  Assessment(const std::string& name, Resolver& resolver)
      : status_{.name = name, .installed = true, .compatible = true}, resolver_(resolver) {}

  void add(const Part& part, const Destination& destination) {
    const Survey survey = resolver_.survey(part, destination);
    if (survey.at_hand) {
      status_.targets.push_back(survey.at_hand->target);
      return;
    }
    status_.installed = false;
    std::string reason = "not built for " + destination.name;
    if (!survey.rejections.empty()) reason += "; found " + join(survey.rejections, "; ");
    if (survey.obstacle) {
      status_.compatible = false;
      reason += fmt::format("; a load cannot build it: {}; fix: {}", survey.obstacle->reason,
                            survey.obstacle->fix);
    }
    status_.reason += (status_.reason.empty() ? "" : "\n") + reason;
  }

  const OpStatus& status() const { return status_; }

 private:
  OpStatus status_;
  Resolver& resolver_;
};

Explanation rehearse(Resolver& resolver, const Part& part, const Destination& destination) {
  Explanation explanation{.part = part.name(), .device = destination.name};
  const Trace trace([&](std::string_view topic, const std::string& text) {
    explanation.steps.push_back({std::string(topic), text});
  });
  try {
    resolver.rehearse(part, destination, trace);
    explanation.loads = true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unfit) throw;
    trace.note("result", "a load would be refused: {}", error.what());
  }
  return explanation;
}

}  // namespace

// Follows load_op's choice of device, so that the two cannot disagree.
OpStatus assess(const Manifest& op, const Machine& machine, Resolver& resolver) {
  const std::string& name = op.name;
  Assessment assessment(name, resolver);
  const std::vector<Destination> gpus =
      op.runs_on_gpu() ? destinations_of(machine.gpus) : std::vector<Destination>();
  if (op.runs_on_gpu()) {
    if (!machine.problem.empty()) return {.name = name, .reason = machine.problem};
    if (machine.gpus.empty() && !op.runs_on_cpu()) {
      return {.name = name, .reason = "it has only CUDA code, and " + machine.absence};
    }
  }
  const Destination cpu = Destination::of(machine.cpu);
  for (const Destination& gpu : gpus) {
    if (op.cuda) assessment.add(Part::device_code(op), gpu);
    if (op.extension) assessment.add(Part::extension(op), cpu.with({gpu}));
  }
  if (op.extension && gpus.empty()) assessment.add(Part::extension(op), cpu);
  if (op.host) assessment.add(Part::host_code(op), cpu);
  return assessment.status();
}

std::size_t assessing_threads() { return std::min(std::thread::hardware_concurrency(), 4U); }

OpStatus status_of(const Manifest& op, const Machine& machine) {
  Resolver resolver;
  return assess(op, machine, resolver);
}

OpStatus status_of_record(std::string_view line, const Machine& machine) {
  return status_of(op_in(line), machine);
}

Report make_report() {
  Report report{.cache = Store::cache().folder()};
  std::vector<std::string> names;
  // The driver is slow to start, and the folders can be searched meanwhile.
  const std::array<std::function<void()>, 3> searches = {
      [&] { report.machine = probe_machine(); },
      [&] { report.toolkits = find_toolkits(); },
      [&] { names = list_ops(); },
  };
  concurrently(searches.size(), 2, [&](std::size_t index) { searches.at(index)(); });

  Resolver resolver;
  report.ops.resize(names.size());
  concurrently(names.size(), assessing_threads(), [&](std::size_t index) {
    try {
      report.ops[index] = assess(find_op(names[index]), report.machine, resolver);
    } catch (const Error& error) {
      report.ops[index] = {.name = names[index], .reason = error.what()};
    }
  });
  return report;
}

std::vector<Explanation> explain(const Manifest& op, std::string_view archs) {
  const BuildTargets targets = read_build_targets(archs);
  Resolver resolver;
  std::vector<Explanation> explanations;
  if (op.runs_on_gpu() && !targets.no_gpu.empty()) {
    explanations.push_back({.part = "cuda",
                            .device = "no GPU",
                            .steps = {{"result", targets.no_gpu}},
                            .loads = op.runs_on_cpu() && !targets.driver_failed});
  }
  for (const Destination& gpu : targets.gpus) {
    if (op.cuda) explanations.push_back(rehearse(resolver, Part::device_code(op), gpu));
    if (op.extension && op.runs_on_gpu()) {
      explanations.push_back(
          rehearse(resolver, Part::extension(op), targets.cpus.front().with({gpu})));
    }
  }
  for (const Destination& cpu : targets.cpus) {
    if (op.host) explanations.push_back(rehearse(resolver, Part::host_code(op), cpu));
    if (op.extension && op.runs_on_cpu())
      explanations.push_back(rehearse(resolver, Part::extension(op), cpu));
  }
  return explanations;
}

}  // namespace opreg
