#include <csignal>
#include <optional>

#include "cache/remote/bounds.h"
#include "cache/remote/http.h"
#include "cache/remote/protocol.h"
#include "cache/remote/signing.h"
#include "support/worker.h"

namespace opreg {
namespace {

using Action = RemoteRequest::Action;

class Session {
 public:
  RemoteReply answer(const RemoteRequest& request) {
    const std::chrono::milliseconds wait(request.wait_ms);
    switch (request.action) {
      case Action::get: return {get(request.names, wait)};
      case Action::get_signed: return {get_signed(request.names, wait)};
      case Action::put: http().put(request.names.at(0), request.bytes, wait); return {};
      case Action::put_signed:
        http().put(request.names.at(0),
                   SigningKey::from_environment().seal(request.names.at(0), request.bytes), wait);
        return {};
      case Action::make_key:
        return {.public_key = to_string(SigningKey::create(request.names.at(0)).public_key())};
      case Action::public_key:
        return {.public_key = to_string(SigningKey::from_environment().public_key())};
    }
    fail(ErrorKind::failed, "opreg-remote is from another release");
  }

 private:
  Http& http() { return http_ ? *http_ : http_.emplace(Endpoint::from_environment()); }

  std::vector<RemoteObject> get(std::span<const std::string> names,
                                std::chrono::milliseconds wait) {
    std::vector<RemoteObject> objects;
    for (Download& download : http().get(names, max_remote_list, wait)) {
      objects.push_back({.exists = download.exists, .bytes = std::move(download.bytes)});
    }
    return objects;
  }

  std::vector<RemoteObject> get_signed(std::span<const std::string> names,
                                       std::chrono::milliseconds wait) {
    Http& server = http();
    const std::vector<PublicKey> trusted = trusted_keys();
    std::vector<RemoteObject> objects;
    for (const Download& download : server.get(names, max_remote_entry + envelope_overhead, wait)) {
      const std::string& name = names[objects.size()];
      RemoteObject& object = objects.emplace_back(RemoteObject{.exists = download.exists});
      try {
        if (download.is_too_large) {
          fail(ErrorKind::failed, "it is larger than {} MiB", max_remote_entry >> 20);
        }
        if (download.exists) object.bytes = unseal(name, download.bytes, trusted);
      } catch (const Error& error) {
        object.refusal = error.what();
      }
    }
    return objects;
  }

  std::optional<Http> http_;
};

}  // namespace
}  // namespace opreg

int main() {
  using namespace opreg;
  std::signal(SIGPIPE, SIG_IGN);
  if (sodium_init() < 0 || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) return 1;
  Session session;
  serve([&](std::string_view request) {
    return encode(session.answer(decode<RemoteRequest>(request)));
  });
}
