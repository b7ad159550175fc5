#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "builders/nvrtc/toolkit.h"
#include "builders/worker_pool.h"
#include "cache/store.h"

namespace opreg {

// Searching costs milliseconds and describing a toolkit costs a process, so both are noted in the
// cache, and checked by stat.
class ToolkitFinder {
 public:
  ToolkitFinder(const Store& cache, WorkerPool& workers) : cache_(cache), workers_(workers) {}

  // What the last search in this environment found, if none of it has changed.
  std::optional<ToolkitList> remembered() const;

  // Looks at toolkits in order, and stops after one that `suffices`.
  ToolkitList search(const std::function<bool(const Toolkit&)>& suffices);
  ToolkitList search_all();

  Builder builder_for(const Toolkit& toolkit, bool with_linker) const;

 private:
  bool find_another();
  Toolkit describe(const std::string& library);
  std::optional<ToolkitList> read_note(const std::string& name) const;
  Command worker_for(const std::string& library) const;

  const Store& cache_;
  WorkerPool& workers_;

  std::mutex mutex_;
  ToolkitList found_;
  std::optional<std::vector<std::string>> places_left_;
  std::vector<std::string> libraries_left_;
  std::set<std::string> seen_;
};

}  // namespace opreg
