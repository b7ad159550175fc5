#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "call.h"
#include "code.h"

namespace test_driver {

// Both a CUkernel and a CUfunction.
struct Kernel {
  struct Settings {
    std::optional<int> dynamic_shared_limit;
    bool large_clusters = false;
  };

  const std::vector<Code>* library;
  std::string name;
  std::map<const Gpu*, Settings> settings;

  int dynamic_shared_limit(const Entry& entry, const Gpu* gpu) {
    return settings[gpu].dynamic_shared_limit.value_or(default_shared_limit - entry.static_shared);
  }
};

// Runs `body` on the kernel's entry in the best code for the GPU.
Result on_entry(Call& call, const Kernel* kernel, Gpu* gpu,
                const std::function<Result(const Entry&)>& body);

}  // namespace test_driver
