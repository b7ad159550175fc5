#pragma once

#include <opreg/gpu.h>

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "registry/cuda/api.h"

namespace opreg {

struct LoadedOp;

// An op's `__device__` and `__constant__` variables. Few ops are asked for one, so the images are
// read only then.
class Symbols {
 public:
  struct Image {
    cuda::Library library;
    std::string bytes;
  };

  explicit Symbols(std::vector<Image> images) : images_(std::move(images)) {}

  Symbol find(const LoadedOp& op, std::string_view name);

 private:
  struct Variable {
    std::string name;  // as the source has it
    std::string symbol;
    cuda::Library library;
  };

  const std::vector<Variable>& variables();

  std::mutex mutex_;
  std::vector<Image> images_;
  std::optional<std::vector<Variable>> variables_;
};

}  // namespace opreg
