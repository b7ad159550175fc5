#include "cache/index.h"

#include <unordered_set>

#include "cache/database.h"
#include "cache/folder.h"
#include "support/files.h"

namespace opreg {
namespace {

constexpr std::int64_t this_format = 1;
constexpr const char* index_name = "index.sqlite";

std::string index_path(const Store& store) { return store.path(index_name); }

Folder folder_of_index(const Store& store) { return Folder(store.folder()).below("v1"); }

std::int64_t format_of(Database& index) {
  std::int64_t format = 0;
  index.run("PRAGMA user_version", {}, [&](Database::Row row) { format = row.integer(0); });
  return format;
}

Database open_index(const std::string& path) {
  Database index(path);
  // Nothing is lost with the index, so it is not worth a journal or a flush.
  index.run("PRAGMA synchronous = OFF");
  index.run("PRAGMA journal_mode = MEMORY");
  index.run("BEGIN IMMEDIATE");
  const std::int64_t format = format_of(index);
  if (format > this_format) fail(ErrorKind::failed, "{} is of a later format", path);
  if (format != this_format) index.run("PRAGMA user_version = 1");
  index.run(R"(CREATE TABLE IF NOT EXISTS entries (
      path TEXT PRIMARY KEY, op TEXT, variant TEXT, part TEXT, target TEXT, builder TEXT,
      compiler TEXT, size INTEGER, written_ns INTEGER) WITHOUT ROWID)");
  return index;
}

// Runs `work` in a transaction on the store's index, starting that afresh where it is damaged.
void with_index(const Store& store, const std::function<void(Database&)>& work) {
  const std::string path = index_path(store);
  const auto attempt = [&] {
    if (const auto status = folder_of_index(store).status(index_name); !status) {
      publish_file(path, "", store.prepare(parent_of(path)), Existing::keep);
    } else if (!S_ISREG(status->st_mode)) {
      fail(ErrorKind::failed, "{} is not a plain file", path);
    }
    Database index = open_index(path);
    work(index);
    index.run("COMMIT");
  };
  try {
    attempt();
  } catch (const DatabaseError& error) {
    if (!error.is_damage()) throw;
    folder_of_index(store).remove_file(index_name);
    attempt();
  }
}

// Paths are kept relative, because nodes may mount one cache at different places.
std::string inside(const Store& store, const std::string& path) {
  return path.substr(store.path("").size());
}

void insert(Database& index, const Store& store, const std::string& path, const Label& label) {
  const Stamp stamp = stamp_of(path).value_or(Stamp{});
  index.run("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            {inside(store, path), label.op, label.variant, label.part, label.target, label.builder,
             label.compiler, stamp.size, stamp.modified_ns});
}

void catch_up(Database& index, const Store& store, const std::vector<std::string>& files) {
  std::unordered_set<std::string> unseen;
  index.run("SELECT path FROM entries", {}, [&](Database::Row row) { unseen.insert(row.text(0)); });
  for (const std::string& path : files) {
    if (unseen.erase(inside(store, path)) != 0) continue;
    if (const auto label = label_in(path)) insert(index, store, path, *label);
  }
  for (const std::string& path : unseen) index.run("DELETE FROM entries WHERE path = ?", {path});
}

// The rows that `query` picks, once the index is level with `files`. Where the store's index
// cannot be used, one in memory stands in.
std::vector<IndexRow> select(const Store& store, const std::vector<std::string>& files,
                             const char* query, std::initializer_list<Database::Value> values) {
  std::vector<IndexRow> rows;
  if (files.empty()) return rows;
  const auto list = [&](Database& index) {
    catch_up(index, store, files);
    rows.clear();
    index.run(query, values, [&](Database::Row row) {
      rows.push_back({store.path(row.text(0)), row.text(1), row.text(2), row.text(3), row.text(4),
                      row.text(5), row.text(6), row.integer(7)});
    });
  };
  try {
    with_index(store, list);
  } catch (const Error&) {
    Database in_memory = open_index(":memory:");
    list(in_memory);
  }
  return rows;
}

}  // namespace

void add_to_index(const Store& store, const std::string& path, const Label& label) {
  try {
    with_index(store, [&](Database& index) { insert(index, store, path, label); });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next listing catches up
  }
}

void remove_from_index(const Store& store, std::span<const std::string> paths) {
  if (paths.empty() || !is_file(index_path(store))) return;
  try {
    with_index(store, [&](Database& index) {
      for (const std::string& path : paths) {
        index.run("DELETE FROM entries WHERE path = ?", {inside(store, path)});
      }
    });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next listing catches up
  }
}

bool index_is_of_later_format(const Store& store) {
  std::int64_t format = 0;
  try {
    Database index(index_path(store));
    format = format_of(index);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is missing or damaged
  }
  return format > this_format;
}

void rebuild_index(const Store& store, const std::vector<std::string>& files) {
  if (!index_is_of_later_format(store)) folder_of_index(store).remove_file(index_name);
  rows_for(store, files);
}

std::vector<IndexRow> rows_for(const Store& store, const std::vector<std::string>& files) {
  return select(store, files, "SELECT * FROM entries", {});
}

std::vector<IndexRow> entries_of(const Store& store, std::string_view op) {
  return select(store, store.entry_paths(),
                "SELECT * FROM entries WHERE op = ? ORDER BY written_ns DESC, path", {op});
}

}  // namespace opreg
