// Raw launches against the kernel's parameter types. Meson gives the test driver two GPUs.
#include <opreg/opreg.h>

#include "tests/registry/refusal.h"

namespace opreg {
namespace {

struct Pair {
  double first;
  int second;
};

enum class Mode : unsigned char { off, on };

struct RawLaunch : testing::Test {
  Device gpu = Device::cuda(0);
  Op op = load_op("probe", gpu);
  Kernel axpy = op.kernel("axpy");
  Kernel mixed = op.kernel("mixed");
  Buffer y{DType::float32, {8}, gpu};
  float* data = static_cast<float*>(y.tensor().data());
  LaunchConfig one{.grid = 1, .block = 32};
};

TEST_F(RawLaunch, TakesWhatConvertsWithoutSurprise) {
  EXPECT_NO_THROW(axpy.launch(one, y, y.tensor(), 2.0F, 8));
  EXPECT_NO_THROW(axpy.launch(one, data, static_cast<const float*>(data), 2.0, std::size_t{8}));
  EXPECT_NO_THROW(axpy.launch(one, static_cast<void*>(data), nullptr, 2, -(1L << 31)));
  EXPECT_NO_THROW(mixed.launch(one, Pair{}, Mode::on, true, ~0ULL, y));
}

TEST_F(RawLaunch, ListsTheParametersWhenTheCountIsWrong) {
  EXPECT_REFUSED(axpy.launch(one, y, y, 2.0F), "(float*, float const*, float, int), and got 3");
}

TEST_F(RawLaunch, RefusesMemoryOfAnotherTypeOrPlace) {
  const Buffer doubles(DType::float64, {8}, gpu);
  const Buffer elsewhere(DType::float32, {8}, Device::cuda(1));
  EXPECT_REFUSED(axpy.launch(one, y, doubles, 2, 8), "argument 2 (float const*): got float64");
  EXPECT_REFUSED(axpy.launch(one, reinterpret_cast<int*>(data), y, 2, 8), "argument 1");
  EXPECT_REFUSED(axpy.launch(one, static_cast<const float*>(data), y, 2, 8), "read-only");
  EXPECT_REFUSED(axpy.launch(one, y, elsewhere, 2, 8), "is on cuda:1");
  EXPECT_REFUSED(axpy.launch(one, y, Tensor(data, {8}), 2, 8), "is on cpu");
  EXPECT_REFUSED(axpy.launch(one, y, Tensor(data, {4}, gpu, {2}), 2, 8), "not contiguous");
  EXPECT_REFUSED(op.kernel("wide").launch(one, data + 1), "16 bytes");
}

TEST_F(RawLaunch, RefusesArgumentsInAnotherOrder) {
  EXPECT_REFUSED(axpy.launch(one, y, 2.0F, y, 8), "argument 2");
  EXPECT_REFUSED(axpy.launch(one, y, y, 8, 2.0F), "argument 4 (int)");
  EXPECT_REFUSED(axpy.launch(one, y, y, data, 8), "argument 3 (float)");
}

TEST_F(RawLaunch, RefusesValuesThatDoNotFit) {
  EXPECT_REFUSED(axpy.launch(one, y, y, 2, 1L << 31), "2147483648 does not fit");
  EXPECT_REFUSED(axpy.launch(one, y, y, 1e39, 8), "argument 3");
  EXPECT_REFUSED(mixed.launch(one, Pair{}, 256, true, 0, y), "argument 2");
  EXPECT_REFUSED(mixed.launch(one, Pair{}, Mode::on, 2, 0, y), "argument 3");
  EXPECT_REFUSED(mixed.launch(one, Pair{}, Mode::on, true, -1, y), "argument 4");
  EXPECT_REFUSED(mixed.launch(one, std::array<int, 3>{}, Mode::on, true, 0, y), "12 bytes");
}

TEST_F(RawLaunch, KeepsToTheGpusLimits) {
  const auto launch = [&](const LaunchConfig& config) { axpy.launch(config, y, y, 2, 8); };
  EXPECT_NO_THROW(launch({.grid = 0, .block = 32}));
  EXPECT_NO_THROW(launch({.grid = {(1L << 31) - 1, 65535}, .block = 1024, .shared = 200 << 10}));
  EXPECT_REFUSED(launch({.grid = (1L << 32) + 1, .block = 32}), "grid.x is 4294967297");
  EXPECT_REFUSED(launch({.grid = {1, 65536}, .block = 32}), "grid.y");
  EXPECT_REFUSED(launch({.grid = -1, .block = 32}), "grid.x is -1");
  EXPECT_REFUSED(launch({.grid = 1, .block = 0}), "block.x is 0");
  EXPECT_REFUSED(launch({.grid = 1, .block = {64, 32}}), "2048 threads");
  EXPECT_REFUSED(launch({.grid = 1, .block = 32, .shared = 1 << 20}), "shared is 1048576");
}

TEST_F(RawLaunch, NeedsAnOpThatWasLoadedForAGpu) {
  EXPECT_TRUE(throws(ErrorKind::unfit, "only on a GPU",
                     [] { load_op("probe", Device::cpu()).kernel("axpy"); }));
}

}  // namespace
}  // namespace opreg
