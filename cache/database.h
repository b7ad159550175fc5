#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "support/fail.h"

namespace opreg {

class DatabaseError : public Error {
 public:
  DatabaseError(int code, const char* message) : Error(ErrorKind::failed, message), code_(code) {}

  bool is_damage() const {
    return code_ == SQLITE_CORRUPT || code_ == SQLITE_NOTADB || code_ == SQLITE_ERROR;
  }

 private:
  int code_;
};

// A SQLite connection, with its statements prepared once.
class Database {
 public:
  using Value = std::variant<std::string_view, std::int64_t>;

  struct Row {
    sqlite3_stmt* statement;

    std::string text(int column) const;
    std::int64_t integer(int column) const { return sqlite3_column_int64(statement, column); }
  };

  explicit Database(const std::string& path);

  void run(const char* sql, std::initializer_list<Value> values = {},
           const std::function<void(Row)>& on_row = {});

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  static void check(int code);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
  std::map<std::string_view, Statement> statements_;
};

}  // namespace opreg
