#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <string_view>

#include "support/fail.h"
#include "support/files.h"
#include "support/inputs.h"

// Records as MessagePack, for workers and for files. Unlike JSON text it carries any bytes, such as
// an image or a path that is not UTF-8.

// Lists the fields of a record.
#define OPREG_RECORD NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& to, const std::optional<T>& from) {
    if (from) to = *from;
  }
  static void from_json(const json& from, std::optional<T>& to) {
    to = from.is_null() ? std::nullopt : std::optional(from.get<T>());
  }
};

namespace opreg {

OPREG_RECORD(Digest, high, low)
OPREG_RECORD(Stamp, size, modified_ns)
OPREG_RECORD(Input, root, path, digest)

// Compiled once, in codec.cc.
std::string pack(const nlohmann::json& value);
nlohmann::json unpack(std::string_view bytes);

template <class Record>
std::string encode(const Record& record) {
  return pack(record);
}

template <class Record>
Record decode(std::string_view bytes) {
  try {
    return unpack(bytes).get<Record>();
  } catch (const nlohmann::json::exception& error) {
    fail(ErrorKind::failed, "unreadable record: {}", error.what());
  }
}

}  // namespace opreg
