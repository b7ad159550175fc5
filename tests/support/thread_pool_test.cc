#include "support/thread_pool.h"

#include <gtest/gtest.h>
#include <opreg/error.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <latch>
#include <limits>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "support/files.h"

namespace opreg {
namespace {

using Body = std::function<void(std::int64_t, std::int64_t)>;

void run(std::int64_t count, std::int64_t grain, Body body) {
  const auto call = [](void* state, std::int64_t begin, std::int64_t end) {
    (*static_cast<Body*>(state))(begin, end);
  };
  parallel_for(count, grain, call, &body);
}

bool covers_once(std::int64_t count, std::int64_t grain) {
  std::mutex mutex;
  std::vector<std::pair<std::int64_t, std::int64_t>> ranges;
  run(count, grain, [&](auto begin, auto end) {
    const std::scoped_lock lock(mutex);
    ranges.emplace_back(begin, end);
  });
  std::ranges::sort(ranges);
  std::int64_t reached = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin != reached || begin % grain != 0 || end <= begin) return false;
    reached = end;
  }
  return reached == count;
}

// Calls `each` on that many threads at once, or never returns.
void on_threads(int threads, const std::function<void()>& each) {
  std::latch together(threads);
  run(threads, 1, [&](auto, auto) {
    together.arrive_and_wait();
    each();
  });
}

// By number, because a thread that was just joined may still be listed.
int threads_started_by(std::int64_t count) {
  const auto before = names_in("/proc/self/task");
  run(count, 1, [](auto, auto) {});
  auto started = names_in("/proc/self/task");
  std::erase_if(started, [&](const auto& id) { return std::ranges::binary_search(before, id); });
  return static_cast<int>(started.size());
}

// A process has one pool, so each test gets a process, with these variables.
void expect_in_child(const char* ours, const char* omp, const std::function<bool()>& check) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    ::setenv("OPREG_NUM_THREADS", ours, 1);
    ::setenv("OMP_NUM_THREADS", omp, 1);
    std::thread([] {}).join();  // a sanitizer starts its own thread with the first
    ::_exit(check() && !testing::Test::HasFailure() ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0) << "with the counts \"" << ours << "\" and \"" << omp << '"';
}

TEST(ThreadPool, CoversEachIndexOnceInWholeGrains) {
  expect_in_child("4", "", [] {
    std::mt19937 random(1);
    for (int round = 0; round < 2000; ++round) {
      const auto below = [&](int limit) { return static_cast<std::int64_t>(random() % limit); };
      if (!covers_once(below(3000), 1 + below(100))) return false;
    }
    constexpr auto most = std::numeric_limits<std::int64_t>::max();
    return covers_once(0, 1) && covers_once(most, 1000) && covers_once(most, most - 1);
  });
}

TEST(ThreadPool, StartsNoMoreThreadsThanThereAreGrains) {
  expect_in_child("8", "", [] { return threads_started_by(1) == 0 && threads_started_by(3) == 2; });
}

TEST(ThreadPool, TakesItsOwnCountThenOpenMpsThenTheCores) {
  expect_in_child("3", "5", [] { return threads_started_by(9999) == 2; });
  expect_in_child("", "5,2", [] { return threads_started_by(9999) == 4; });
  expect_in_child("", "1", [] { return threads_started_by(9999) == 0; });
  expect_in_child("", "many", [] { return threads_started_by(9999) == usable_cores() - 1; });
}

TEST(ThreadPool, RefusesABadCountByName) {
  for (const char* bad : {"0", "-2", "4x", "99999999999"}) {
    expect_in_child(bad, "", [] {
      try {
        covers_once(10, 1);
      } catch (const Error& error) {
        return std::string_view(error.what()).starts_with("OPREG_NUM_THREADS must be");
      }
      return false;
    });
  }
}

TEST(ThreadPool, CountsOnlyTheCoresItMayRunOn) {
  expect_in_child("", "", [] {
    cpu_set_t one{};
    CPU_SET(::sched_getcpu(), &one);
    return ::sched_setaffinity(0, sizeof one, &one) == 0 && usable_cores() == 1;
  });
}

TEST(ThreadPool, WakesThreadsThatFellAsleep) {
  expect_in_child("3", "", [] {
    std::atomic<int> calls = 0;
    for (int round = 0; round < 200; ++round) {
      on_threads(3, [&] { ++calls; });
      std::this_thread::sleep_for(std::chrono::microseconds(round));
    }
    return calls == 600;
  });
}

TEST(ThreadPool, ServesNestedLoopsAndSeveralCallers) {
  expect_in_child("3", "", [] {
    std::atomic<int> good = 0;
    const auto caller = [&] {
      for (int round = 0; round < 100; ++round) {
        run(8, 1, [&](auto begin, auto end) {
          for (; begin < end; ++begin) good += covers_once(50, 3) ? 1 : 0;
        });
      }
    };
    std::vector<std::jthread> callers(4);
    for (auto& thread : callers) thread = std::jthread(caller);
    callers.clear();
    return good == 4 * 100 * 8;
  });
}

TEST(ThreadPool, AForkedChildGetsThreadsOfItsOwn) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer allows no thread after a fork among threads";
#endif
  expect_in_child("3", "", [] {
    on_threads(3, [] {});
    expect_in_child("2", "", [] {
      std::atomic<int> calls = 0;
      on_threads(2, [&] { ++calls; });
      return calls == 2;
    });
    return covers_once(100, 1);
  });
}

TEST(ThreadPool, ItsThreadsBlockSignalsAndRoundAsTheCallerDoes) {
  expect_in_child("3", "", [] {
    on_threads(3, [] {});
    std::fesetround(FE_UPWARD);
    std::atomic<int> blocked = 0;
    std::atomic<int> rounded_up = 0;
    on_threads(3, [&] {
      sigset_t mask;
      ::pthread_sigmask(SIG_BLOCK, nullptr, &mask);
      blocked += sigismember(&mask, SIGINT);
      const volatile float tiny = 1e-20F;
      rounded_up += 1 + tiny > 1 ? 1 : 0;
    });
    return blocked == 2 && rounded_up == 3;
  });
}

}  // namespace
}  // namespace opreg
