#include "cache/build_lock.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "support/messages.h"
#include "support/settings.h"

namespace opreg {
namespace {

using namespace std::chrono_literals;

std::string failure_heading(std::string_view subject) {
  return fmt::format("failed\n{}\n", subject);
}

std::string this_process() {
  utsname system{};
  ::uname(&system);
  return fmt::format("process {} on {}", ::getpid(), static_cast<const char*>(system.nodename));
}

}  // namespace

BuildLock::BuildLock(std::string path, unsigned mode) : path_(std::move(path)) {
  // A holder removes the file as it leaves, so a lock that was waited for may be on an old one.
  do {
    file_ = Descriptor(::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, mode));
    if (!file_ || !wait()) {
      file_ = Descriptor();
      return;
    }
    if (std::string left = contents(); left.starts_with("failed\n") && !is_current()) {
      failure_ = std::move(left);
      return;
    }
  } while (!is_current());
  ::fchmod(file_.get(), mode);
  write(this_process());
}

BuildLock::~BuildLock() {
  if (!file_) return;
  if (is_current()) ::unlink(path_.c_str());
  // Closing is not enough: a child forked meanwhile shares the lock.
  ::flock(file_.get(), LOCK_UN);
}

bool BuildLock::wait() const {
  const auto start = std::chrono::steady_clock::now();
  while (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return false;
    const auto waited = std::chrono::steady_clock::now() - start;
    if (const auto limit = seconds_setting("OPREG_LOCK_TIMEOUT", 60s); waited > limit) {
      say(fmt::format("{} has held {} for {} s; building without it", contents(), path_,
                      limit.count()));
      return false;
    }
    std::this_thread::sleep_for(std::clamp<std::chrono::nanoseconds>(waited / 16, 1ms, 100ms));
  }
  return true;
}

bool BuildLock::is_current() const {
  struct stat held{};
  struct stat named{};
  return ::fstat(file_.get(), &held) == 0 && ::stat(path_.c_str(), &named) == 0 &&
         held.st_ino == named.st_ino;
}

std::string BuildLock::contents() const {
  std::string text(std::max<off_t>(0, ::lseek(file_.get(), 0, SEEK_END)), '\0');
  text.resize(std::max<ssize_t>(0, ::pread(file_.get(), text.data(), text.size(), 0)));
  return text;
}

void BuildLock::write(std::string_view text) const {
  const ssize_t written = ::pwrite(file_.get(), text.data(), text.size(), 0);
  [[maybe_unused]] const int cut = ::ftruncate(file_.get(), std::max<ssize_t>(0, written));
}

void BuildLock::leave_failure(std::string_view subject, std::string_view message) {
  if (file_) write(failure_heading(subject).append(message));
}

std::optional<std::string> BuildLock::failure_of(std::string_view subject) const {
  const std::string heading = failure_heading(subject);
  if (!failure_.starts_with(heading)) return std::nullopt;
  return failure_.substr(heading.size());
}

}  // namespace opreg
