#include <opreg/cache.h>
#include <unistd.h>

#include <algorithm>
#include <unordered_map>

#include "cache/eviction.h"
#include "cache/index.h"
#include "cache/inventory.h"
#include "cache/size_limit.h"
#include "support/fail.h"

namespace opreg {
namespace {

// One that is not there yet is empty, but one that cannot be read must not seem so.
Store readable_cache() {
  Store cache = Store::cache();
  if (cache.folder().empty()) {
    fail(ErrorKind::failed, "there is no cache: {}\n  fix     set OPREG_CACHE_DIR",
         cache.problem());
  }
  if (::access(cache.path("").c_str(), R_OK | X_OK) != 0 && errno != ENOENT) {
    fail_with_errno("read the cache", cache.folder());
  }
  return cache;
}

std::vector<Item> entries_in(const Store& cache) {
  std::vector<Item> items = inventory(cache);
  std::erase_if(items, [](const Item& item) { return item.kind != Item::Kind::entry; });
  // The index takes rows quickest in its own order.
  std::ranges::sort(items, {}, &Item::name);
  return items;
}

CacheRemoval shrink_to(std::optional<std::int64_t> limit) {
  const Eviction done = evict(readable_cache(), limit);
  return {done.entries, done.leftovers, done.freed, done.left, done.problem};
}

}  // namespace

std::vector<CacheEntry> list_cache() {
  const Store cache = readable_cache();
  std::vector<std::string> files;
  std::unordered_map<std::string, std::chrono::nanoseconds> uses;
  for (const Item& item : entries_in(cache)) {
    uses.emplace(files.emplace_back(cache.path(item.name)), item.used_ns);
  }
  std::vector<IndexRow> rows = rows_for(cache, files);
  std::vector<std::pair<std::chrono::nanoseconds, IndexRow*>> order;
  order.reserve(rows.size());
  for (IndexRow& row : rows) order.emplace_back(uses[row.path], &row);
  std::ranges::sort(order, std::greater{});

  std::vector<CacheEntry> entries;
  entries.reserve(rows.size());
  for (const auto& [used, row] : order) {
    entries.push_back({std::move(row->path), std::move(row->op), std::move(row->variant),
                       std::move(row->target), std::move(row->builder), std::move(row->compiler),
                       row->size,
                       std::chrono::sys_seconds(std::chrono::floor<std::chrono::seconds>(used))});
  }
  return entries;
}

CacheStats cache_stats() {
  const Store cache = readable_cache();
  CacheStats stats{.folder = cache.folder(), .limit = size_limit()};
  for (const Item& item : inventory(cache)) {
    stats.size += item.size;
    if (item.kind != Item::Kind::entry) continue;
    ++stats.entries;
    stats.entries_size += item.size;
  }
  return stats;
}

CacheVerdict verify_cache() {
  const Store cache = readable_cache();
  CacheVerdict verdict;
  std::vector<std::string> sound;
  for (const Item& item : entries_in(cache)) {
    const std::string path = cache.path(item.name);
    try {
      const auto bytes = read_file(path);
      if (!bytes) continue;
      read_entry_at(path, *bytes);
      sound.push_back(path);
    } catch (const FileError& error) {
      verdict.faults.push_back({path, error.what()});
    } catch (const Error& error) {
      verdict.faults.push_back({path, error.what(), ::unlink(path.c_str()) == 0});
    }
  }
  rebuild_index(cache, sound);
  verdict.sound = std::ssize(sound);
  return verdict;
}

CacheRemoval collect_cache(std::string_view max_size) {
  return shrink_to(max_size.empty() ? size_limit() : parse_size_limit(max_size, "the size limit"));
}

CacheRemoval clear_cache() { return shrink_to(0); }

}  // namespace opreg
