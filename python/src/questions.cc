// Questions about this machine, its ops and any binary.

#include <opreg/deepspeed.h>
#include <opreg/doctor.h>
#include <opreg/inspect.h>
#include <opreg/report.h>

#include <algorithm>
#include <map>

#include "python/src/records.h"

namespace opreg::python {

template <>
nb::object record_of(const Gpu& gpu) {
  return record("Gpu", Arch{.capability = gpu.capability}, gpu.driver);
}

template <>
nb::object record_of(const GpuDevice& device) {
  return record("GpuDevice", device.index, device.name, Arch{.capability = device.gpu.capability});
}

template <>
nb::object record_of(const Machine& machine) {
  return record("Machine", machine.gpus, machine.driver, machine.driver_path, machine.absence,
                machine.problem, machine.cpu);
}

template <>
nb::object record_of(const ToolkitInfo& toolkit) {
  return record("Toolkit", toolkit.library, toolkit.version, toolkit.identity, toolkit.archs,
                toolkit.include_dirs, toolkit.linker, toolkit.problem);
}

template <>
nb::object record_of(const OpStatus& op) {
  return record("OpStatus", op.name, op.installed, op.compatible, op.reason, op.targets);
}

template <>
nb::object record_of(const DeepSpeedOp& op) {
  const OpStatus& status = op.status;
  return record("DeepSpeedOp", status.name, status.installed, status.compatible, status.reason,
                status.targets, op.served_by, op.op, op.note);
}

template <>
nb::object record_of(const DeepSpeedReport& report) {
  return record("DeepSpeedReport", report.version, report.accelerator, report.python,
                report.is_enabled, report.problem, report.ops);
}

template <>
nb::object record_of(const Explanation::Step& step) {
  return record("Step", step.topic, step.text);
}

template <>
nb::object record_of(const Explanation& explanation) {
  return record("Explanation", explanation.part, explanation.device, explanation.steps,
                explanation.loads);
}

template <>
nb::object record_of(const Finding& finding) {
  constexpr std::array levels = {"ok", "warning", "problem"};
  return record("Finding", levels.at(static_cast<std::size_t>(finding.level)), finding.topic,
                finding.text, finding.fix);
}

template <>
nb::object record_of(const Diagnosis& diagnosis) {
  const auto by_name = [](const Diagnosis::Facts& facts) {
    return std::map(facts.begin(), facts.end());
  };
  return record("Diagnosis", diagnosis.machine, diagnosis.toolkits, by_name(diagnosis.settings),
                by_name(diagnosis.limits), diagnosis.findings);
}

template <>
nb::object record_of(const ImageGroup& group) {
  return record("ImageGroup", group.arch.kind, group.arch, group.ptx_isa, group.count);
}

template <>
nb::object record_of(const Verdict& verdict) {
  return record("Verdict", verdict.gpu, verdict.runs, verdict.partial, verdict.fitting_fatbins,
                verdict.chosen, verdict.reason);
}

template <>
nb::object record_of(const InspectedFile& file) {
  return record("InspectedFile", file.path, file.images, file.fatbins, file.toolkits, file.verdicts,
                file.error);
}

namespace {

nb::object whole_report() {
  const Report report = patiently(make_report);
  return record("Report", report.ops, report.machine, report.toolkits, report.cache,
                answer(report_on_deepspeed, report.machine));
}

std::vector<InspectedFile> inspect_for(const std::string& path, const std::string& archs,
                                       const std::string& driver) {
  std::vector<Gpu> gpus;
  const auto add = [&](Gpu gpu) {
    if (!driver.empty()) gpu.driver = parse_version(driver);
    if (std::ranges::count(gpus, gpu) == 0) gpus.push_back(gpu);
  };
  if (archs == "auto") {
    for (const GpuDevice& device : probe_machine().gpus) add(device.gpu);
  } else {
    for (const Arch& arch : parse_archs(archs)) add({arch.capability});
  }
  return inspect(path, gpus);
}

}  // namespace

void bind_questions(nb::module_& module) {
  module.def("report", whole_report);
  module.def("machine", [] { return answer(probe_machine); });
  module.def("toolkits", [] { return answer(find_toolkits); });
  module.def("doctor", [] { return answer(diagnose); });
  module.def("parse_archs", [](nb::handle list) { return to_python(parse_archs(text(list))); });
  module.def("explain", [](nb::handle name, const nb::dict& variant, nb::handle archs) {
    return answer(explain, manifest_for(name, variant), text(archs));
  });
  module.def("inspect", [](nb::handle path, nb::handle archs, nb::handle driver) {
    return answer(inspect_for, text(path), text(archs), text(driver));
  });
}

}  // namespace opreg::python
