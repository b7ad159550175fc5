#include "registry/cuda/errors.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "support/fail.h"

namespace opreg::cuda {
namespace {

struct KnownCode {
  int code;
  std::string_view name;
  std::string_view meaning;
  std::string_view fix;
  ErrorKind kind = ErrorKind::failed;
};

constexpr ErrorKind unfit = ErrorKind::unfit;
constexpr std::string_view earlier_kernel =
    "an earlier kernel may be the cause; run with CUDA_LAUNCH_BLOCKING=1, or compute-sanitizer";
constexpr std::string_view avoid_ptx = "install a toolkit that makes a cubin for this GPU";

// Our own table, because a stub driver fails cuGetErrorName too.
constexpr auto known_codes = std::to_array<KnownCode>({
    {1, "INVALID_VALUE", "an argument is out of range"},
    {2, "OUT_OF_MEMORY", "the GPU is out of memory"},
    {3, "NOT_INITIALIZED", "CUDA cannot be used in a process that was forked after it started",
     "start processes with spawn, or fork before the first use of a GPU", unfit},
    {4, "DEINITIALIZED", "the driver is shutting down"},
    {34, "STUB_LIBRARY", "this libcuda is the toolkit's stub, which is only for linking",
     "take the stubs folder out of LD_LIBRARY_PATH; in a container, start it with --gpus", unfit},
    {requires_newer_driver, "CALL_REQUIRES_NEWER_DRIVER", "the driver is too old for this",
     "upgrade the NVIDIA driver", unfit},
    {46, "DEVICE_UNAVAILABLE", "the GPU is busy or unavailable",
     "see its compute mode and its processes in nvidia-smi", unfit},
    {no_device, "NO_DEVICE", "no CUDA-capable device is detected", "", unfit},
    {101, "INVALID_DEVICE", "there is no such GPU", "", unfit},
    {200, "INVALID_IMAGE", "the device kernel image is invalid", "", unfit},
    {201, "INVALID_CONTEXT", "the CUDA context is not valid"},
    {209, "NO_BINARY_FOR_GPU", "no kernel image is available for this GPU", "", unfit},
    {218, "INVALID_PTX", "the driver cannot compile the PTX", avoid_ptx},
    {221, "JIT_COMPILER_NOT_FOUND", "the driver's PTX compiler is not installed", avoid_ptx, unfit},
    {222, "UNSUPPORTED_PTX_VERSION", "the PTX is newer than the driver", avoid_ptx, unfit},
    {223, "JIT_COMPILATION_DISABLED", "the driver may not compile PTX",
     "unset CUDA_DISABLE_PTX_JIT", unfit},
    {400, "INVALID_HANDLE", "a handle is not valid", "check that the stream belongs to this GPU"},
    {500, "NOT_FOUND", "the image has no such symbol"},
    {700, "ILLEGAL_ADDRESS", "an illegal memory access was encountered", earlier_kernel},
    {701, "LAUNCH_OUT_OF_RESOURCES", "too many resources requested for launch",
     "use a smaller block"},
    {710, "ASSERT", "a device-side assert triggered", earlier_kernel},
    {715, "ILLEGAL_INSTRUCTION", "a kernel ran an illegal instruction", earlier_kernel},
    {716, "MISALIGNED_ADDRESS", "a kernel used a misaligned address", earlier_kernel},
    {719, "LAUNCH_FAILED", "unspecified launch failure", earlier_kernel},
    {720, "COOPERATIVE_LAUNCH_TOO_LARGE", "the blocks cannot all be on the GPU at once",
     "use a smaller grid"},
    {801, "NOT_SUPPORTED", "this GPU or driver does not support the operation", "", unfit},
    {802, "SYSTEM_NOT_READY", "the system is not yet initialized",
     "start nvidia-fabricmanager, of the same version as the driver", unfit},
    {803, "SYSTEM_DRIVER_MISMATCH", "libcuda and the kernel's NVIDIA module differ in version",
     "reboot after a driver upgrade; in a container, remove its own copy of libcuda", unfit},
    {804, "COMPAT_NOT_SUPPORTED_ON_DEVICE", "this GPU cannot use a forward-compatibility libcuda",
     "take the cuda/compat folder off the library path, or upgrade the driver", unfit},
    {900, "STREAM_CAPTURE_UNSUPPORTED", "this cannot be done while a graph is being captured"},
    {901, "STREAM_CAPTURE_INVALIDATED", "an earlier error has spoiled the graph's capture"},
    {906, "STREAM_CAPTURE_IMPLICIT", "the default stream was used while a graph is being captured",
     "pass the stream that is capturing"},
    {912, "INVALID_CLUSTER_SIZE", "the GPU cannot run a cluster of this size"},
    {999, "UNKNOWN", "the driver gives no reason", "see dmesg; reloading nvidia_uvm often helps"},
});

const KnownCode* look_up(int code) {
  const auto* known = std::ranges::find(known_codes, code, &KnownCode::code);
  return known != known_codes.end() ? known : nullptr;
}

}  // namespace

std::string explain_code(int code) {
  const KnownCode* known = look_up(code);
  if (known == nullptr) return fmt::format("CUDA error {}", code);
  return fmt::format("{} (CUDA_ERROR_{}, {}){}{}", known->meaning, known->name, code,
                     known->fix.empty() ? "" : "\n  fix     ", known->fix);
}

void fail_with_code(const char* function, int code) {
  const KnownCode* known = look_up(code);
  fail(known != nullptr ? known->kind : ErrorKind::failed, "{} failed: {}", function,
       explain_code(code));
}

}  // namespace opreg::cuda
