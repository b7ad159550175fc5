// load_op, and the handle that it returns.

#include <algorithm>
#include <ranges>

#include "registry/manifest/source_op.h"
#include "registry/resolve/refusal.h"
#include "registry/run/op_table.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/per_process.h"
#include "support/unknown_name.h"

namespace opreg {
namespace {

Device default_device(const Manifest& op) {
  if (!op.runs_on_gpu()) return Device::cpu();
  if (const auto index = cuda::current_gpu()) return Device::cuda(*index);
  if (op.runs_on_cpu()) return Device::cpu();
  std::string absence;
  cuda::start_driver(&absence);
  std::vector<std::string> fixes;
  if (op.cuda && op.cuda->images.empty()) {
    fixes.emplace_back("to run it on the CPU, load it for the device emu");
  }
  if (!op.source_text) {
    fixes.push_back("to build it for another machine: " + build_line(op, "sm_90"));
  }
  fail(ErrorKind::unfit, "{} has only CUDA code, and {}\n  fix     {}", op.name, absence,
       join(fixes, "\n          "));
}

template <class ReadManifest>
Op load(std::string_view name, Settings settings, std::optional<Device> device,
        const ReadManifest& read_manifest) {
  auto& table = per_process<OpTable>();
  const OpTable::Family* family = table.family_of(name);
  const auto get = [&](const Manifest& op) {
    // Bad settings are refused before the driver is started.
    OpTable::Choice choice{.values = values_for(op, settings)};
    choice.device = device ? *device : default_device(op);
    const LoadedOp* loaded = family != nullptr ? family->find(choice) : nullptr;
    return Op(loaded != nullptr ? *loaded : table.get(name, op, choice));
  };
  return family != nullptr ? get(family->manifest()) : get(read_manifest());
}

// Whether the name is the kernel's with other blanks, or without its template arguments.
bool is_loose_name(std::string_view name, std::string_view kernel) {
  const auto no_blanks = std::views::filter([](char c) { return c != ' '; });
  return name == kernel.substr(0, kernel.find('<')) ||
         std::ranges::equal(name | no_blanks, kernel | no_blanks);
}

}  // namespace

Op load_op(std::string_view name, std::optional<Device> device) {
  if (const OpTable::Family* family = per_process<OpTable>().family_of(name)) {
    const Device chosen = device ? *device : default_device(family->manifest());
    if (const LoadedOp* loaded = family->find_default(chosen)) return Op(*loaded);
  }
  return load_op(name, Settings(), device);
}

Op load_op(std::string_view name, Settings settings, std::optional<Device> device) {
  std::string path;
  if (is_op_path(name) && !name.starts_with('/')) name = path = real_path(std::string(name));
  return load(name, settings, device, [&] { return find_op(name); });
}

Op load_source(const SourceOp& op, std::optional<Device> device) {
  return load(identity_of(op), {}, device, [&] { return manifest_of(op); });
}

Op Op::with(Settings settings) const {
  return Op(per_process<OpTable>().get(loaded_->loaded_as, *loaded_->with_defaults,
                                       {device(), values_for(manifest(), settings)}));
}

const LoadedOp& LoadedOp::on(Device other) const {
  return per_process<OpTable>().get(loaded_as, *with_defaults, {other, values_for(*manifest)});
}

const LoadedKernel* LoadedOp::find_kernel(std::string_view name) const {
  auto found = std::ranges::find(kernels, name, &LoadedKernel::name);
  const auto is_meant = [&](const LoadedKernel& each) { return is_loose_name(name, each.name); };
  if (found == kernels.end() && std::ranges::count_if(kernels, is_meant) == 1) {
    found = std::ranges::find_if(kernels, is_meant);
  }
  return found != kernels.end() ? &*found : nullptr;
}

const LoadedKernel& LoadedOp::kernel(std::string_view name) const {
  if (const LoadedKernel* found = find_kernel(name)) return *found;
  if (gpu == nullptr && manifest->cuda) {
    fail(ErrorKind::unfit, "{} is loaded for the CPU, and kernels run only on a GPU",
         manifest->name);
  }
  fail_unknown(manifest->name, "kernel", name, kernels, &LoadedKernel::name);
}

const LoadedFunction& LoadedOp::function(std::string_view name) const {
  for (const LoadedFunction& each : functions) {
    if (each.spec->name == name) return each;
  }
  fail_unknown(manifest->name, "function", name, manifest->functions, &FunctionSpec::name);
}

Kernel Op::kernel(std::string_view name) const { return Kernel(loaded_->kernel(name)); }
Function Op::function(std::string_view name) const { return Function(loaded_->function(name)); }
const Manifest& Op::manifest() const { return *loaded_->manifest; }
Device Op::device() const { return loaded_->device; }
const std::string& Op::target() const { return loaded_->target; }
Outcome Op::outcome() const { return loaded_->outcome; }

std::string to_string(Outcome outcome) {
  constexpr std::array names = {"compiled", "cached", "fetched", "skipped", "failed"};
  return names.at(static_cast<std::size_t>(outcome));
}

}  // namespace opreg
