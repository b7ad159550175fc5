// The catalog is remembered. What is built, and what could be, is looked up on each run.

#include "registry/report.h"

#include <opreg/deepspeed.h>

#include "registry/deepspeed/catalog.h"
#include "registry/extension/plan.h"
#include "registry/record_line.h"
#include "support/concurrently.h"
#include "support/settings.h"

namespace opreg {
namespace {

OpStatus status_in(const CatalogOp& op, const Machine& machine, Resolver& resolver) {
  if (!op.op.empty()) {
    return assess(find_op(op.op), op.on_cpu ? Machine{.cpu = machine.cpu} : machine, resolver);
  }
  OpStatus status = op.record.empty()
                        ? OpStatus{.installed = op.served_by == "prebuilt", .compatible = true}
                        : assess(op_in(op.record), machine, resolver);
  if (!status.installed && status.compatible && !op.objection.empty()) {
    return {.reason = op.objection};
  }
  return status;
}

DeepSpeedOp judged(const CatalogOp& op, const Machine& machine, Resolver& resolver) {
  DeepSpeedOp result{.served_by = op.served_by, .op = op.op, .note = op.note};
  try {
    result.status = status_in(op, machine, resolver);
  } catch (const Error& error) {
    result.status.reason = error.what();
  }
  result.status.name = op.name;
  return result;
}

}  // namespace

bool has_ninja() { return !ninja_program().empty(); }

std::optional<DeepSpeedReport> report_on_deepspeed(const Machine& machine) {
  DeepSpeedReport report;
  DeepSpeedCatalog catalog;
  try {
    if (!switch_setting("OPREG_DEEPSPEED", true)) return std::nullopt;
    report.is_enabled = switch_setting("OPREG_DEEPSPEED", false);
    report.python = python_of_opreg();
    if (!report.python.empty()) catalog = catalog_of_deepspeed(report.python, machine);
  } catch (const Error& error) {
    report.problem = error.what();
    return report;
  }
  if (!catalog.is_installed) return std::nullopt;
  report.problem = catalog.problem;
  report.version = catalog.version;
  report.accelerator = catalog.accelerator;
  report.environment = catalog.environment;
  Resolver resolver;
  report.ops.resize(catalog.ops.size());
  concurrently(catalog.ops.size(), assessing_threads(), [&](std::size_t index) {
    report.ops[index] = judged(catalog.ops[index], machine, resolver);
  });
  return report;
}

}  // namespace opreg
