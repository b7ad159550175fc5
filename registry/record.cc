#include "registry/record.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <mutex>
#include <set>
#include <thread>

#include "registry/record_line.h"
#include "support/digest.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/messages.h"
#include "support/per_process.h"
#include "support/settings.h"
#include "support/text.h"

namespace opreg {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t max_record_size = std::int64_t{1} << 30;
constexpr auto longest_wait = 2s;

// It keeps out repeats, and on NFS, where appending is not atomic, lines that overlap. Where it
// cannot be had soon, or at all, the line is written without.
class RecordLock {
 public:
  explicit RecordLock(const Descriptor& file) : fd_(file.get()) {
    const auto deadline = std::chrono::steady_clock::now() + longest_wait;
    while (::flock(fd_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(1ms);
    }
  }
  RecordLock(const RecordLock&) = delete;
  RecordLock& operator=(const RecordLock&) = delete;
  // Closing would not release it after a fork.
  ~RecordLock() { ::flock(fd_, LOCK_UN); }

 private:
  int fd_;
};

// Remembers the lines that it has read, so that each load reads only what is new.
class Recorder {
 public:
  void add(const std::string& path, const std::string& line) {
    const std::scoped_lock turn(mutex_);
    const Descriptor file(
        ::open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
    if (!file) fail_with_errno("write", path);
    const RecordLock lock(file);
    const bool is_mid_line = catch_up(file, path);
    if (lines_.contains(Digest::of(line))) return;
    const std::string bytes = (is_mid_line ? "\n" : "") + line + '\n';
    errno = ENOSPC;  // a short write sets none
    if (TEMP_FAILURE_RETRY(::write(file.get(), bytes.data(), bytes.size())) != std::ssize(bytes)) {
      fail_with_errno("write", path);
    }
  }

 private:
  // Tells whether the last line has no end.
  bool catch_up(const Descriptor& file, const std::string& path) {
    struct stat status{};
    if (::fstat(file.get(), &status) != 0) fail_with_errno("read", path);
    if (status.st_size > max_record_size) {
      fail(ErrorKind::invalid, "{} is past the limit of {} bytes", path, max_record_size);
    }
    if (status.st_ino != inode_ || status.st_size < read_) {
      lines_.clear();
      read_ = 0;
      inode_ = status.st_ino;
    }
    std::string news(status.st_size - read_, '\0');
    const ssize_t got = TEMP_FAILURE_RETRY(::pread(file.get(), news.data(), news.size(), read_));
    if (got < 0) fail_with_errno("read", path);
    const std::string_view whole_lines(news.data(), news.rfind('\n') + 1);
    for (const std::string_view line : split(whole_lines, "\r\n")) lines_.insert(Digest::of(line));
    read_ += std::ssize(whole_lines);
    return std::ssize(whole_lines) < got;
  }

  std::mutex mutex_;
  ino_t inode_ = 0;
  off_t read_ = 0;
  std::set<Digest> lines_;
};

}  // namespace

void record_load(const Manifest& op) {
  const std::string path = environment("OPREG_RECORD");
  if (path.empty()) return;
  try {
    per_process<Recorder>().add(typed_path(path), line_for(op));
  } catch (const Error& error) {
    warn_once("record", fmt::format("OPREG_RECORD misses some loads: {}", error.what()));
  }
}

std::vector<Manifest> read_record(const std::string& path) {
  const auto text = read_file(path, max_record_size);
  if (!text) fail(ErrorKind::invalid, "there is no record {}; OPREG_RECORD makes one", path);
  std::vector<Manifest> ops;
  std::set<std::string_view> seen;
  std::string_view rest = without_bom(*text);
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::size_t end = std::min(rest.find('\n'), rest.size() - 1) + 1;
    const std::string_view line = trim(rest.substr(0, end));
    rest.remove_prefix(end);
    try {
      if (!line.empty() && seen.insert(line).second) ops.push_back(op_in(line));
    } catch (const Error& error) {
      fail(error.kind(), "{}:{}: {}", path, number, error.what());
    }
  }
  if (ops.empty()) fail(ErrorKind::invalid, "the record {} names no op", path);
  return ops;
}

}  // namespace opreg
