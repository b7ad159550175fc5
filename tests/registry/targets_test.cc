// Seeded properties of the choice of targets, over random manifests, GPUs and toolkits.
#include "registry/resolve/targets.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "registry/image/fit.h"

namespace opreg {
namespace {

using Kind = Arch::Kind;
using Suffix = Arch::Suffix;

constexpr int rounds = 5000;

// What real releases list.
const std::vector<Toolkit>& toolkits() {
  static const std::vector<Toolkit> all = {
      {.major = 12, .minor = 4, .archs = {50, 61, 70, 75, 80, 86, 87, 89, 90}},
      {.major = 12, .minor = 8, .archs = {50, 61, 70, 75, 80, 86, 87, 89, 90, 100, 101, 120}},
      {.major = 12,
       .minor = 9,
       .archs = {50, 61, 70, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121}},
      {.major = 13, .minor = 0, .archs = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121}},
      {.major = 13,
       .minor = 4,
       .archs = {75, 80, 86, 87, 88, 89, 90, 100, 103, 107, 110, 120, 121}},
  };
  return all;
}

class Targets : public testing::Test {
 protected:
  template <class Choices>
  auto one_of(const Choices& choices) {
    return choices[random_() % choices.size()];
  }

  Version any_capability() {
    const int sm = one_of(
        std::array{50, 61, 70, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 107, 110, 120, 121});
    return {sm / 10, sm % 10};
  }

  Version any_driver() {
    return one_of(std::to_array<Version>({{12, 0}, {12, 4}, {12, 8}, {12, 9}, {13, 0}, {13, 4}}));
  }

  Arch any_arch() {
    Arch arch{one_of(std::array{Kind::cubin, Kind::ptx}), any_capability()};
    const Suffix suffix = one_of(std::array{Suffix::none, Suffix::family, Suffix::exact});
    if (arch.capability.major >= (suffix == Suffix::family ? 10 : 9)) arch.suffix = suffix;
    return arch;
  }

  ArchSet any_archs() {
    ArchSet archs;
    for (auto n = random_() % 5; n > 0; --n) archs.named.push_back(any_arch());
    if (random_() % 3 == 0) archs.from = any_capability();
    return archs;
  }

 private:
  std::mt19937 random_{1};
};

bool has(const std::vector<Arch>& archs, const Arch& arch) {
  return std::ranges::count(archs, arch) != 0;
}

// An op names a suffix for its features, so such a cubin comes before any plain one.
bool comes_before(const Arch& first, const Arch& second) {
  const auto has_features = [](const Arch& arch) {
    return arch.kind == Kind::cubin && arch.suffix != Suffix::none;
  };
  return has_features(first) != has_features(second) ? has_features(first)
                                                     : is_better(first, second);
}

TEST_F(Targets, FitTheGpuAndTheOpAndComeBestFirst) {
  for (int round = 0; round < rounds; ++round) {
    const ArchSet archs = any_archs();
    const Version gpu = any_capability();
    const std::vector<Arch> targets = targets_for(archs, gpu);
    for (const Arch& target : targets) {
      ASSERT_EQ(misfit({target}, {gpu}), std::nullopt) << round;
      ASSERT_TRUE(has(archs.named, target) || target.suffix == Suffix::none) << round;
      const bool in_range = archs.from ? target.capability >= *archs.from : archs.named.empty();
      ASSERT_TRUE(has(archs.named, target) || in_range) << round;
    }
    ASSERT_EQ(std::ranges::adjacent_find(targets, std::not_fn(comes_before)), targets.end())
        << round;
  }
}

TEST_F(Targets, LeaveOutNothingThatFits) {
  for (int round = 0; round < rounds; ++round) {
    const ArchSet archs = any_archs();
    const Version gpu = any_capability();
    const std::vector<Arch> targets = targets_for(archs, gpu);
    for (const Arch& named : archs.named) {
      ASSERT_EQ(has(targets, named), !misfit({named}, {gpu})) << round;
    }
    const Arch plain{any_arch().kind, any_capability()};
    ASSERT_EQ(has(targets, plain), allows(archs, plain) && !misfit({plain}, {gpu})) << round;
  }
}

TEST_F(Targets, StartWithTheGpusOwnCubinForAnOpThatTakesAny) {
  for (int sm = 30; sm < 200; ++sm) {
    const Version gpu{sm / 10, sm % 10};
    ASSERT_EQ(targets_for({}, gpu).at(0), (Arch{Kind::cubin, gpu})) << sm;
  }
}

TEST_F(Targets, BuiltByNameAreWhatALoadOnThatGpuWants) {
  for (int round = 0; round < rounds; ++round) {
    const ArchSet archs = any_archs();
    const Arch named = any_arch();
    const std::optional<Arch> built = target_named(archs, named);
    if (named == Arch{Kind::cubin, named.capability}) {
      const std::vector<Arch> wanted = targets_for(archs, named.capability);
      ASSERT_EQ(built, wanted.empty() ? std::nullopt : std::optional(wanted.front())) << round;
    } else {
      ASSERT_EQ(built, allows(archs, named) ? std::optional(named) : std::nullopt) << round;
    }
  }
}

TEST_F(Targets, ComeOnlyFromAToolkitThatKnowsThemAndSuitsTheDriver) {
  for (int round = 0; round < rounds; ++round) {
    const Toolkit toolkit = one_of(toolkits());
    const Version release{toolkit.major, toolkit.minor};
    const Arch target = any_arch();
    const Version driver = any_driver();
    const int sm = target.capability.major * 10 + target.capability.minor;
    const bool knows = std::ranges::count(toolkit.archs, sm) != 0 &&
                       (target.suffix != Suffix::family || release >= Version{12, 9});
    const bool suits = target.kind == Kind::ptx ? release <= driver : release.major <= driver.major;
    ASSERT_EQ(!why_not(toolkit, target, {target.capability, driver}), knows && suits) << round;
  }
}

// Whether the advice's pin, "==12.*" or "==12.4.*", lets pip take this release.
bool is_advised(const std::string& advice, const Toolkit& toolkit) {
  const std::string major = "==" + std::to_string(toolkit.major) + '.';
  return advice.find(major + '*') != std::string::npos ||
         advice.find(major + std::to_string(toolkit.minor) + ".*") != std::string::npos;
}

TEST_F(Targets, ThatNoToolkitAtHandGivesComeWithAdviceThatWorks) {
  for (int round = 0; round < rounds; ++round) {
    const Arch target = any_arch();
    const Toolkit of_the_driver = one_of(toolkits());
    const Gpu gpu{target.capability, Version{of_the_driver.major, of_the_driver.minor}};
    const std::string advice = toolkit_advice(target, gpu);
    SCOPED_TRACE(to_string(target) + " under " + to_string(*gpu.driver) + ": " + advice);

    const auto works = [&](const Toolkit& toolkit) { return !why_not(toolkit, target, gpu); };
    const Toolkit* installed = nullptr;
    for (const Toolkit& each : toolkits()) installed = is_advised(advice, each) ? &each : installed;
    if (std::ranges::any_of(toolkits(), works)) {
      ASSERT_TRUE(installed != nullptr && works(*installed));
    } else {
      ASSERT_TRUE(advice.starts_with("upgrade the NVIDIA driver"));
    }
  }
}

}  // namespace
}  // namespace opreg
