#include "cache/remote/outage.h"

#include <fmt/format.h>
#include <unistd.h>

#include <charconv>
#include <ctime>
#include <map>
#include <mutex>

#include "cache/remote/connection.h"
#include "support/per_process.h"

namespace opreg {
namespace {

// For a cache that cannot be written.
struct OwnNotes {
  std::mutex mutex;
  std::map<std::string, std::string> by_name;
};

// In a group's cache, one user's wrong password must not stop the others.
std::string note_name() { return fmt::format("remote outage {} {}", ::geteuid(), remote_name()); }

std::string read(const Store& cache) {
  auto& own = per_process<OwnNotes>();
  const std::scoped_lock lock(own.mutex);
  const std::string& remembered = own.by_name[note_name()];
  return remembered.empty() ? cache.read_note(note_name()).value_or("") : remembered;
}

void write(const Store& cache, const std::string& note) {
  cache.write_note(note_name(), note);
  auto& own = per_process<OwnNotes>();
  const std::scoped_lock lock(own.mutex);
  own.by_name[note_name()] = cache.read_note(note_name()) == note ? "" : note;
}

}  // namespace

std::optional<Outage> last_outage(const Store& cache) {
  const std::string note = read(cache);
  std::time_t when = 0;
  const auto [cause, error] = std::from_chars(note.data(), note.data() + note.size(), when);
  if (error != std::errc() || *cause != ' ') return std::nullopt;
  // Another node's clock may be ahead.
  return Outage{std::chrono::abs(std::chrono::seconds(std::time(nullptr) - when)), cause + 1};
}

void note_outage(const Store& cache, std::string_view cause) {
  write(cache, fmt::format("{} {}", std::time(nullptr), cause));
}

void forget_outage(const Store& cache) {
  if (last_outage(cache)) write(cache, "");
}

}  // namespace opreg
