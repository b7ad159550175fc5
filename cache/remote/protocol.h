#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cache/remote/connection.h"
#include "support/codec.h"

// What libopreg asks of opreg-remote, which alone links libcurl and libsodium. The worker reads
// addresses, passwords and keys from its environment, so none of them is in a request or a reply.
namespace opreg {

struct RemoteRequest {
  enum class Action : std::uint8_t { get, get_signed, put, put_signed, make_key, public_key };

  Action action = Action::get;
  std::vector<std::string> names;  // of objects; for `make_key`, the file
  std::string bytes;
  std::int64_t wait_ms = 0;
};

struct RemoteReply {
  std::vector<RemoteObject> objects;
  std::string public_key;
};

OPREG_RECORD(RemoteRequest, action, names, bytes, wait_ms)
OPREG_RECORD(RemoteObject, exists, refusal, bytes)
OPREG_RECORD(RemoteReply, objects, public_key)

}  // namespace opreg
