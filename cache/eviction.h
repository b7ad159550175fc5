#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cache/store.h"

// Removing what opreg wrote. It takes no lock that a job waits for: a reader has a file whole or
// misses, and a writer whose folder or draft has gone tries again.
namespace opreg {

struct Eviction {
  std::int64_t entries = 0;
  std::int64_t leftovers = 0;  // locks and drafts of killed jobs
  std::int64_t freed = 0;
  std::int64_t left = 0;
  std::string problem;  // the first thing that could not be removed
};

// Removes leftovers, then the least recently used until no more than `limit` bytes are left.
Eviction evict(const Store& store, std::optional<std::int64_t> limit);

// Holds the store near its size limit after `file` was added, in a time that does not grow with it.
void make_room(const Store& store, const std::string& file, std::int64_t size);

}  // namespace opreg
