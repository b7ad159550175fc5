#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/files.h"

namespace opreg {

// Lets one process build while the others wait. It only saves work: where it cannot be had, the
// caller builds all the same. It is an flock, so it goes when its holder does.
class BuildLock {
 public:
  BuildLock() = default;
  // Waits for the lock, for OPREG_LOCK_TIMEOUT at most.
  BuildLock(std::string path, unsigned mode);
  BuildLock(const BuildLock&) = delete;
  BuildLock& operator=(const BuildLock&) = delete;
  ~BuildLock();

  // Tells those who are waiting now, and nobody later, that building `subject` failed.
  void leave_failure(std::string_view subject, std::string_view message);
  std::optional<std::string> failure_of(std::string_view subject) const;

 private:
  std::string contents() const;
  void write(std::string_view text) const;
  bool wait() const;
  bool is_current() const;

  std::string path_;
  Descriptor file_;
  std::string failure_;  // what the holder before us left
};

}  // namespace opreg
