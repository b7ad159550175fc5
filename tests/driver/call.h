#pragma once

#include <cstdint>
#include <initializer_list>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "machine.h"

#define DRIVER_API extern "C" __attribute__((visibility("default"))) test_driver::Result

namespace test_driver {

struct State {
  std::mutex mutex;
  bool initialised = false;
  bool forked = false;  // after cuInit
  std::vector<Gpu> gpus;
};

State& state();
std::vector<Gpu*>& context_stack();
Gpu* current_gpu();
// Null for an ordinal that is not visible.
Gpu* gpu_at(int ordinal);

// One call of the API: the checks that all calls share, and its line in the log.
class Call {
 public:
  enum class Needs : std::uint8_t { nothing, init, context };

  Call(const char* name, Needs needs);

  // Runs `body` under the driver's lock, unless the call is refused first.
  template <class Body>
  Result run(const Body& body) {
    // In a forked child the lock may be held by a thread that is not there.
    std::unique_lock lock(state().mutex, std::defer_lock);
    if (!state().forked) lock.lock();
    const Result refusal = admit();
    return finish(refusal == success ? body() : refusal);
  }

  bool is_logged() const { return log_ != nullptr; }
  // The GPU that the call is about, where that is not the current one.
  Gpu* concerns(Gpu* gpu) { return gpu_ = gpu; }

  Call& note(const char* key, std::uint64_t number);
  Call& note(const char* key, const void* handle);
  Call& note(const char* key, const std::string& text);
  Call& note(const char* key, std::initializer_list<unsigned> numbers);
  Call& note_list(const char* key, const std::vector<std::uint64_t>& numbers);
  Call& note_bytes(const char* key, const std::vector<std::string_view>& values);

 private:
  Result admit() const;
  Result finish(Result result);
  Call& note_json(const char* key, const std::string& json);

  const char* name_;
  Needs needs_;
  const char* log_;
  Gpu* gpu_;
  std::string fields_;
};

}  // namespace test_driver
