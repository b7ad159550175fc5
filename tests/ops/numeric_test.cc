#include <gtest/gtest.h>
#include <opreg/numeric.h>
#include <opreg/tensor.h>

#include <bit>
#include <random>

#include "tests/ops/reference_floats.h"

namespace {

struct Conversion {
  const char* name;
  reference::Format format;
  float (*widen)(op::uint16);
  op::uint16 (*narrow)(float);
};

class Floats16 : public testing::TestWithParam<Conversion> {
 protected:
  static testing::AssertionResult narrows_rightly(op::uint32 bits) {
    const auto& [name, format, widen, narrow] = GetParam();
    const auto value = std::bit_cast<float>(bits);
    const op::uint16 found = narrow(value);
    if (std::isnan(value) ? std::isnan(format.decode(found)) : found == format.encode(value)) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << value << " became " << format.decode(found);
  }
};

TEST_P(Floats16, EveryValueWidensExactly) {
  for (int bits = 0; bits <= 0xffff; ++bits) {
    const float found = GetParam().widen(bits);
    ASSERT_PRED2(reference::same, found, GetParam().format.decode(bits));
    ASSERT_EQ(std::signbit(found), bits >= 0x8000);
  }
}

// Each value and each tie of either format is a float whose low 12 bits are zero.
TEST_P(Floats16, EveryValueAndTieAndTheirNeighboursNarrowToNearestEven) {
  for (op::uint32 high = 0; high < 1U << 20; ++high) {
    for (const op::uint32 bits : {(high << 12) - 1, high << 12, (high << 12) + 1}) {
      ASSERT_TRUE(narrows_rightly(bits));
    }
  }
}

TEST_P(Floats16, RandomFloatsNarrowToNearest) {
  std::mt19937 random(1);
  for (int round = 0; round < 200'000; ++round) ASSERT_TRUE(narrows_rightly(random()));
}

INSTANTIATE_TEST_SUITE_P(
    , Floats16,
    testing::Values(Conversion{"half", reference::half,
                               [](op::uint16 bits) { return op::to_float(op::half{bits}); },
                               [](float value) { return op::to_half(value).bits; }},
                    Conversion{"bfloat16", reference::bfloat16,
                               [](op::uint16 bits) { return op::to_float(op::bfloat16{bits}); },
                               [](float value) { return op::to_bfloat16(value).bits; }}),
    [](const auto& test) { return test.param.name; });

template <class DType>
std::vector<int> codes_of() {
  std::vector<int> codes;
  for (const DType dtype : {DType::boolean, DType::int8, DType::int16, DType::int32, DType::int64,
                            DType::uint8, DType::uint16, DType::uint32, DType::uint64,
                            DType::float16, DType::bfloat16, DType::float32, DType::float64}) {
    codes.push_back(static_cast<int>(dtype));
  }
  return codes;
}

TEST(Numeric, DTypesAreTheLibrarys) { EXPECT_EQ(codes_of<op::DType>(), codes_of<opreg::DType>()); }

}  // namespace
