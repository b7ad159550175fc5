#include <fmt/format.h>
#include <opreg/testing.h>

#include <filesystem>

#include "tools/opreg/command.h"
#include "tools/opreg/write_files.h"

namespace opreg::cli {
namespace {

constexpr const char* manifest = R"([op]
name = "{}"
version = "0.1.0"
summary = "y = factor * x"

[cuda]
sources = ["kernel.cu"]
kernels = ["scale"]

[host]
sources = ["forward.cc"]
cpu = true

[functions.forward]
arguments = [
  {{ name = "y", kind = "tensor", dtypes = ["float32"], written = true }},
  {{ name = "x", kind = "tensor", dtype_of = "y", shape_of = "y" }},
  {{ name = "factor", kind = "float", default = 2.0 }},
]
)";

constexpr const char* kernel =
    R"(extern "C" __global__ void scale(float* y, const float* x, float factor, long n) {
  const long i = static_cast<long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) y[i] = factor * x[i];
}
)";

constexpr const char* forward =
    R"(// opreg makes forward_args from op.toml, and has checked the arguments against it.
void forward(op::Call& call, const forward_args& args) {
  float* y = args.y.data<float>();
  const float* x = args.x.data<float>();
  const float factor = args.factor;
  const long n = args.x.size();

  if (call.on_gpu()) {
    call.launch("scale", {.grid = op::ceil_div(n, 256), .block = 256}, y, x, factor, n);
  } else {
    call.parallel_for(n, 1 << 16, [=](long begin, long end) {
      for (long i = begin; i < end; ++i) y[i] = factor * x[i];
    });
  }
}
)";

constexpr const char* tests = R"(#include <opreg/test.h>

OPREG_TEST(scales_every_element) {
  const long sizes[] = {0, 1, 256, 1000};
  for (const long n : sizes) {
    const auto x = test.random<float>(n);
    const auto y = test.zeros<float>(n);
    test.call("forward", y, x, 3.0);
    test.expect_near(y, [&](long i) { return 3.0 * x[i]; }, 1e-6);
  }
}

OPREG_TEST(refuses_another_shape) {
  test.expect(test.refuses("forward", test.zeros<float>(3), test.zeros<float>(4)));
}
)";

class New : public Subcommand {
 public:
  std::vector<Option> options() override {
    return {{"", "NAME", "The op's name, or a path that ends in it", &path_, true}};
  }

  Output run() override {
    namespace fs = std::filesystem;
    fs::path folder = fs::path(path_).lexically_normal();
    if (!folder.has_filename()) folder = folder.parent_path();
    const std::string name = folder.filename();
    check_op_name(name);
    if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
      throw Error(ErrorKind::invalid,
                  fmt::format("{} is there already; choose another name", folder.string()));
    }
    Output output = write_files(folder, {{"op.toml", fmt::format(manifest, name)},
                                         {"kernel.cu", kernel},
                                         {"forward.cc", forward},
                                         {"test.cc", tests}});
    output.json["op"] = name;
    output.text += fmt::format("Next: opreg test {}{}\n", folder.has_parent_path() ? "" : "./",
                               folder.string());
    return output;
  }

 private:
  std::string path_;
};

}  // namespace

SubcommandEntry new_command() {
  return {"new", "Write a small op with its tests, to start from", std::make_unique<New>()};
}

}  // namespace opreg::cli
