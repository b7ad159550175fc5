// The fit rules against NVIDIA's own tools: ptxas says which PTX it will compile for a device, and
// nvlink which cubins it will link for one.
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "registry/image/fit.h"
#include "tests/image/helpers.h"

namespace opreg {
namespace {

std::string find_tool(const std::string& name) {
  const std::string folders =
      fmt::format("{}:{}/bin:/usr/local/cuda/bin", environment("PATH"), environment("CUDA_HOME"));
  for (const std::string_view folder : split(folders, ":")) {
    if (is_file(path_in(folder, name))) return path_in(folder, name);
  }
  return {};
}

class Toolkit : public testing::Test {
 protected:
  void SetUp() override {
    if (ptxas_.empty() || nvlink_.empty()) {
      GTEST_SKIP() << "ptxas and nvlink are not on PATH, in CUDA_HOME or in /usr/local/cuda";
    }
    make_folder(folder_, 0700);
    ASSERT_TRUE(run({ptxas_, "--help"}));
    const std::string help = printed();
    for (const std::string_view quoted : split(help, "'")) {
      if (!quoted.starts_with("sm_") || quoted.size() > 7 || quoted == "sm_") continue;
      targets_.insert(arch(quoted));
    }
    ASSERT_GE(targets_.size(), 10);

    // It names the newest PTX version that it knows when given a newer one.
    publish_file(file("k.ptx"), ".version 99.9\n.target sm_80\n");
    ASSERT_FALSE(run({ptxas_, file("k.ptx")}));
    isa_ = split(printed(), "'").at(1);
  }

  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string file(std::string_view name) const { return path_in(folder_, name); }
  std::string printed() const { return read_file(file("log")).value_or(""); }

  bool run(std::vector<std::string> command) const {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (std::string& word : command) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, file("log").c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t pid = 0;
    int status = -1;
    if (::posix_spawn(&pid, arguments[0], &actions, nullptr, arguments.data(), environ) == 0) {
      ::waitpid(pid, &status, 0);
    }
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
  }

  void write_ptx(const Arch& target) const {
    publish_file(file("k.ptx"), fmt::format(".version {}\n.target {}\n.address_size 64\n"
                                            ".visible .entry k(.param .u32 n) {{ ret; }}\n",
                                            isa_, to_string(target)));
  }

  // The most specific target of each device accepts all that the device can run.
  std::vector<Arch> devices() const {
    std::vector<Arch> devices;
    for (const Arch& target : targets_) {
      if (!devices.empty() && devices.back().capability == target.capability) devices.pop_back();
      devices.push_back(target);
    }
    return devices;
  }

  const std::string ptxas_ = find_tool("ptxas");
  const std::string nvlink_ = find_tool("nvlink");
  const std::string folder_ = fmt::format("{}opreg-fit-{}", testing::TempDir(), ::getpid());
  std::set<Arch> targets_;
  std::string isa_;
};

TEST_F(Toolkit, PtxFitsTheDevicesThatPtxasCompilesItFor) {
  std::set<Arch> targets = targets_;
  if (targets.contains(arch("sm_110"))) targets.insert({arch("sm_101a"), arch("sm_101f")});
  for (const Arch& target : targets) {
    write_ptx(target);
    const ImageFacts facts = read_gpu_image(sample(file("k.ptx")));
    for (const Arch& device : devices()) {
      const bool compiles =
          run({ptxas_, "-arch", to_string(device), file("k.ptx"), "-o", file("k.cubin")});
      EXPECT_EQ(!misfit(facts, {device.capability}), compiles)
          << to_string(facts.arch) << " on " << to_string(device) << ": " << printed();
    }
  }
}

TEST_F(Toolkit, ACubinFitsTheDevicesThatNvlinkLinksItFor) {
  for (const Arch& target : targets_) {
    write_ptx(target);
    ASSERT_TRUE(
        run({ptxas_, "-c", "-arch", to_string(target), file("k.ptx"), "-o", file("k.cubin")}))
        << printed();
    ImageFacts facts = read_gpu_image(sample(file("k.cubin")));
    EXPECT_EQ(facts.arch, target);
    EXPECT_TRUE(std::exchange(facts.relocatable, false));
    for (const Arch& device : devices()) {
      // It may leave out an object that does not suit, with only a warning.
      const bool links =
          run({nvlink_, "-arch", to_string(device), file("k.cubin"), "-o", file("linked.cubin")}) &&
          !read_gpu_image(sample(file("linked.cubin"))).kernels.empty();
      EXPECT_EQ(!misfit(facts, {device.capability}), links)
          << to_string(target) << " on " << to_string(device) << ": " << printed();
    }
  }
}

}  // namespace
}  // namespace opreg
