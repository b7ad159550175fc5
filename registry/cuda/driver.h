#pragma once

#include <dlfcn.h>
#include <opreg/arch.h>

#include <cstddef>
#include <optional>
#include <string>

#include "registry/cuda/api.h"
#include "registry/cuda/errors.h"

// libcuda, opened when first needed. Its C interface is declared here, so that opreg builds with no
// toolkit and runs with no driver.
namespace opreg::cuda {

template <class... Parameters>
class Call {
 public:
  Call(void* library, const char* name)
      : name_(name), function_(reinterpret_cast<int (*)(Parameters...)>(::dlsym(library, name))) {}

  int attempt(Parameters... arguments) const {
    return function_ != nullptr ? function_(arguments...) : requires_newer_driver;
  }

  // Throws on an error, with its meaning and what to do.
  void operator()(Parameters... arguments) const {
    if (const int code = attempt(arguments...); code != 0) fail_with_code(name_, code);
  }

 private:
  const char* name_;
  int (*function_)(Parameters...);
};

struct Driver {
  void* so;

  Call<unsigned> init{so, "cuInit"};
  Call<int*> get_version{so, "cuDriverGetVersion"};
  Call<int*> count_devices{so, "cuDeviceGetCount"};
  Call<int*, int> get_device{so, "cuDeviceGet"};
  Call<char*, int, int> get_device_name{so, "cuDeviceGetName"};
  Call<int*, DeviceAttribute, int> get_device_attribute{so, "cuDeviceGetAttribute"};

  Call<Context*, int> retain_primary_context{so, "cuDevicePrimaryCtxRetain"};
  Call<int*> get_context_device{so, "cuCtxGetDevice"};
  Call<Context> push_context{so, "cuCtxPushCurrent_v2"};
  Call<Context*> pop_context{so, "cuCtxPopCurrent_v2"};

  Call<Library*, const void*, void*, void*, unsigned, void*, void*, unsigned> load_library{
      so, "cuLibraryLoadData"};
  Call<Library> unload_library{so, "cuLibraryUnload"};
  Call<KernelHandle*, Library, const char*> get_kernel{so, "cuLibraryGetKernel"};
  Call<FunctionHandle*, KernelHandle> get_kernel_function{so, "cuKernelGetFunction"};
  Call<int*, KernelAttribute, KernelHandle, int> get_kernel_attribute{so, "cuKernelGetAttribute"};
  Call<KernelAttribute, int, KernelHandle, int> set_kernel_attribute{so, "cuKernelSetAttribute"};
  Call<KernelHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
       const void* const*, void**>
      launch{so, "cuLaunchKernel"};
  Call<const ExtendedLaunch*, KernelHandle, const void* const*, void**> launch_extended{
      so, "cuLaunchKernelEx"};

  Call<int*, FunctionHandle, int, std::size_t> count_active_blocks{
      so, "cuOccupancyMaxActiveBlocksPerMultiprocessor"};
  Call<int*, int*, FunctionHandle, std::size_t (*)(int), std::size_t, int> suggest_block{
      so, "cuOccupancyMaxPotentialBlockSize"};
  Call<int*, FunctionHandle, const ExtendedLaunch*> count_active_clusters{
      so, "cuOccupancyMaxActiveClusters"};
  Call<int*, FunctionHandle, const ExtendedLaunch*> find_largest_cluster{
      so, "cuOccupancyMaxPotentialClusterSize"};

  Call<void*, MapDataType, std::uint32_t, void*, const std::uint64_t*, const std::uint64_t*,
       const std::uint32_t*, const std::uint32_t*, MapInterleave, MapSwizzle, MapPromotion, MapFill>
      encode_tensor_map{so, "cuTensorMapEncodeTiled"};

  // A CUdeviceptr is passed as a pointer is.
  Call<void**, std::size_t*, Library, const char*> get_global{so, "cuLibraryGetGlobal"};
  Call<void**, std::size_t> allocate{so, "cuMemAlloc_v2"};
  Call<void*> free{so, "cuMemFree_v2"};
  Call<void**, std::size_t, void*> allocate_on_stream{so, "cuMemAllocAsync"};
  Call<void*, void*> free_on_stream{so, "cuMemFreeAsync"};
  Call<void*, unsigned char, std::size_t> fill{so, "cuMemsetD8_v2"};
  Call<void*, const void*, std::size_t> copy_to_device{so, "cuMemcpyHtoD_v2"};
  Call<void*, const void*, std::size_t> copy_to_host{so, "cuMemcpyDtoH_v2"};
  Call<void*, const void*, std::size_t, void*> copy_on_stream{so, "cuMemcpyAsync"};
  Call<void*> synchronize{so, "cuStreamSynchronize"};

  // Works before `init`. Nothing for a stub.
  std::optional<Version> version() const;
  std::string path() const;
};

// Not started. Null where no driver is installed, which is never remembered.
const Driver* open_driver();

// Where CUDA_VISIBLE_DEVICES hides every GPU. A driver started then would never see one.
std::optional<std::string> why_gpus_are_hidden();

// Null where there is no GPU to use, and `absence` then says why. Any other trouble throws.
const Driver* start_driver(std::string* absence = nullptr);

}  // namespace opreg::cuda
