// Libraries, kernels and launches. Loading is lazy: an image is judged only when a kernel of it is
// wanted on a device. A launch is checked and logged, and computes nothing.
#include <algorithm>
#include <climits>
#include <memory>
#include <tuple>

#include "call.h"
#include "code.h"

namespace test_driver {

// Both a CUkernel and a CUfunction.
struct Kernel {
  const std::vector<Code>* library;
  std::string name;
  std::map<const Gpu*, int> dynamic_shared_limits;
};

struct Library {
  std::vector<Code> code;
};

namespace {

using enum Call::Needs;

// The values of CUfunction_attribute.
constexpr int max_threads_per_block = 0;
constexpr int shared_size_bytes = 1;
constexpr int max_dynamic_shared_size_bytes = 8;

// What is loaded, by handle, so that a stale or made-up handle is an error and not a crash.
template <class T>
auto& live() {
  static auto* const objects = new std::map<const T*, std::unique_ptr<T>>;
  return *objects;
}

template <class T>
T* keep(T object) {
  auto owned = std::make_unique<T>(std::move(object));
  T* handle = owned.get();
  live<T>()[handle] = std::move(owned);
  return handle;
}

// Runs `body` on the kernel's entry in the best code for the GPU: a cubin before PTX, then the
// newest arch.
template <class Body>
Result on_entry(Call& call, const Kernel* kernel, Gpu* gpu, const Body& body) {
  if (!live<Kernel>().contains(kernel)) return invalid_handle;
  call.note("kernel", kernel->name);
  if (call.concerns(gpu) == nullptr) return invalid_device;

  const Code& best = *std::ranges::max_element(*kernel->library, {}, [&](const Code& code) {
    const Result verdict = verdict_on(code, *gpu);
    return std::tuple(verdict == success, verdict == unsupported_ptx_version, !code.is_ptx,
                      code.sm);
  });
  if (call.is_logged()) call.note("arch", best.arch());
  const Result verdict = verdict_on(best, *gpu);
  if (verdict == invalid_ptx && kernel->library->size() > 1) return no_binary_for_gpu;
  if (verdict != success) return verdict;
  const auto entry = best.entries.find(kernel->name);
  return entry != best.entries.end() ? body(entry->second) : not_found;
}

int dynamic_shared_limit(const Kernel& kernel, const Entry& entry, const Gpu* gpu) {
  const auto set = kernel.dynamic_shared_limits.find(gpu);
  return set != kernel.dynamic_shared_limits.end() ? set->second
                                                   : default_shared_limit - entry.static_shared;
}

bool is_within(unsigned count, unsigned limit) { return count >= 1 && count <= limit; }

}  // namespace

DRIVER_API cuLibraryLoadData(Library** library, const char* image, void* /*jit_options*/,
                             void** /*jit_values*/, unsigned /*jit_count*/, void* /*options*/,
                             void** /*values*/, unsigned /*count*/) {
  Call call("cuLibraryLoadData", init);
  return call.run([&] {
    if (image == nullptr) return invalid_value;
    std::vector<Code> all = read_code(image);
    std::string archs;
    for (const Code& code : all) archs += (archs.empty() ? "" : ",") + code.arch();
    call.note("arch", archs);
    if (all.empty()) return invalid_image;
    *library = keep(Library{std::move(all)});
    return success;
  });
}

DRIVER_API cuLibraryUnload(Library* library) {
  return Call("cuLibraryUnload", init).run([&] {
    if (!live<Library>().contains(library)) return invalid_handle;
    std::erase_if(live<Kernel>(),
                  [&](const auto& kernel) { return kernel.first->library == &library->code; });
    live<Library>().erase(library);
    return success;
  });
}

DRIVER_API cuLibraryGetKernel(Kernel** kernel, Library* library, const char* name) {
  return Call("cuLibraryGetKernel", init).note("kernel", std::string(name)).run([&] {
    if (!live<Library>().contains(library)) return invalid_handle;
    const auto has_it = [&](const Code& code) { return code.entries.contains(name); };
    if (std::ranges::none_of(library->code, has_it)) return not_found;
    const auto known = std::ranges::find_if(live<Kernel>(), [&](const auto& other) {
      return other.first->library == &library->code && other.first->name == name;
    });
    *kernel = known != live<Kernel>().end() ? known->second.get()
                                            : keep(Kernel{&library->code, name, {}});
    return success;
  });
}

DRIVER_API cuKernelGetFunction(Kernel** function, Kernel* kernel) {
  Call call("cuKernelGetFunction", context);
  return call.run([&] {
    return on_entry(call, kernel, current_gpu(), [&](const Entry&) {
      *function = kernel;
      return success;
    });
  });
}

DRIVER_API cuKernelGetAttribute(int* value, int attribute, Kernel* kernel, int device) {
  Call call("cuKernelGetAttribute", init);
  return call.note("attribute", attribute).run([&] {
    return on_entry(call, kernel, gpu_at(device), [&](const Entry& entry) {
      switch (attribute) {
        case max_threads_per_block: *value = entry.max_threads; return success;
        case shared_size_bytes: *value = entry.static_shared; return success;
        case max_dynamic_shared_size_bytes:
          *value = dynamic_shared_limit(*kernel, entry, gpu_at(device));
          return success;
        default: return invalid_value;
      }
    });
  });
}

DRIVER_API cuKernelSetAttribute(int attribute, int value, Kernel* kernel, int device) {
  Call call("cuKernelSetAttribute", init);
  return call.note("attribute", attribute).note("value", value).run([&] {
    Gpu* gpu = gpu_at(device);
    return on_entry(call, kernel, gpu, [&](const Entry& entry) {
      if (attribute != max_dynamic_shared_size_bytes) return invalid_value;
      if (value < 0 || value > gpu->shared_limit() - entry.static_shared) return invalid_value;
      kernel->dynamic_shared_limits[gpu] = value;
      return success;
    });
  });
}

DRIVER_API cuLaunchKernel(Kernel* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                          void* stream, const char* const* parameters, void** extra) {
  Call call("cuLaunchKernel", context);
  call.note("grid", {grid_x, grid_y, grid_z}).note("block", {block_x, block_y, block_z});
  return call.note("shared", shared).note("stream", stream).run([&] {
    return on_entry(call, kernel, current_gpu(), [&](const Entry& entry) {
      const bool is_valid =
          is_within(grid_x, INT_MAX) && is_within(grid_y, 65535) && is_within(grid_z, 65535) &&
          is_within(block_x, thread_limit) && is_within(block_y, thread_limit) &&
          is_within(block_z, 64) && is_within(block_x * block_y * block_z, entry.max_threads) &&
          std::int64_t{shared} <= dynamic_shared_limit(*kernel, entry, current_gpu()) &&
          extra == nullptr && (parameters != nullptr || entry.parameter_sizes.empty());
      if (!is_valid) return invalid_value;
      if (call.is_logged()) {
        std::vector<std::string_view> values;
        values.reserve(entry.parameter_sizes.size());
        for (const auto size : entry.parameter_sizes) values.emplace_back(*parameters++, size);
        call.note_bytes("parameters", values);
      }
      return success;
    });
  });
}

}  // namespace test_driver
