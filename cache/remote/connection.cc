#include "cache/remote/connection.h"

#include <algorithm>

#include "cache/remote/bounds.h"
#include "cache/remote/protocol.h"
#include "support/settings.h"
#include "support/text.h"

namespace opreg {

using Action = RemoteRequest::Action;

std::string remote_name() {
  const std::string url(trim(environment("OPREG_REMOTE")));
  if (url.empty()) return "";
  const std::size_t scheme_end = url.find("://");
  const std::size_t query = url.find_first_of("?#");
  const std::size_t at = url.rfind('@');
  // Where the parts cannot be told apart, any of them may be secret.
  if (scheme_end > std::string_view("https").size() || (at != std::string::npos && at > query) ||
      !is_one_line(url)) {
    return "OPREG_REMOTE";
  }
  const std::size_t host = at == std::string::npos ? scheme_end + 3 : at + 1;
  return url.substr(0, scheme_end + 3) + url.substr(host, query - host);
}

Connection::Connection(const std::string& home, std::chrono::seconds patience)
    : allowance_(seconds_setting("OPREG_REMOTE_TIMEOUT", patience)),
      worker_({path_in(home, "opreg-remote")}) {}

RemoteReply Connection::ask(RemoteRequest request) {
  using namespace std::chrono;
  request.wait_ms = allowance_.count();
  // The worker keeps to the allowance itself. This is for one that is stuck, as in a name look-up.
  const std::int64_t most_bytes = request.action == Action::get_signed
                                      ? max_remote_entry * std::ssize(request.names)
                                      : std::ssize(request.bytes);
  const seconds limit = ceil<seconds>(std::max(allowance_, 0ms) + time_bought_by(most_bytes)) + 1s;

  const auto start = steady_clock::now();
  const std::string reply = worker_.ask(encode(request), limit);
  allowance_ += time_bought_by(std::ssize(request.bytes) + std::ssize(reply)) -
                duration_cast<milliseconds>(steady_clock::now() - start);
  return decode<RemoteReply>(reply);
}

RemoteReply Connection::ask_offline(const RemoteRequest& request) {
  return decode<RemoteReply>(worker_.ask(encode(request), std::chrono::minutes(1)));
}

std::vector<RemoteObject> Connection::get(std::vector<std::string> names) {
  return ask({Action::get, std::move(names)}).objects;
}

std::vector<RemoteObject> Connection::get_signed(std::vector<std::string> names) {
  return ask({Action::get_signed, std::move(names)}).objects;
}

void Connection::put(const std::string& name, std::string bytes) {
  ask({Action::put, {name}, std::move(bytes)});
}

void Connection::put_signed(const std::string& name, std::string bytes) {
  if (std::ssize(bytes) > max_remote_entry) {
    fail(ErrorKind::failed, "an entry of {} MiB is over the limit of {} MiB", bytes.size() >> 20,
         max_remote_entry >> 20);
  }
  ask({Action::put_signed, {name}, std::move(bytes)});
}

void Connection::check_settings() { ask_offline({Action::get_signed}); }

std::string Connection::make_key(const std::string& path) {
  return ask_offline({Action::make_key, {path}}).public_key;
}

std::string Connection::public_key() { return ask_offline({Action::public_key}).public_key; }

}  // namespace opreg
