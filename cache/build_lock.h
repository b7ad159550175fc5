#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "support/files.h"

namespace opreg {

// Lets one process build while the others wait. It only saves work: where it cannot be had, the
// caller builds all the same. It is an flock, so it goes when its holder does.
//
// The holder touches the file for as long as its compilers run. Once that has stopped for
// OPREG_LOCK_TIMEOUT, one waiter puts a lock of its own in the file's place.
class BuildLock {
 public:
  using IsDone = std::function<bool()>;

  BuildLock() = default;
  // Waits for the lock, or until a holder has left and `is_done`.
  BuildLock(std::string path, unsigned mode, const IsDone& is_done);
  BuildLock(const BuildLock&) = delete;
  BuildLock& operator=(const BuildLock&) = delete;
  ~BuildLock() { release(); }

  void release();

  // Tells those who are waiting now, and nobody later, that building `subject` failed.
  void leave_failure(std::string_view subject, std::string_view message);
  std::optional<std::string> failure_of(std::string_view subject) const;

 private:
  enum class Turn : std::uint8_t { ours, passed_on, not_to_be_had };

  Turn wait();
  bool take_over();
  void hold();

  std::string path_;
  unsigned mode_ = 0;
  Descriptor file_;
  std::string failure_;  // what the holder before us left
  std::jthread pulse_;
};

}  // namespace opreg
