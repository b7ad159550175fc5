// main OP api|host STEP...: carries out each step through the C++ API or the op's host code, and
// prints a line of JSON for it. A step is a verb and its settings: "launch kernel=count grid=4,2".
#include <opreg/opreg.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <map>
#include <numeric>
#include <sstream>

#include "launch_kinds/request.h"

namespace {

constexpr opreg::Device gpu = opreg::Device::cuda(0);

class Step {
 public:
  explicit Step(const char* text) {
    std::istringstream words(text);
    words >> verb;
    for (std::string word; words >> word;) {
      settings_[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    }
  }

  const char* text(const char* key) { return settings_[key].c_str(); }

  std::vector<std::int64_t> numbers(const char* key) {
    std::vector<std::int64_t> found;
    std::istringstream items(text(key));
    for (std::string item; std::getline(items, item, ',');) found.push_back(std::stoll(item));
    return found;
  }

  template <class Number = int>
  Number number(const char* key) {
    return static_cast<Number>(*text(key) != '\0' ? numbers(key).front() : 0);
  }

  Request request() {
    Request request{
        .launch = {text("kernel"),
                   {1, 1, 1},
                   {1, 1, 1},
                   {0, 1, 1},
                   number("shared"),
                   number<bool>("cooperative"),
                   number<bool>("dependent")},
        .map = {{}, number("swizzle"), number("l2_promotion"), number<bool>("nan_fill")},
        .symbol = text("symbol"),
        .offset = number<std::size_t>("offset"),
        .values = {1, 2, 3, 4}};
    std::ranges::copy(numbers("grid"), request.launch.grid);
    std::ranges::copy(numbers("block"), request.launch.block);
    std::ranges::copy(numbers("cluster"), request.launch.cluster);
    std::ranges::copy(numbers("box"), request.map.box);
    return request;
  }

  std::string verb;

 private:
  std::map<std::string, std::string> settings_;
};

struct Run {
  explicit Run(const char* path) : op(opreg::load_op(path, gpu)) {
    std::array<int, 64> counting{};
    std::iota(counting.begin(), counting.end(), 0);
    numbers.upload(std::as_bytes(std::span(counting)));
  }

  opreg::Tensor tensor(Step& step) const {
    auto* start = static_cast<char*>(numbers.tensor().data()) + step.number("offset");
    const int dtype = step.number("dtype");
    return {static_cast<void*>(start),
            dtype != 0 ? static_cast<opreg::DType>(dtype) : opreg::DType::int32,
            opreg::Extents(step.numbers("shape")), gpu, opreg::Extents(step.numbers("strides"))};
  }

  void through_host_code(Step& step, Request& request) const {
    const opreg::Function function = op.function(step.verb);
    const auto address = std::bit_cast<std::int64_t>(&request);
    const opreg::Stream stream{std::bit_cast<void*>(step.number<std::int64_t>("stream"))};
    if (step.verb == "ask") return function(address);
    if (step.verb == "map") return function(out, tensor(step), address, stream);
    function(out, address, stream);
  }

  void through_api(Step& step, Request& request) const {
    const opreg_launch& launch = request.launch;
    const auto extent = [](const std::int64_t* v) { return opreg::Dim3(v[0], v[1], v[2]); };
    void* stream = std::bit_cast<void*>(step.number<std::int64_t>("stream"));
    const opreg::LaunchConfig config = {extent(launch.grid),
                                        extent(launch.block),
                                        static_cast<std::size_t>(launch.shared_bytes),
                                        stream,
                                        extent(launch.cluster),
                                        launch.cooperative,
                                        launch.dependent};
    if (step.verb == "ask") {
      request.facts = opreg::gpu_facts(gpu);
      request.target = op.target().c_str();
      request.occupancy = op.kernel(launch.kernel).occupancy(config);
      request.native = op.kernel(launch.kernel).native();
    } else if (step.verb == "copy") {
      const opreg::Symbol symbol = op.symbol(request.symbol);
      request.symbol_size = symbol.size();
      symbol.write(std::as_bytes(std::span(request.values)), stream, request.offset);
      op.kernel("weigh").launch(config, out);
      std::array<int, 4> back{};
      symbol.read(std::as_writable_bytes(std::span(back)), stream, request.offset);
      std::ranges::copy(back, request.values);
    } else if (step.verb == "map") {
      const auto& [box, swizzle, promotion, nan_fill] = request.map;
      const opreg::Extents extents(step.numbers("box"));
      op.kernel("fetch").launch(
          config, opreg::tensor_map(tensor(step), {extents, swizzle, promotion, nan_fill}), out);
    } else if (std::string_view(launch.kernel) == "unpack") {
      Aligned aligned{};
      aligned.values[31] = 40;
      op.kernel("unpack").launch(config, 2, aligned, out);
    } else {
      op.kernel(launch.kernel).launch(config, out);
    }
  }

  // Only the last step waits for the GPU, so that launches can overlap.
  void print(const Request& request, bool is_last) const {
    std::array<int, 2> result{};
    if (is_last) out.download(std::as_writable_bytes(std::span(result)));
    const auto& [each, resident, cluster, block] = request.occupancy;
    const int* values = request.values;
    std::printf(R"({"out": %d, "values": [%d, %d, %d, %d], "size": %zu, )", result[0], values[0],
                values[1], values[2], values[3], request.symbol_size);
    std::printf(R"("each": %d, "resident": %d, "largest_cluster": %d, "best_block": %d, )", each,
                resident, cluster, block);
    std::printf(R"("capability": %d, "multiprocessors": %d, "shared": %d, )",
                request.facts.capability, request.facts.multiprocessors,
                request.facts.shared_bytes_per_block);
    std::printf(R"("target": "%s", "has_kernel": %d, "native": %d})"
                "\n",
                request.target != nullptr ? request.target : "", request.has_kernel,
                request.native != nullptr);
  }

  opreg::Op op;
  opreg::Buffer out{opreg::DType::int32, {2}, gpu};
  opreg::Buffer numbers{opreg::DType::int32, {64}, gpu};
};

}  // namespace

int main(int count, char** words) try {
  const Run run(words[1]);
  for (int i = 3; i < count; ++i) {
    Step step(words[i]);
    Request request = step.request();
    if (std::string_view(words[2]) == "host") {
      run.through_host_code(step, request);
    } else {
      run.through_api(step, request);
    }
    run.print(request, i + 1 == count);
  }
} catch (const opreg::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return static_cast<int>(error.kind());
}
