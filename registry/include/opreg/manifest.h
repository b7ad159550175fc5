#pragma once

#include <opreg/arch.h>
#include <opreg/tensor.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// What an op.toml says, checked. docs/manifest.md is the reference.
namespace opreg {

// Paths are relative to the op's folder, or absolute.
struct CodeSpec {
  std::vector<std::string> sources;
  std::vector<std::string> include_dirs;
  std::vector<std::string> defines;  // NAME=VALUE
  std::vector<std::string> options;
};

// With neither member set, any arch.
struct ArchSet {
  std::vector<Arch> named;
  std::optional<Version> from;
};

struct CudaSpec {
  CodeSpec code;
  std::vector<std::string> images;  // prebuilt files, in place of sources
  std::vector<std::string> kernels;
  ArchSet archs;
};

struct HostSpec {
  CodeSpec code;
  bool cpu = false;  // whether the functions take CPU tensors
};

struct ArgumentSpec {
  enum class Kind : std::uint8_t { tensor, tensor_list, integer, real, boolean };
  enum class Layout : std::uint8_t { contiguous, dense, strided };
  using Scalar = std::variant<std::int64_t, double, bool>;

  std::string name;
  std::string summary;
  Kind kind = Kind::tensor;

  // For tensors. The two positions are those of earlier arguments.
  bool written = false;
  Layout layout = Layout::contiguous;
  std::vector<DType> dtypes;
  std::optional<std::size_t> dtype_of;
  std::optional<std::size_t> shape_of;

  // For scalars.
  std::optional<Scalar> default_value;
  std::optional<double> min;
  std::optional<double> max;
  std::optional<double> below;

  bool takes_tensors() const { return kind == Kind::tensor || kind == Kind::tensor_list; }
};

struct FunctionSpec {
  std::string name;
  std::string summary;
  std::vector<ArgumentSpec> arguments;
};

struct Manifest {
  std::string folder;
  std::string name;
  std::string version;
  std::string summary;
  std::optional<CudaSpec> cuda;
  std::optional<HostSpec> host;
  std::vector<FunctionSpec> functions;

  bool runs_on_cpu() const { return host && host->cpu; }
};

OPREG_API std::string to_string(const ArchSet& archs);
OPREG_API std::string to_string(ArgumentSpec::Kind kind);
OPREG_API std::string to_string(ArgumentSpec::Layout layout);
OPREG_API std::string to_string(const ArgumentSpec::Scalar& scalar);

// The names of the ops on OPREG_PATH and of the shipped ones, sorted.
OPREG_API std::vector<std::string> list_ops();

// Whether this is the path of an op folder, such as "./axpy", and not a name to search for.
OPREG_API bool is_op_path(std::string_view name);

// Reads the manifest of the op with this name or path.
OPREG_API Manifest find_op(std::string_view name);

}  // namespace opreg
