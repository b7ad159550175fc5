#include "support/processes.h"

#include <algorithm>
#include <fstream>
#include <limits>

#include "support/files.h"
#include "support/text.h"

namespace opreg {
namespace {

std::string first_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

template <class Test>
bool any_thread(const std::string& process, const Test& test) {
  return std::ranges::any_of(names_in(process + "/task"), [&](const std::string& thread) {
    return test(path_in(process + "/task", thread));
  });
}

template <class Test>
bool any_child(const std::string& thread, const Test& test) {
  const std::string children = first_line(thread + "/children");
  return std::ranges::any_of(split(children, " "),
                             [&](std::string_view child) { return test(path_in("/proc", child)); });
}

bool is_running(const std::string& process) {
  return any_thread(process, [](const std::string& thread) {
    const std::string status = first_line(thread + "/stat");
    return status.find(") R ") != std::string::npos || any_child(thread, is_running);
  });
}

std::optional<std::int64_t> figure_in(const std::string& path, std::string_view name) {
  std::ifstream file(path);
  for (std::string word; file >> word;) {
    if (std::int64_t figure = 0; word == name && file >> figure) return figure;
  }
  return std::nullopt;
}

struct MemoryFiles {
  const char* mount;
  const char* limit;
  const char* used;  // in memory.stat; it leaves out the page cache, which gives way
};
constexpr MemoryFiles version_1{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"};
constexpr MemoryFiles version_2{"sys/fs/cgroup", "memory.max", "anon"};

// Version 1 spells "no limit" as a number beyond this.
constexpr std::int64_t unlimited = std::int64_t{1} << 62;

std::int64_t room_in(const std::string& mount, const MemoryFiles& files, std::string group) {
  std::int64_t room = std::numeric_limits<std::int64_t>::max();
  for (;; group = parent_of(group)) {
    const std::string folder = mount + group;
    std::int64_t limit = 0;
    if (std::ifstream(path_in(folder, files.limit)) >> limit && limit < unlimited) {
      const auto used = figure_in(path_in(folder, "memory.stat"), files.used);
      room = std::min(room, limit - used.value_or(0));
    }
    if (group.size() <= 1) return room;
  }
}

}  // namespace

bool workers_are_running() {
  if (!is_file("/proc/thread-self/children")) return true;
  return any_thread("/proc/self", [](const std::string& thread) {
    return any_child(thread, [](const std::string& child) {
      return first_line(child + "/comm").starts_with("opreg-") && is_running(child);
    });
  });
}

std::optional<std::int64_t> free_memory(const std::string& root) {
  const auto kibibytes = figure_in(path_in(root, "proc/meminfo"), "MemAvailable:");
  if (!kibibytes) return std::nullopt;
  std::int64_t room = *kibibytes * 1024;
  std::ifstream groups(path_in(root, "proc/self/cgroup"));
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::") && line.find(":memory:") == std::string::npos) continue;
    const MemoryFiles& files = line.starts_with("0::") ? version_2 : version_1;
    const std::string group = line.substr(line.find(":/") + 1);
    room = std::min(room, room_in(path_in(root, files.mount), files, group));
  }
  return room;
}

int default_jobs(int cores, std::optional<std::int64_t> memory) {
  if (!memory) return cores;
  return static_cast<int>(std::clamp<std::int64_t>(*memory / memory_per_job, 1, cores));
}

}  // namespace opreg
