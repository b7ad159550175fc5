#pragma once

#include <pthread.h>

#include <atomic>

namespace opreg {

// The one T of this process, made on first use. A forked child gets a new one, because the parent's
// may hold locks and threads that did not come along. It is never destroyed, so it can be used
// during exit. Threads that race to make it may each construct a T, so constructors start nothing.
template <class T>
T& per_process() {
  struct Generation {
    T value;
    const Generation* parents;  // handles from before the fork still point into it
  };
  static std::atomic<Generation*> instance;
  static std::atomic<const Generation*> inherited;

  Generation* current = instance.load(std::memory_order_acquire);
  if (current != nullptr) [[likely]] {
    return current->value;
  }
  // Not a guarded static: a fork could catch its guard locked. Registering twice is harmless.
  ::pthread_atfork(nullptr, nullptr, [] {
    if (const Generation* last = instance.exchange(nullptr)) inherited = last;
  });
  auto* made = new Generation{T(), inherited};
  if (instance.compare_exchange_strong(current, made)) return made->value;
  delete made;
  return current->value;
}

}  // namespace opreg
