#include "registry/emu/device.h"
#include "registry/extension/linked_libraries.h"
#include "registry/record.h"
#include "registry/resolve/resolver.h"
#include "registry/run/host_library.h"
#include "registry/run/loaded_op.h"
#include "support/fail.h"

namespace opreg {
namespace {

LoadedKernel load_kernel(const LoadedOp& op, const cuda::OpenGpu& gpu, cuda::Library library,
                         const KernelSymbol& symbol) {
  const cuda::Driver& driver = *gpu.driver;
  LoadedKernel kernel{.op = &op, .name = symbol.name};
  driver.get_kernel(&kernel.handle, library, symbol.symbol.c_str());
  // The driver loads lazily. Asking for the function brings its errors, and its compiling of PTX,
  // forward from the first launch.
  cuda::FunctionHandle function = nullptr;
  driver.get_kernel_function(&function, kernel.handle);
  for (const KernelParameter& each : symbol.parameters) kernel.parameters.emplace_back(each);
  return kernel;
}

void load_kernels(LoadedOp& op, const cuda::OpenGpu& gpu, Code code) {
  const cuda::ContextScope context(gpu);
  std::vector<Symbols::Image> loaded;
  try {
    for (BuiltImage& image : code.images) {
      cuda::Library library = nullptr;
      const void* data =
          is_emu(op.device) ? emu::open_image(op.manifest->name, image.bytes) : image.bytes.c_str();
      gpu.driver->load_library(&library, data, nullptr, nullptr, 0, nullptr, nullptr, 0);
      loaded.push_back({library, std::move(image.bytes)});
      for (const KernelSymbol& symbol : image.kernels) {
        op.kernels.push_back(load_kernel(op, gpu, library, symbol));
      }
    }
  } catch (const Error& error) {
    for (const Symbols::Image& image : loaded) gpu.driver->unload_library.attempt(image.library);
    fail(error.kind(), "{}'s {} does not load on {}: {}", op.manifest->name,
         describe_target(code.target), to_string(gpu.device), error.what());
  }
  op.built_for =
      is_emu(op.device) ? gpu.device.gpu.capability : parse_archs(code.target).front().capability;
  op.symbols = std::make_unique<Symbols>(std::move(loaded));
}

void load_functions(LoadedOp& op, const Code& code) {
  const std::string& bytes = code.images.front().bytes;
  const auto open = [&] { return open_host_library(op.manifest->name, bytes); };
  void* library = op.manifest->extension ? open_with_libraries(*op.manifest, bytes, open) : open();
  for (const FunctionSpec& spec : op.manifest->functions) {
    void* entry = ::dlsym(library, ("opreg_call_" + spec.name).c_str());
    if (entry == nullptr) fail(ErrorKind::failed, "{} exports no {}", op.manifest->name, spec.name);
    op.functions.push_back({&op, &spec, reinterpret_cast<opreg_function>(entry)});
  }
}

void check_device_kind(const Manifest& op, Device device) {
  if (device != Device::cpu() && !op.runs_on_gpu()) {
    fail(ErrorKind::unfit, "{} cannot run on {}: it has only CPU code", op.name, to_string(device));
  }
  if (device != Device::cpu() || op.runs_on_cpu()) return;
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
    if (op->outcome != Outcome::compiled && code.outcome != Outcome::cached) {
      op->outcome = code.outcome;
    }
    if (op->target.empty()) op->target = code.target;
    return code;
  };
  std::optional<Code> device_code;
  std::optional<Code> host_code;
  std::vector<Destination> gpus;
  if (device.is_gpu()) {
    op->gpu = &cuda::open_gpu(device.index);
    gpus.push_back(Destination::of(op->gpu->device));
    if (spec.cuda) device_code = resolve(Part::device_code(spec), gpus.front());
  } else if (is_emu(device)) {
    const Part part = Part::emulated(spec, device == Device::checked_emu());
    op->gpu = &open_device(device);
    op->target = "emu";
    device_code = resolve(part, {"emu", cpu_level()});
  }
  if (spec.extension) {
    host_code = resolve(Part::extension(spec), Destination::of(cpu_level()).with(gpus));
  }
  if (spec.host) host_code = resolve(Part::host_code(spec), Destination::of(cpu_level()));

  if (device_code) load_kernels(*op, *op->gpu, std::move(*device_code));
  if (host_code) load_functions(*op, *host_code);
  if (!is_emu(device)) record_load(spec);
  return op;
}

}  // namespace opreg
