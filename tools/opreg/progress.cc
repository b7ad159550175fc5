#include "tools/opreg/progress.h"

#include <fmt/format.h>

namespace opreg::cli {

using namespace std::chrono_literals;

void Progress::started(const std::string& work) {
  const std::scoped_lock lock(mutex_);
  running_.emplace(work, Clock::now());
  if (!watcher_.joinable()) {
    watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  }
}

void Progress::finished(const std::string& work) {
  const std::scoped_lock lock(mutex_);
  running_.erase(work);
  ++finished_;
}

void Progress::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  for (int seconds = 1; !wake_.wait_for(lock, stop, 1s, [&] { return stop.stop_requested(); });
       ++seconds) {
    // Each second at first, then each tenth.
    if (seconds > 3 && seconds % 10 != 0) continue;
    std::string line = fmt::format("opreg: {} done", finished_);
    for (const auto& [work, since] : running_) {
      const std::chrono::duration<double> taken = Clock::now() - since;
      line += fmt::format("; compiling {} ({:.0f} s)", work, taken.count());
    }
    fmt::print(stderr, "{}\n", line);
  }
}

}  // namespace opreg::cli
