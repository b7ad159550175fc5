#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <vector>

#include "cache/store.h"

// What opreg wrote in a store, told from all else by its place and the exact form of its name.
namespace opreg {

struct Item {
  enum class Kind : std::uint8_t {
    entry,
    note,
    library,  // in loaded/
    source,
    headers,  // a whole folder
    index,
    lock,
    draft,
    old_headers,   // a folder whose removal was cut short
    empty_folder,  // of a key or a source
  };

  Kind kind;
  std::string name;  // for Store::path
  std::int64_t size = 0;
  std::int64_t used_ns = 0;
};

// Names are digests, so their first byte cuts a store into even shards.
using Shards = std::bitset<256>;

std::vector<Item> inventory(const Store& store, const Shards& shards = ~Shards());

// Records a use in the file's own time, once an hour at most, and only where that is allowed.
void mark_used(const std::string& path);

}  // namespace opreg
