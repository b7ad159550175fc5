#pragma once

#include <opreg/arch.h>
#include <opreg/error.h>
#include <opreg/function.h>
#include <opreg/launch.h>
#include <opreg/manifest.h>
#include <opreg/tensor.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opreg {

// `fetched` code came from a bundle or a remote.
enum class Outcome : std::uint8_t { compiled, cached, fetched, skipped, failed };

OPREG_API std::string to_string(Outcome outcome);

struct LoadedOp;

// An op that is ready on one device. Cheap to copy, safe to share among threads, and valid until
// the process ends.
class OPREG_API Op {
 public:
  explicit Op(const LoadedOp& loaded) : loaded_(&loaded) {}

  Function function(std::string_view name) const;
  Kernel kernel(std::string_view name) const;
  // A `__device__` or `__constant__` variable, by its name in the source: "table" or "lut::table".
  Symbol symbol(std::string_view name) const;

  // The same op on the same device, with these parameters changed. Where that is loaded already,
  // this allocates nothing and makes no system call.
  Op with(Settings settings) const;
  Op with(std::initializer_list<Setting> settings) const { return with(Settings(settings)); }

  // With this variant's values.
  const Manifest& manifest() const;
  Device device() const;
  // What the loaded code was built for: "sm_90", "compute_80" or "x86-64-v3".
  const std::string& target() const;
  // Whether its first load in this process had to compile.
  Outcome outcome() const;

 private:
  const LoadedOp* loaded_;
};

// Finds the op, compiles what is missing, checks that the code fits the device, and loads it. What
// could go wrong at the first step is thrown here. With no device named it takes the current GPU,
// else GPU 0, else the CPU. A name with a "/" in it is the path of an op folder.
OPREG_API Op load_op(std::string_view name, std::optional<Device> device = std::nullopt);

// One variant of the op: load_op("gemm", {{"dtype", "float16"}, {"tile", 128}}).
OPREG_API Op load_op(std::string_view name, Settings settings,
                     std::optional<Device> device = std::nullopt);

inline Op load_op(std::string_view name, std::initializer_list<Setting> settings,
                  std::optional<Device> device = std::nullopt) {
  return load_op(name, Settings(settings), device);
}

// An op with no folder, for generated kernels. The fields are those of a manifest's [cuda].
struct SourceOp {
  std::string name = "source";
  std::string source;
  std::vector<std::string> kernels;
  std::string archs;
  std::vector<std::string> include_dirs;  // absolute, or by variable or package
  std::vector<std::string> defines;       // NAME=VALUE
  std::vector<std::string> options;
};

// With the same cache and checks. Another text under the same name is another op.
OPREG_API Op load_source(const SourceOp& op, std::optional<Device> device = std::nullopt);

}  // namespace opreg
