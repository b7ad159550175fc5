#include "support/messages.h"

#include <unistd.h>

#include <mutex>
#include <set>

#include "support/per_process.h"

namespace opreg {
namespace {

struct Warnings {
  std::mutex mutex;
  std::set<std::string> topics;
};

}  // namespace

void say(std::string_view message) {
  const std::string line = std::string("opreg: ").append(message).append("\n");
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

void warn_once(const std::string& topic, std::string_view message) {
  auto& warnings = per_process<Warnings>();
  const std::scoped_lock lock(warnings.mutex);
  if (warnings.topics.insert(topic).second) say(std::string("warning: ").append(message));
}

}  // namespace opreg
