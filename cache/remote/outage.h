#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "cache/store.h"

// The remote's last failure, remembered in the process and in the cache so that it costs one wait.
namespace opreg {

struct Outage {
  std::chrono::seconds age;
  std::string cause;
};

std::optional<Outage> last_outage(const Store& cache);
void note_outage(const Store& cache, std::string_view cause);
void forget_outage(const Store& cache);

}  // namespace opreg
