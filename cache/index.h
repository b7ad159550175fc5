#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cache/store.h"

// A SQLite table of a store's entries, which spares a listing from opening each. The files are the
// truth: a hit never needs the index, and one that is missing, behind or damaged is mended.
namespace opreg {

struct IndexRow {
  std::string path;
  std::string op;
  std::string variant;
  std::string part;
  std::string target;
  std::string builder;
  std::string compiler;
  std::int64_t size = 0;
};

// Gives up quickly and silently where the index is busy or cannot be written.
void add_to_index(const Store& store, const std::string& path, const Label& label);
void remove_from_index(const Store& store, std::span<const std::string> paths);

// Such an index is left as it is.
bool index_is_of_later_format(const Store& store);

// `files` are all the store's entries. One that is not sound gets no row.
void rebuild_index(const Store& store, const std::vector<std::string>& files);
std::vector<IndexRow> rows_for(const Store& store, const std::vector<std::string>& files);

// The newest first.
std::vector<IndexRow> entries_of(const Store& store, std::string_view op);

}  // namespace opreg
