#pragma once

#include <opreg/error.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Looking after the cache. All of it is safe beside running jobs, and removes only what opreg
// wrote. Sizes are in bytes. Each throws where neither OPREG_CACHE_DIR nor HOME gives a cache.
namespace opreg {

struct CacheEntry {
  std::string path;
  std::string op;
  std::string variant;
  std::string target;
  std::string builder;
  std::string compiler;
  std::int64_t size = 0;
  std::chrono::sys_seconds used;  // right to within an hour
};

// The most recently used first.
OPREG_API std::vector<CacheEntry> list_cache();

struct CacheStats {
  std::string folder;
  std::int64_t entries = 0;
  std::int64_t entries_size = 0;
  std::int64_t size = 0;  // with notes, headers, the index and the rest
  std::optional<std::int64_t> limit;
};

OPREG_API CacheStats cache_stats();

struct CacheFault {
  std::string path;
  std::string reason;
  bool removed = false;  // one that could not be read may be sound, and stays
};

struct CacheVerdict {
  std::int64_t sound = 0;
  std::vector<CacheFault> faults;
};

// Reads every entry, removes the damaged ones and rebuilds the index.
OPREG_API CacheVerdict verify_cache();

struct CacheRemoval {
  std::int64_t entries = 0;
  std::int64_t leftovers = 0;  // locks and drafts of killed jobs
  std::int64_t freed = 0;
  std::int64_t left = 0;
  std::string problem;  // the first thing that could not be removed
};

// Removes leftovers, then the least recently used until the cache fits `max_size`. That is written
// as OPREG_CACHE_SIZE is, and stands in for it.
OPREG_API CacheRemoval collect_cache(std::string_view max_size = "");

// Leaves only what a running build needs.
OPREG_API CacheRemoval clear_cache();

}  // namespace opreg
