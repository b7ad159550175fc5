#include "registry/run/host_call.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <mutex>
#include <vector>

#include "registry/emu/device.h"
#include "support/fail.h"
#include "support/thread_pool.h"

namespace opreg {
namespace {

constexpr std::size_t scratch_alignment = 256;

// The bodies of a parallel loop may use it from several threads.
class HostCall : public opreg_call {
 public:
  HostCall(const LoadedFunction& function, const opreg_host& services, void* call_stream)
      : opreg_call{&services, function.op->gpu != nullptr ? OPREG_CUDA : OPREG_CPU,
                   function.op->device.is_gpu() ? function.op->device.index : 0, call_stream,
                   function.op->target.c_str()},
        function_(function),
        op_(*function.op) {}

  HostCall(const HostCall&) = delete;
  HostCall& operator=(const HostCall&) = delete;

  ~HostCall() {
    for (void* memory : scratch_) {
      if (op_.gpu) {
        op_.gpu->driver->free_on_stream.attempt(memory, stream);
      } else {
        std::free(memory);
      }
    }
  }

  // Host code is built without exceptions, so none may pass through it.
  template <class Service, class Answer = std::invoke_result_t<Service, HostCall&>>
  static Answer guarded(opreg_call* raw, const Service& service) noexcept {
    auto& call = *static_cast<HostCall*>(raw);
    try {
      if (!call.failed_) return service(call);
    } catch (...) {
      if (!call.failed_.exchange(true)) call.error_ = std::current_exception();
    }
    return Answer();
  }

  const LoadedOp& op() const { return op_; }

  void throw_failure() const {
    if (failed_) std::rethrow_exception(error_);
  }

  void launch(const opreg_launch& request) const {
    const LoadedKernel& kernel = op_.kernel(request.kernel);
    if (request.argument_count != kernel.parameters.size()) {
      fail_run(fmt::format("the count of arguments for {} is {}, and must be {}", kernel.name,
                           request.argument_count, kernel.parameters.size()));
    }
    for (std::size_t i = 0; i < request.argument_count; ++i) {
      if (request.argument_sizes[i] == kernel.parameters[i].size()) continue;
      fail_run(fmt::format("argument {} for {} has {} bytes, and the kernel takes {}; convert it",
                           i + 1, kernel.name, request.argument_sizes[i],
                           kernel.parameters[i].describe()));
    }
    kernel.launch(config_of(request, stream), request.arguments);
  }

  TensorMap map_of(const opreg_tensor& tensor, const opreg_tensor_map_config& config) const {
    const Extents box(std::span(config.box, std::ranges::find(config.box, 0)));
    if (is_emu(op_.device)) fail(ErrorKind::unfit, "emu cannot run tensor maps");
    try {
      return tensor_map(Tensor::from_dlpack(&tensor),
                        {box, config.swizzle, config.l2_promotion, config.nan_fill});
    } catch (const Error& error) {
      fail(error.kind(), "{}.{}: {}", op_.manifest->name, function_.spec->name, error.what());
    }
  }

  void* allocate(std::size_t bytes) {
    const std::size_t rounded = (bytes / scratch_alignment + 1) * scratch_alignment;
    void* memory = nullptr;
    if (rounded > bytes && op_.gpu) {
      const cuda::ContextScope context(*op_.gpu);
      op_.gpu->driver->allocate_on_stream(&memory, is_emu(op_.device) ? bytes : rounded, stream);
    } else if (rounded > bytes) {
      memory = std::aligned_alloc(scratch_alignment, rounded);
    }
    if (memory == nullptr) fail_run(fmt::format("no room for {} bytes of scratch memory", bytes));
    const std::scoped_lock lock(mutex_);
    return scratch_.emplace_back(memory);
  }

  [[noreturn]] void report(const char* argument, const char* message) const {
    if (argument != nullptr) refuse_argument(function_, argument, message);
    fail_run(message);
  }

 private:
  [[noreturn]] void fail_run(std::string_view message) const {
    fail(ErrorKind::failed, "{}.{}: {}", op_.manifest->name, function_.spec->name, message);
  }

  const LoadedFunction& function_;
  const LoadedOp& op_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::vector<void*> scratch_;
};

void launch_service(opreg_call* raw, const opreg_launch* request) {
  HostCall::guarded(raw, [&](HostCall& call) { call.launch(*request); });
}

void loop_service(opreg_call* raw, std::int64_t count, std::int64_t grain,
                  void (*body)(void*, std::int64_t, std::int64_t), void* state) {
  HostCall::guarded(raw, [&](HostCall&) { parallel_for(count, grain, body, state); });
}

void* scratch_service(opreg_call* raw, std::size_t bytes) {
  return HostCall::guarded(raw, [&](HostCall& call) { return call.allocate(bytes); });
}

void fail_service(opreg_call* raw, const char* argument, const char* message) {
  HostCall::guarded(raw, [&](HostCall& call) { call.report(argument, message); });
}

bool has_kernel_service(opreg_call* raw, const char* name) {
  return HostCall::guarded(raw,
                           [&](HostCall& call) { return call.op().find_kernel(name) != nullptr; });
}

void* native_kernel_service(opreg_call* raw, const char* name) {
  return HostCall::guarded(raw, [&](HostCall& call) { return call.op().kernel(name).native(); });
}

GpuFacts facts_service(opreg_call* raw) {
  return HostCall::guarded(raw, [&](HostCall& call) { return gpu_facts(call.op().device); });
}

Occupancy occupancy_service(opreg_call* raw, const opreg_launch* request) {
  return HostCall::guarded(raw, [&](HostCall& call) {
    return call.op().kernel(request->kernel).occupancy(config_of(*request, call.stream));
  });
}

void tensor_map_service(opreg_call* raw, void* map, const opreg_tensor* tensor,
                        const opreg_tensor_map_config* config) {
  HostCall::guarded(raw, [&](HostCall& call) {
    const TensorMap encoded = call.map_of(*tensor, *config);
    std::memcpy(map, &encoded, sizeof encoded);
  });
}

void* symbol_service(opreg_call* raw, const char* name, std::size_t* bytes) {
  return HostCall::guarded(raw, [&](HostCall& call) {
    const Symbol symbol = Op(call.op()).symbol(name);
    *bytes = symbol.size();
    return symbol.address();
  });
}

void write_service(opreg_call* raw, const char* name, std::size_t offset, const void* from,
                   std::size_t bytes) {
  HostCall::guarded(raw, [&](HostCall& call) {
    Op(call.op()).symbol(name).write({static_cast<const std::byte*>(from), bytes}, call.stream,
                                     offset);
  });
}

void read_service(opreg_call* raw, const char* name, std::size_t offset, void* to,
                  std::size_t bytes) {
  HostCall::guarded(raw, [&](HostCall& call) {
    Op(call.op()).symbol(name).read({static_cast<std::byte*>(to), bytes}, call.stream, offset);
  });
}

constexpr opreg_host services = {.version = OPREG_ABI_VERSION,
                                 .launch = launch_service,
                                 .parallel_for = loop_service,
                                 .scratch = scratch_service,
                                 .fail = fail_service,
                                 .has_kernel = has_kernel_service,
                                 .native_kernel = native_kernel_service,
                                 .gpu_facts = facts_service,
                                 .occupancy = occupancy_service,
                                 .tensor_map = tensor_map_service,
                                 .symbol = symbol_service,
                                 .write_symbol = write_service,
                                 .read_symbol = read_service};

}  // namespace

LaunchConfig config_of(const opreg_launch& request, void* stream) {
  const auto extent = [](const std::int64_t* xyz) { return Dim3(xyz[0], xyz[1], xyz[2]); };
  return {.grid = extent(request.grid),
          .block = extent(request.block),
          .shared = static_cast<std::size_t>(request.shared_bytes),
          .stream = stream,
          .cluster = extent(request.cluster),
          .cooperative = request.cooperative,
          .dependent = request.dependent};
}

void run_host_function(const LoadedFunction& function, const opreg_value* arguments, void* stream) {
  // Once for all the call's launches, and until its scratch memory is given back.
  std::optional<cuda::ContextScope> context;
  if (function.op->gpu) context.emplace(*function.op->gpu);
  HostCall call(function, services, stream);
  function.entry(&call, arguments);
  call.throw_failure();
}

void refuse_argument(const LoadedFunction& function, std::string_view argument,
                     std::string_view problem) {
  fail(ErrorKind::invalid, "{}.{}: {} {}", function.op->manifest->name, function.spec->name,
       argument, problem);
}

}  // namespace opreg
