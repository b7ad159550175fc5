#include "registry/run/host_call.h"

#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <vector>

#include "support/fail.h"
#include "support/thread_pool.h"

namespace opreg {
namespace {

constexpr std::size_t scratch_alignment = 256;

// The bodies of a parallel loop may use it from several threads.
class HostCall : public opreg_call {
 public:
  HostCall(const LoadedFunction& function, const opreg_host& services, void* call_stream)
      : opreg_call{&services, static_cast<std::int32_t>(function.op->device.kind),
                   function.op->device.index, call_stream},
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
  template <class Service>
  static void guarded(opreg_call* raw, const Service& service) noexcept {
    auto& call = *static_cast<HostCall*>(raw);
    if (call.failed_) return;
    try {
      service(call);
    } catch (...) {
      if (!call.failed_.exchange(true)) call.error_ = std::current_exception();
    }
  }

  void throw_failure() const {
    if (failed_) std::rethrow_exception(error_);
  }

  void launch(const opreg_launch& request) const {
    const LoadedKernel& kernel = op_.kernel(request.kernel);
    bool agree = request.argument_count == kernel.parameters.size();
    for (std::size_t i = 0; agree && i < request.argument_count; ++i) {
      agree = request.argument_sizes[i] == kernel.parameters[i].size();
    }
    if (!agree) {
      fail_run(fmt::format("its arguments for {} differ in number or size from the parameters",
                           kernel.name));
    }
    const auto extent = [](const std::uint32_t* xyz) { return Dim3(xyz[0], xyz[1], xyz[2]); };
    kernel.launch({extent(request.grid), extent(request.block), request.shared_bytes, stream},
                  request.arguments);
  }

  void* allocate(std::size_t bytes) {
    const std::size_t rounded = (bytes / scratch_alignment + 1) * scratch_alignment;
    void* memory = nullptr;
    if (rounded > bytes && op_.gpu) {
      const cuda::ContextScope context(*op_.gpu);
      op_.gpu->driver->allocate_on_stream(&memory, rounded, stream);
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
  void* memory = nullptr;
  HostCall::guarded(raw, [&](HostCall& call) { memory = call.allocate(bytes); });
  return memory;
}

void fail_service(opreg_call* raw, const char* argument, const char* message) {
  HostCall::guarded(raw, [&](HostCall& call) { call.report(argument, message); });
}

constexpr opreg_host services = {OPREG_ABI_VERSION, launch_service, loop_service, scratch_service,
                                 fail_service};

}  // namespace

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
