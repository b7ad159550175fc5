#include <array>

#include "registry/resolve/resolver.h"
#include "registry/run/host_library.h"
#include "registry/run/loaded_op.h"
#include "support/fail.h"

namespace opreg {
namespace {

// CUfunction_attribute
constexpr int max_threads_per_block = 0;
constexpr int static_shared_bytes = 1;
constexpr int max_dynamic_shared_bytes = 8;

LoadedKernel load_kernel(const LoadedOp& op, const cuda::OpenGpu& gpu, cuda::Library library,
                         const KernelSymbol& symbol) {
  const cuda::Driver& driver = *gpu.driver;
  LoadedKernel kernel{.op = &op, .name = symbol.name};
  driver.get_kernel(&kernel.handle, library, symbol.symbol.c_str());
  // The driver loads lazily. Asking for the function brings its errors, and its compiling of PTX,
  // forward from the first launch.
  void* function = nullptr;
  driver.get_kernel_function(&function, kernel.handle);

  int static_bytes = 0;
  driver.get_kernel_attribute(&kernel.max_threads, max_threads_per_block, kernel.handle,
                              gpu.handle);
  driver.get_kernel_attribute(&static_bytes, static_shared_bytes, kernel.handle, gpu.handle);
  kernel.max_shared_bytes = op.limits.shared_bytes - static_bytes;
  driver.set_kernel_attribute(max_dynamic_shared_bytes, kernel.max_shared_bytes, kernel.handle,
                              gpu.handle);
  for (const KernelParameter& each : symbol.parameters) kernel.parameters.emplace_back(each);
  return kernel;
}

void load_kernels(LoadedOp& op, const cuda::OpenGpu& gpu, const Code& code) {
  const cuda::ContextScope context(gpu);
  op.limits = gpu.launch_limits();
  std::vector<cuda::Library> libraries;
  try {
    for (const BuiltImage& image : code.images) {
      cuda::Library library = nullptr;
      gpu.driver->load_library(&library, image.bytes.c_str(), nullptr, nullptr, 0, nullptr, nullptr,
                               0);
      libraries.push_back(library);
      for (const KernelSymbol& symbol : image.kernels) {
        op.kernels.push_back(load_kernel(op, gpu, library, symbol));
      }
    }
  } catch (const Error& error) {
    for (const cuda::Library library : libraries) gpu.driver->unload_library.attempt(library);
    fail(error.kind(), "{}'s {} does not load on {}: {}", op.manifest->name,
         describe_target(code.target), to_string(gpu.device), error.what());
  }
}

void load_functions(LoadedOp& op, const Code& code) {
  void* library = open_host_library(op.manifest->name, code.images.front().bytes);
  for (const FunctionSpec& spec : op.manifest->functions) {
    void* entry = ::dlsym(library, ("opreg_call_" + spec.name).c_str());
    if (entry == nullptr) fail(ErrorKind::failed, "{} exports no {}", op.manifest->name, spec.name);
    op.functions.push_back({&op, &spec, reinterpret_cast<opreg_function>(entry)});
  }
}

void check_device_kind(const Manifest& op, Device device) {
  if (device.is_gpu() && !op.cuda) {
    fail(ErrorKind::unfit, "{} cannot run on {}: it has only CPU code", op.name, to_string(device));
  }
  if (device.is_gpu() || op.runs_on_cpu()) return;
  fail(ErrorKind::unfit, "{} cannot run on the CPU: it has only CUDA code", op.name);
}

}  // namespace

std::unique_ptr<LoadedOp> load_afresh(std::shared_ptr<const Manifest> manifest, Device device) {
  auto op = std::make_unique<LoadedOp>(LoadedOp{.manifest = std::move(manifest), .device = device});
  const Manifest& spec = *op->manifest;
  check_device_kind(spec, device);

  // Both parts are in hand before either is loaded, so a refusal leaves nothing behind.
  Resolver resolver;
  const Trace trace = Trace::logged(spec.name);
  const auto resolve = [&](const Part& part, const Destination& destination) {
    Code code = resolver.for_load(part, destination, trace);
    if (code.outcome == Outcome::compiled) op->outcome = Outcome::compiled;
    if (op->target.empty()) op->target = code.target;
    return code;
  };
  std::optional<Code> device_code;
  std::optional<Code> host_code;
  if (device.is_gpu()) {
    op->gpu = cuda::open_gpu(device.index);
    device_code = resolve(Part::device_code(spec), Destination::of(op->gpu->device));
  }
  if (spec.host) host_code = resolve(Part::host_code(spec), Destination::of(cpu_level()));

  if (device_code && op->gpu) load_kernels(*op, *op->gpu, *device_code);
  if (host_code) load_functions(*op, *host_code);
  return op;
}

}  // namespace opreg
