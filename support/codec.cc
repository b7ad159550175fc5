#include "support/codec.h"

namespace opreg {

std::string pack(const nlohmann::json& value) {
  std::string bytes;
  nlohmann::json::to_msgpack(value, bytes);
  return bytes;
}

nlohmann::json unpack(std::string_view bytes) { return nlohmann::json::from_msgpack(bytes); }

}  // namespace opreg
