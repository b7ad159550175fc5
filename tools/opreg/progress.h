#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>

namespace opreg::cli {

// Says on standard error how far work has come, once that has taken long enough to wonder about.
// It writes whole lines, which suits a terminal and a log alike.
class Progress {
 public:
  void started(const std::string& work);
  void finished(const std::string& work);

 private:
  using Clock = std::chrono::steady_clock;

  void watch(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::map<std::string, Clock::time_point> running_;
  int finished_ = 0;
  std::jthread watcher_;
};

}  // namespace opreg::cli
