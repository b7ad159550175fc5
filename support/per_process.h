#pragma once

#include <pthread.h>

#include <atomic>

namespace opreg {

// The one T of this process, made on first use. A forked child gets a new one, because the parent's
// may hold locks and threads that did not come along. It is never destroyed, so it can be used
// during exit. Threads that race to make it may each construct a T, so constructors start nothing.
template <class T>
T& per_process() {
  static std::atomic<T*> instance;
  T* current = instance.load(std::memory_order_acquire);
  if (current != nullptr) [[likely]] {
    return *current;
  }
  // Not a guarded static: a fork could catch its guard locked. Registering twice is harmless.
  ::pthread_atfork(nullptr, nullptr, [] { instance = nullptr; });
  T* made = new T;
  if (instance.compare_exchange_strong(current, made)) return *made;
  delete made;
  return *current;
}

}  // namespace opreg
