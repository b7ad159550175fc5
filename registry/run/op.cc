// load_op, and this process's memory of what it has loaded.

#include <algorithm>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "registry/run/loaded_op.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/per_process.h"
#include "support/text.h"

namespace opreg {
namespace {

struct NameHash : std::hash<std::string_view> {
  using is_transparent = void;
};

// Only successes are kept, so a mended op loads at the next try.
class LoadedOps {
 public:
  std::shared_ptr<const Manifest> manifest_of(std::string_view name) {
    const std::shared_lock lock(mutex_);
    const auto found = by_name_.find(name);
    return found != by_name_.end() ? found->second.front()->manifest : nullptr;
  }

  const LoadedOp* find(std::string_view name, Device device) {
    const std::shared_lock lock(mutex_);
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) return nullptr;
    const auto op = std::ranges::find(found->second, device, &LoadedOp::device);
    return op != found->second.end() ? *op : nullptr;
  }

  const LoadedOp& load(const std::string& name, Device device,
                       const std::shared_ptr<const Manifest>& manifest) {
    // Threads that want the same thing wait for one load; others go ahead.
    const std::scoped_lock turn(turn_for(name, device));
    if (const LoadedOp* op = find(name, device)) return *op;
    std::unique_ptr<LoadedOp> op = load_afresh(manifest, device);
    op->loaded_as = name;
    const std::unique_lock lock(mutex_);
    return *by_name_[name].emplace_back(op.release());
  }

 private:
  std::mutex& turn_for(const std::string& name, Device device) {
    const std::unique_lock lock(mutex_);
    return turns_[{name, device}];
  }

  std::shared_mutex mutex_;
  std::unordered_map<std::string, std::vector<const LoadedOp*>, NameHash, std::equal_to<>> by_name_;
  std::map<std::pair<std::string, Device>, std::mutex> turns_;
};

Device default_device(const Manifest& op) {
  if (!op.cuda) return Device::cpu();
  if (const auto index = cuda::current_gpu()) return Device::cuda(*index);
  if (op.runs_on_cpu()) return Device::cpu();
  std::string absence;
  cuda::start_driver(&absence);
  fail(ErrorKind::unfit,
       "{0} has only CUDA code, and {1}\n"
       "  fix     to build it for another machine: opreg build {0} --arch sm_90",
       op.name, absence);
}

template <class Named, class NameOf>
[[noreturn]] void fail_unknown(const Manifest& op, std::string_view what, std::string_view name,
                               const std::vector<Named>& known, NameOf name_of) {
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const Named& each : known) names.push_back(std::invoke(name_of, each));
  fail(ErrorKind::invalid, "{} has no {} \"{}\"{}; it has {}", op.name, what, name,
       suggestion(name, names), names.empty() ? "none" : join(names));
}

}  // namespace

Op load_op(std::string_view name, std::optional<Device> device) {
  std::string path;
  if (is_op_path(name)) name = path = real_path(std::string(name));
  auto& loaded = per_process<LoadedOps>();
  if (const LoadedOp* op = device ? loaded.find(name, *device) : nullptr) return Op(*op);

  auto manifest = loaded.manifest_of(name);
  if (!manifest) manifest = std::make_shared<const Manifest>(find_op(name));
  const Device chosen = device ? *device : default_device(*manifest);
  if (const LoadedOp* op = loaded.find(name, chosen)) return Op(*op);
  return Op(loaded.load(std::string(name), chosen, manifest));
}

const LoadedOp& LoadedOp::on(Device other) const {
  if (other == device) return *this;
  auto& loaded = per_process<LoadedOps>();
  const LoadedOp* op = loaded.find(loaded_as, other);
  return op != nullptr ? *op : loaded.load(loaded_as, other, manifest);
}

const LoadedKernel* LoadedOp::find_kernel(std::string_view name) const {
  auto found = std::ranges::find(kernels, name, &LoadedKernel::name);
  if (found == kernels.end()) {
    found = std::ranges::find(kernels, without_blanks(std::string(name)),
                              [](const LoadedKernel& each) { return without_blanks(each.name); });
  }
  return found != kernels.end() ? &*found : nullptr;
}

const LoadedKernel& LoadedOp::kernel(std::string_view name) const {
  if (const LoadedKernel* found = find_kernel(name)) return *found;
  if (!device.is_gpu() && manifest->cuda) {
    fail(ErrorKind::unfit, "{} is loaded for the CPU, and kernels run only on a GPU",
         manifest->name);
  }
  fail_unknown(*manifest, "kernel", name, kernels, &LoadedKernel::name);
}

const LoadedFunction& LoadedOp::function(std::string_view name) const {
  for (const LoadedFunction& each : functions) {
    if (each.spec->name == name) return each;
  }
  fail_unknown(*manifest, "function", name, manifest->functions, &FunctionSpec::name);
}

Kernel Op::kernel(std::string_view name) const { return Kernel(loaded_->kernel(name)); }
Function Op::function(std::string_view name) const { return Function(loaded_->function(name)); }
const Manifest& Op::manifest() const { return *loaded_->manifest; }
Device Op::device() const { return loaded_->device; }
const std::string& Op::target() const { return loaded_->target; }
Outcome Op::outcome() const { return loaded_->outcome; }

std::string to_string(Outcome outcome) {
  constexpr std::array names = {"compiled", "cached", "skipped", "failed"};
  return names.at(static_cast<std::size_t>(outcome));
}

}  // namespace opreg
