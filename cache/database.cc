#include "cache/database.h"

namespace opreg {

std::string Database::Row::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
  return {bytes, bytes + sqlite3_column_bytes(statement, column)};
}

Database::Database(const std::string& path) {
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &connection, SQLITE_OPEN_READWRITE, nullptr);
  connection_.reset(connection);
  check(code);
  sqlite3_busy_timeout(connection, 100);
}

void Database::check(int code) {
  if (code != SQLITE_OK && code != SQLITE_DONE) throw DatabaseError(code, sqlite3_errstr(code));
}

void Database::run(const char* sql, std::initializer_list<Value> values,
                   const std::function<void(Row)>& on_row) {
  if (!statements_.contains(sql)) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr));
    statements_.emplace(sql, Statement(prepared, sqlite3_finalize));
  }
  sqlite3_stmt* statement = statements_.at(sql).get();
  sqlite3_reset(statement);

  int position = 0;
  for (const Value& value : values) {
    const auto* text = std::get_if<std::string_view>(&value);
    ++position;
    check(text != nullptr ? sqlite3_bind_text(statement, position, text->data(),
                                              static_cast<int>(text->size()), nullptr)
                          : sqlite3_bind_int64(statement, position, std::get<std::int64_t>(value)));
  }
  int code = SQLITE_OK;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
    if (on_row) on_row({statement});
  }
  check(code);
}

}  // namespace opreg
