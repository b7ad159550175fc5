#include <cctype>
#include <random>
#include <set>

#include "tests/image/helpers.h"

namespace opreg {
namespace {

using testing::HasSubstr;

std::string parsed(std::string_view list) {
  std::vector<std::string> names;
  for (const Arch& each : parse_archs(list)) names.push_back(to_string(each));
  return join(names, " ");
}

std::string complaint(std::string_view list) {
  return refusal([&] { parse_archs(list); }, ErrorKind::invalid);
}

TEST(Archs, TakeOurSpellingsAndTorchs) {
  EXPECT_EQ(parsed("sm_90a"), "sm_90a");
  EXPECT_EQ(parsed("compute_100f"), "compute_100f");
  EXPECT_EQ(parsed("sm86"), "sm_86");
  EXPECT_EQ(parsed("9.0a"), "sm_90a");
  EXPECT_EQ(parsed("12.0+PTX"), "sm_120 compute_120");
  EXPECT_EQ(parsed("9.0a+PTX"), "sm_90a compute_90a");
}

TEST(Archs, NamesMeanWhatTheyDoInTorch) {
  EXPECT_EQ(parsed("Hopper"), "sm_90 compute_90");
  EXPECT_EQ(parsed("Ampere"), "sm_80 sm_86 compute_86");
  EXPECT_EQ(parsed("Ampere+Tegra"), "sm_87");
  EXPECT_EQ(parsed("Blackwell"), "sm_100 sm_103 sm_120 sm_121 compute_121");
}

TEST(Archs, SortByNumberAcrossMixedSeparators) {
  EXPECT_EQ(parsed(" 12.0+PTX;10.0, 8.6\t9.0;;sm_86\r\n"), "sm_86 sm_90 sm_100 sm_120 compute_120");
}

TEST(Archs, OneNewerThanAnyKnownIsTaken) { EXPECT_EQ(parsed("14.2f"), "sm_142f"); }

TEST(Archs, JunkIsNamed) {
  for (const std::string junk : {"banana", "sm_", "sm_9", "sm_12", "sm_90b", "sm_9000", "9", "9.",
                                 "9.10", "9.0.1", "-9.0", "+PTX", "9.0+", "sm_9.0", "lto_80"}) {
    EXPECT_THAT(complaint("8.0;" + junk + ";9.0"), HasSubstr('"' + junk + "\" is not a GPU arch"));
  }
  EXPECT_THAT(complaint(""), HasSubstr("write one such as sm_90"));
  EXPECT_THAT(complaint("Hoper"), HasSubstr("did you mean \"hopper\""));
  EXPECT_LT(complaint(std::string(1'000'000, 'x')).size(), 200);
}

TEST(Archs, ASuffixIsRefusedBeforeItsFirstArch) {
  EXPECT_THAT(complaint("sm_89a"), HasSubstr("starts at sm_90a"));
  EXPECT_THAT(complaint("9.0f"), HasSubstr("starts at sm_100f"));
}

TEST(Archs, AnyListReadsBackInAnyCaseAndOrder) {
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  for (int round = 0; round < 500; ++round) {
    std::set<Arch> archs;
    std::string list;
    for (int count = 1 + below(6); count > 0; --count) {
      const Arch one{static_cast<Arch::Kind>(below(2)),
                     {10 + below(8), below(10)},
                     static_cast<Arch::Suffix>(below(3))};
      archs.insert(one);
      list += to_string(one) + ",; "[below(3)];
    }
    for (char& c : list) c = static_cast<char>(below(2) == 0 ? std::toupper(c) : c);
    EXPECT_THAT(parse_archs(list), testing::ElementsAreArray(archs)) << list;
  }
}

TEST(Versions, AreOneOrTwoNumbers) {
  EXPECT_EQ(parse_version("12.4"), (Version{12, 4}));
  EXPECT_EQ(parse_version("13"), (Version{13, 0}));
  EXPECT_GT(parse_version("12.10"), parse_version("12.9"));
  // 550.54 is the number of a driver's own release, which says nothing here.
  for (const std::string junk : {"", "12.", ".4", "12.4.1", "v12", "-1", "550.54", "12040"}) {
    EXPECT_THAT(refusal([&] { parse_version(junk); }, ErrorKind::invalid),
                HasSubstr('"' + junk + "\" is not a CUDA version"));
  }
}

TEST(CpuLevels, ReadBackAndTakeCommonSpellings) {
  for (const CpuLevel level : {CpuLevel::v1, CpuLevel::v2, CpuLevel::v3, CpuLevel::v4}) {
    EXPECT_EQ(parse_cpu_level(to_string(level)), level);
  }
  EXPECT_EQ(parse_cpu_level("X86_64-V3"), CpuLevel::v3);
  EXPECT_EQ(parse_cpu_level("x86-64-v5"), std::nullopt);
  EXPECT_EQ(parse_cpu_level("sm_90"), std::nullopt);
}

}  // namespace
}  // namespace opreg
