// What is too quick to time as a process: optimizer steps, launches and the choice of a variant.
// bench/rows/ runs these one at a time, and gives their sizes and files as variables.
#include <benchmark/benchmark.h>
#include <opreg/opreg.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#include "plain.h"

namespace {

using opreg::Buffer;
using opreg::Device;
using opreg::DType;

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  bench::require(value != nullptr, name);
  return value;
}

std::int64_t tensor_count() { return std::stol(setting("BENCH_TENSORS")); }
std::int64_t tensor_size() { return std::stol(setting("BENCH_ELEMENTS")); }

// Parameters, gradients and both moments, in fp32.
class Adam {
 public:
  explicit Adam(Device device) : step_(opreg::load_op("fused_adam", device).function("step")) {
    std::vector<float> values(tensor_size());
    std::minstd_rand random(std::random_device{}());
    std::ranges::generate(values, [&] { return std::uniform_real_distribution(0.F, 1.F)(random); });
    for (auto& list : lists_) {
      while (std::ssize(list) < tensor_count()) {
        Buffer& buffer =
            buffers_.emplace_back(DType::float32, opreg::Extents{tensor_size()}, device);
        buffer.upload(std::as_bytes(std::span(values)));
        list.push_back(buffer.tensor());
      }
    }
    step();
  }

  void step() {
    step_(lists_[0], lists_[1], lists_[2], lists_[3], ++steps_, opreg::arg("weight_decay", 0.01));
  }

 private:
  opreg::Function step_;
  std::vector<Buffer> buffers_;
  std::array<std::vector<opreg::Tensor>, 4> lists_;
  int steps_ = 0;
};

// Times `work` in batches, each until the GPU has finished it.
template <class Work>
void time_on_gpu(benchmark::State& state, int batch, const Work& work) {
  const bench::Library cuda("libcuda.so.1");
  work();
  cuda.call("cuCtxSynchronize");
  while (state.KeepRunningBatch(batch)) {
    for (int i = 0; i < batch; ++i) work();
    cuda.call("cuCtxSynchronize");
  }
}

void gpu_adam(benchmark::State& state) {
  bench::start_driver();
  Adam adam(Device::cuda(0));
  time_on_gpu(state, 20, [&] { adam.step(); });
}

// Adam reads four floats and writes three for each parameter. A copy reads and writes each byte.
void gpu_copy(benchmark::State& state) {
  const bench::Library cuda = bench::start_driver();
  const std::int64_t bytes = tensor_count() * tensor_size() * 7 * 4 / 2;
  const Buffer from(DType::uint8, {bytes}, Device::cuda(0));
  const Buffer to(DType::uint8, {bytes}, Device::cuda(0));
  time_on_gpu(state, 20, [&] {
    cuda.call("cuMemcpyDtoD_v2", to.tensor().data(), from.tensor().data(), bytes);
  });
}

constexpr int threads = 256;
// Few enough that the driver's queue of launches does not fill.
constexpr int launch_batch = 500;

void checked_launch(benchmark::State& state) {
  bench::start_driver();
  const opreg::Kernel axpy = opreg::load_op("axpy").kernel("axpy");
  const Buffer y(DType::float32, {threads}, Device::cuda(0));
  const Buffer x(DType::float32, {threads}, Device::cuda(0));
  time_on_gpu(state, launch_batch,
              [&] { axpy.launch({.grid = 1, .block = threads}, y, x, 2.0F, threads); });
}

void bare_launch(benchmark::State& state) {
  const bench::Library cuda = bench::start_driver();
  std::ifstream file(setting("BENCH_CUBIN"));
  const std::string cubin(std::istreambuf_iterator<char>(file), {});
  void* library = nullptr;
  void* kernel = nullptr;
  void* function = nullptr;
  cuda.call("cuLibraryLoadData", &library, cubin.data(), nullptr, nullptr, 0U, nullptr, nullptr,
            0U);
  cuda.call("cuLibraryGetKernel", &kernel, library, "axpy");
  cuda.call("cuKernelGetFunction", &function, kernel);

  const Buffer y(DType::float32, {threads}, Device::cuda(0));
  const Buffer x(DType::float32, {threads}, Device::cuda(0));
  void* y_data = y.tensor().data();
  void* x_data = x.tensor().data();
  float a = 2;
  int n = threads;
  std::array<void*, 4> parameters = {&y_data, &x_data, &a, &n};
  using U = unsigned;
  const auto launch =
      cuda.function<void*, U, U, U, U, U, U, U, void*, void**, void**>("cuLaunchKernel");
  time_on_gpu(state, launch_batch, [&] {
    const int result =
        launch(function, 1, 1, 1, threads, 1, 1, 0, nullptr, parameters.data(), nullptr);
    bench::require(result == 0, "cuLaunchKernel");
  });
  cuda.call("cuLibraryUnload", library);
}

// Times `choose` on two variants in turn, so that it cannot just repeat its last answer.
template <class Choose>
void time_choices(benchmark::State& state, const Choose& choose) {
  choose(4);
  choose(8);
  while (state.KeepRunningBatch(2)) {
    benchmark::DoNotOptimize(choose(4));
    benchmark::DoNotOptimize(choose(8));
  }
}

void variant_by_with(benchmark::State& state) {
  const opreg::Op sort = opreg::load_op("block_sort");
  time_choices(state, [&](int items) { return sort.with({{"items", items}}); });
}

void variant_by_load(benchmark::State& state) {
  time_choices(state, [](int items) {
    return opreg::load_op("block_sort", {{"items", items}}, Device::cuda(0));
  });
}

void variant_by_map(benchmark::State& state) {
  std::unordered_map<std::string, int> loaded;
  time_choices(state,
               [&](int items) { return loaded["block_sort items=" + std::to_string(items)]; });
}

// Times `find` on two names in turn.
template <class Find>
void time_names(benchmark::State& state, const Find& find) {
  const std::string first = "fused_adam";
  const std::string second = "rms_norm";
  find(first);
  find(second);
  while (state.KeepRunningBatch(2)) {
    benchmark::DoNotOptimize(find(first));
    benchmark::DoNotOptimize(find(second));
  }
}

void again_on_named_device(benchmark::State& state) {
  time_names(state, [](const std::string& name) { return opreg::load_op(name, Device::cuda(0)); });
}

void again_on_current_device(benchmark::State& state) {
  time_names(state, [](const std::string& name) { return opreg::load_op(name); });
}

void again_by_map(benchmark::State& state) {
  // With few keys, libstdc++ compares them all and hashes none.
  std::unordered_map<std::string, int> loaded;
  for (int filler = 0; filler < 32; ++filler) loaded[std::to_string(filler)] = filler;
  time_names(state, [&](const std::string& name) { return loaded[name]; });
}

BENCHMARK(again_on_named_device)->UseRealTime();
BENCHMARK(again_on_current_device)->UseRealTime();
BENCHMARK(again_by_map)->UseRealTime();
BENCHMARK(variant_by_with)->UseRealTime();
BENCHMARK(variant_by_load)->UseRealTime();
BENCHMARK(variant_by_map)->UseRealTime();
BENCHMARK(gpu_adam)->UseRealTime();
BENCHMARK(gpu_copy)->UseRealTime();
BENCHMARK(checked_launch)->UseRealTime();
BENCHMARK(bare_launch)->UseRealTime();

}  // namespace

BENCHMARK_MAIN();
