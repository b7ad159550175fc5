#include "registry/resolve/remote_lookup.h"

#include "cache/remote/connection.h"
#include "cache/remote/outage.h"
#include "registry/resolve/libraries.h"
#include "support/messages.h"
#include "support/text.h"

namespace opreg {
namespace {

using namespace std::chrono_literals;

constexpr auto pause_after_failure = 5min;
constexpr auto pause_without_builder = 10s;

}  // namespace

RemoteLookup::RemoteLookup(const Store& cache, const Part& part, const Destination& destination,
                           const Trace& trace, Use use)
    : cache_(cache),
      part_(part),
      destination_(destination),
      trace_(trace),
      name_(remote_name()),
      use_(use) {
  if (name_.empty() || part.is_prebuilt() || part.op().bundled_files || part.is_for_debugging() ||
      excluded_by_archs(part, destination)) {
    use_ = Use::none;
  }
}

// By the best shelf, so that what an older GPU settled for does not hold back a newer one.
std::string RemoteLookup::note_name() const {
  return fmt::format("fetched {} {}", part_.key().hex(), shelves_for(part_, destination_).front());
}

std::optional<Code> RemoteLookup::kept() const {
  if (use_ == Use::none) return std::nullopt;
  const std::string note = cache_.read_note(note_name()).value_or("");
  Lookup lookup(part_, destination_, trace_);
  for (const std::string_view line : split(note, "\n")) {
    const std::size_t blank = line.find(' ');
    const Plan made{std::string(line.substr(0, blank)),
                    {.identity = std::string(line.substr(blank + 1))}};
    if (lookup.why_not_target(made.target)) continue;
    if (other_libraries(made.builder.identity, made.target, part_, cache_)) continue;
    if (auto code = lookup.planned(cache_, made)) {
      trace_.note("remote", "not asked, as this was fetched before");
      return code;
    }
  }
  return std::nullopt;
}

void RemoteLookup::keep(Fetched& found, BuildLock& lock) const {
  // The note comes first, because publishing lets the waiters go.
  const std::string line = fmt::format("{} {}\n", found.code.target, found.code.compiler);
  const std::string note = cache_.read_note(note_name()).value_or("");
  if (note.find(line) == std::string::npos) cache_.write_note(note_name(), line + note);
  try {
    cache_.publish(found.entry, &lock);
  } catch (const Error& error) {
    found.code.unsaved = error.what();
    warn_once("cache write", found.code.unsaved + "; ops are fetched anew in each process");
  }
}

std::optional<Code> RemoteLookup::find(const std::function<bool()>& can_build) {
  if (use_ == Use::none || !shortfall_.empty()) return std::nullopt;
  if (auto code = kept()) return code;
  if (is_paused(can_build)) return std::nullopt;
  if (use_ == Use::fetch) return fetch_once(can_build);
  auto found = ask();
  return found ? std::optional(std::move(found->code)) : std::nullopt;
}

std::optional<Code> RemoteLookup::fetch_once(const std::function<bool()>& can_build) {
  // Whoever held the lock has fetched, missed or failed for all who waited.
  std::optional<Code> fetched;
  const auto is_settled = [&] {
    fetched = kept();
    return fetched || is_paused(can_build);
  };
  BuildLock lock = cache_.lock(note_name(), is_settled);
  if (fetched || !shortfall_.empty() || is_settled()) return fetched;
  const Version driver =
      part_.is_host() ? Version() : destination_.gpu().driver.value_or(Version());
  const std::string asker = fmt::format("{} {} {} {}", name_, destination_.spelling(),
                                        to_string(driver), join(part_.roots()));
  if (auto miss = lock.failure_of(asker)) {
    shortfall_ = std::move(*miss);
    trace_.note("remote", "{}", shortfall_);
    return std::nullopt;
  }

  auto found = ask();
  if (!found) {
    lock.leave_failure(asker, shortfall_);
    return std::nullopt;
  }
  keep(*found, lock);
  return std::move(found->code);
}

bool RemoteLookup::is_paused(const std::function<bool()>& can_build) {
  const auto outage = last_outage(cache_);
  if (!outage || outage->age >= pause_after_failure) return false;
  if (outage->age >= pause_without_builder && !can_build()) return false;
  fall_short(
      fmt::format("was not asked, as it failed {} s ago: {}", outage->age.count(), outage->cause));
  return true;
}

std::optional<Fetched> RemoteLookup::ask() {
  try {
    Lookup lookup(part_, destination_, trace_);
    if (auto found = search_remote(part_, destination_, cache_, lookup, trace_)) return found;
    const std::vector<std::string> rejections = lookup.rejections();
    fall_short(rejections.empty() ? "has nothing for this target from these sources"
                                  : "has only " + join(rejections, "; "));
  } catch (const Error& error) {
    // A bad setting costs no wait, and its repair should count at once.
    const bool is_outage = error.kind() != ErrorKind::invalid;
    if (is_outage) note_outage(cache_, error.what());
    warn_once(
        "remote",
        fmt::format("going on without the remote {}: {}{}", name_, error.what(),
                    is_outage
                        ? "\n  loads leave it alone for a while, or until opreg doctor reaches it"
                        : ""));
    fall_short(fmt::format("cannot be used: {}", error.what()));
  }
  return std::nullopt;
}

void RemoteLookup::fall_short(std::string_view reason) {
  shortfall_ = fmt::format("{} {}", name_, reason);
  trace_.note("remote", "{}", shortfall_);
}

}  // namespace opreg
