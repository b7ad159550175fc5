#include "registry/resolve/toolkit_finder.h"

#include <opreg/machine.h>
#include <unistd.h>

#include <algorithm>

#include "builders/nvrtc/search.h"
#include "registry/home.h"
#include "support/text.h"

namespace opreg {
namespace {

std::string search_note() {
  const bool is_named = !environment("OPREG_NVRTC").empty();
  return "search " + (is_named ? toolkit_places(home()).front() : search_settings(home()));
}

std::string take_first(std::vector<std::string>& queue) {
  std::string first = std::move(queue.front());
  queue.erase(queue.begin());
  return first;
}

// Whether the first list tells all that the second does.
bool covers(const ToolkitList& whole, const ToolkitList& part) {
  if (part.complete) return whole.complete && whole.toolkits == part.toolkits;
  return std::ranges::mismatch(part.toolkits, whole.toolkits).in1 == part.toolkits.end();
}

}  // namespace

std::optional<ToolkitList> ToolkitFinder::read_note(const std::string& name) const {
  const auto note = cache_.read_note(name);
  if (!note) return std::nullopt;
  try {
    ToolkitList list = read_toolkits(*note);
    if (std::ranges::all_of(list.toolkits, &Toolkit::is_current)) return list;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): another release of opreg wrote it
  }
  return std::nullopt;
}

std::optional<ToolkitList> ToolkitFinder::remembered() const { return read_note(search_note()); }

Command ToolkitFinder::worker_for(const std::string& library) const {
  // NVRTC unpacks its headers under its user's umask, so those who share a cache each have a copy.
  const std::string headers = cache_.path("headers/" + std::to_string(::geteuid()));
  return nvrtc_worker(home(), library, cache_.folder().empty() ? "" : headers);
}

Builder ToolkitFinder::builder_for(const Toolkit& toolkit, bool with_linker) const {
  return {"nvrtc", toolkit.identity + (with_linker ? " and " + toolkit.linker_identity : ""),
          worker_for(toolkit.library)};
}

Toolkit ToolkitFinder::describe(const std::string& library) {
  const std::string note = "toolkit " + library;
  std::optional<ToolkitList> known;
  const auto is_known = [&] {
    known = read_note(note);
    return known.has_value();
  };
  const BuildLock lock = is_known() ? BuildLock() : cache_.lock(note, is_known);
  if (known || is_known()) return known->toolkits.front();
  try {
    const std::string reply = workers_.ask(worker_for(library), "");
    Toolkit toolkit = read_toolkits(reply).toolkits.front();
    // A problem may lie in the environment, which is not watched.
    if (toolkit.problem.empty()) cache_.write_note(note, reply);
    return toolkit;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::invalid) throw;
    return {.library = library, .problem = error.what()};
  }
}

bool ToolkitFinder::find_another() {
  if (!places_left_) places_left_ = toolkit_places(home());
  while (!libraries_left_.empty() || !places_left_->empty()) {
    if (libraries_left_.empty()) {
      libraries_left_ = nvrtc_libraries_in(take_first(*places_left_));
    } else if (const std::string library = take_first(libraries_left_);
               seen_.insert(real_path(library)).second) {
      found_.toolkits.push_back(describe(library));
      return true;
    }
  }
  found_.complete = true;
  return false;
}

ToolkitList ToolkitFinder::search(const std::function<bool(const Toolkit&)>& suffices) {
  const std::scoped_lock lock(mutex_);
  if (found_.complete || std::ranges::any_of(found_.toolkits, suffices)) return found_;
  while (find_another() && !suffices(found_.toolkits.back())) {
  }
  if (const auto known = remembered(); !known || !covers(*known, found_)) {
    cache_.write_note(search_note(), write_toolkits(found_));
  }
  return found_;
}

ToolkitList ToolkitFinder::search_all() {
  return search([](const Toolkit&) { return false; });
}

std::vector<ToolkitInfo> find_toolkits() {
  const Store cache = Store::cache();
  WorkerPool workers;
  std::vector<ToolkitInfo> infos;
  for (const Toolkit& toolkit : ToolkitFinder(cache, workers).search_all().toolkits) {
    ToolkitInfo info{.library = toolkit.library,
                     .version = {toolkit.major, toolkit.minor},
                     .identity = toolkit.identity,
                     .include_dirs = toolkit.include_dirs,
                     .linker = toolkit.linker,
                     .problem = toolkit.problem};
    for (const int sm : toolkit.archs) info.archs.push_back({.capability = {sm / 10, sm % 10}});
    infos.push_back(std::move(info));
  }
  return infos;
}

}  // namespace opreg
