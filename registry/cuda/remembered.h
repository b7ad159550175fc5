#pragma once

#include <atomic>
#include <cstdint>

namespace opreg::cuda {

// An answer of the driver's that is asked for when first needed. Threads that race may each ask,
// so there is no lock for a launch to take or for a fork to catch.
template <class Answer>
class Remembered {
 public:
  template <class Ask>
  Answer get(const Ask& ask) const {
    const std::atomic_ref state(state_);
    if (state.load(std::memory_order_acquire) == State::known) [[likely]] {
      return answer_;
    }
    const Answer answer = ask();
    if (State unknown = State::unknown; state.compare_exchange_strong(unknown, State::writing)) {
      answer_ = answer;
      state.store(State::known, std::memory_order_release);
    }
    return answer;
  }

 private:
  enum class State : std::uint8_t { unknown, writing, known };

  mutable State state_ = State::unknown;
  mutable Answer answer_{};
};

}  // namespace opreg::cuda
