#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "support/worker.h"

namespace opreg {

struct RemoteRequest;
struct RemoteReply;

struct RemoteObject {
  bool exists = false;
  std::string refusal;  // why its bytes are withheld
  std::string bytes;
};

inline constexpr std::chrono::seconds patience_of_loads{3};

// OPREG_REMOTE with no user, password or query, fit to be shown. Empty where there is no remote.
std::string remote_name();

// One errand at the remote, through a worker. All of its calls share one allowance of waiting:
// OPREG_REMOTE_TIMEOUT, else `patience`. They throw `invalid` for a bad setting, and `failed` for a
// remote that is slow, dead or wrong.
class Connection {
 public:
  Connection(const std::string& home, std::chrono::seconds patience);

  // For small objects: one that is too large comes empty.
  std::vector<RemoteObject> get(std::vector<std::string> names);
  // Gives only what a trusted key signed for that name.
  std::vector<RemoteObject> get_signed(std::vector<std::string> names);
  void put(const std::string& name, std::string bytes);
  void put_signed(const std::string& name, std::string bytes);

  // These touch no network and use none of the allowance, so the first call should be one of them:
  // a worker that starts slowly is not a slow remote. The last two give the public key.
  void check_settings();
  std::string make_key(const std::string& path);
  std::string public_key();

 private:
  RemoteReply ask(RemoteRequest request);
  RemoteReply ask_offline(const RemoteRequest& request);

  std::chrono::milliseconds allowance_;
  Worker worker_;
};

}  // namespace opreg
