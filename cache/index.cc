#include "cache/index.h"

#include <unistd.h>

#include <set>

#include "cache/database.h"
#include "support/files.h"

namespace opreg {
namespace {

std::string index_path(const Store& store) { return store.path("index.sqlite"); }

Database open_index(const std::string& path) {
  Database index(path);
  // Nothing is lost with the index, so it is not worth a journal or a flush.
  index.run("PRAGMA synchronous = OFF");
  index.run("PRAGMA journal_mode = MEMORY");
  index.run("BEGIN IMMEDIATE");
  index.run(R"(CREATE TABLE IF NOT EXISTS entries (
      path TEXT PRIMARY KEY, op TEXT, variant TEXT, part TEXT, target TEXT, builder TEXT,
      compiler TEXT, size INTEGER, written_ns INTEGER) WITHOUT ROWID)");
  return index;
}

// Runs `work` in a transaction on the store's index, starting that afresh where it is damaged.
void with_index(const Store& store, const std::function<void(Database&)>& work) {
  const std::string path = index_path(store);
  const auto attempt = [&] {
    if (!is_file(path)) publish_file(path, "", store.prepare(parent_of(path)));
    Database index = open_index(path);
    work(index);
    index.run("COMMIT");
  };
  try {
    attempt();
  } catch (const DatabaseError& error) {
    if (!error.is_damage()) throw;
    ::unlink(path.c_str());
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
  std::set<std::string> unseen;
  index.run("SELECT path FROM entries", {}, [&](Database::Row row) { unseen.insert(row.text(0)); });
  for (const std::string& path : files) {
    if (unseen.erase(inside(store, path)) != 0) continue;
    if (const auto label = label_in(path)) insert(index, store, path, *label);
  }
  for (const std::string& path : unseen) index.run("DELETE FROM entries WHERE path = ?", {path});
}

}  // namespace

void add_to_index(const Store& store, const std::string& path, const Label& label) {
  try {
    with_index(store, [&](Database& index) { insert(index, store, path, label); });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next listing catches up
  }
}

std::vector<IndexRow> entries_of(const Store& store, std::string_view op) {
  const std::vector<std::string> files = store.entry_paths();
  if (files.empty()) return {};

  std::vector<IndexRow> rows;
  const auto list = [&](Database& index) {
    catch_up(index, store, files);
    rows.clear();
    index.run(R"(SELECT path, variant, part, target, builder, compiler, size FROM entries
                 WHERE op = ? ORDER BY written_ns DESC, path)",
              {op}, [&](Database::Row row) {
                rows.push_back({store.path(row.text(0)), row.text(1), row.text(2), row.text(3),
                                row.text(4), row.text(5), row.integer(6)});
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

}  // namespace opreg
