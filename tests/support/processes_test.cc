#include "support/processes.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "support/files.h"

namespace opreg {
namespace {

constexpr std::int64_t gibibyte = std::int64_t{1} << 30;

class FreeMemory : public testing::Test {
 protected:
  void SetUp() override {
    write("proc/meminfo", "MemTotal: 99999999 kB\nMemFree: 1 kB\nMemAvailable:  8388608 kB\n");
  }
  void TearDown() override { std::filesystem::remove_all(root()); }

  static std::string root() { return testing::TempDir() + "memory-" + std::to_string(::getpid()); }

  static void write(const std::string& name, const std::string& text) {
    make_folder(parent_of(path_in(root(), name)), 0700);
    publish_file(path_in(root(), name), text);
  }
};

TEST_F(FreeMemory, IsTheMachinesWhereNoGroupHasALimit) {
  write("proc/self/cgroup", "0::/job\n");
  write("sys/fs/cgroup/job/memory.max", "max\n");
  EXPECT_EQ(free_memory(root()), 8 * gibibyte);
  EXPECT_EQ(free_memory(root() + "/nowhere"), std::nullopt);
}

TEST_F(FreeMemory, IsThatOfTheTightestGroupAbove) {
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "9000\n");
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  write("sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 3900\n");
  EXPECT_EQ(free_memory(root()), 4000);
}

TEST_F(FreeMemory, FollowsAContainersGroupOfTheFirstVersion) {
  write("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  write("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 2000\n");
  EXPECT_EQ(free_memory(root()), 3000);
}

TEST(DefaultJobs, AreBoundByCoresAndMemoryButNeverNone) {
  EXPECT_EQ(default_jobs(128, 6 * gibibyte + 1), 6);
  EXPECT_EQ(default_jobs(4, 500 * gibibyte), 4);
  EXPECT_EQ(default_jobs(4, -1), 1);
  EXPECT_EQ(default_jobs(4, std::nullopt), 4);
}

}  // namespace
}  // namespace opreg
