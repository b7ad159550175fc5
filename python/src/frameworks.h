#pragma once

#include <optional>

#include "python/src/binding.h"
#include "python/src/dlpack.h"
#include "python/src/torch_shortcuts.h"

namespace opreg::python {

// What opreg._frameworks says of a type of tensor, in a form that is quick to ask. It lives as long
// as the process.
struct Framework {
  nb::handle python;  // its Framework there, which has the next three
  nb::handle told;
  nb::handle share;
  nb::handle current_stream;
  const dlpack::ExchangeTable* table = nullptr;
  bool needs_stream = false;  // it has no current stream, so it is told the call's
  bool immutable = false;
  bool is_torch = false;
  std::optional<TorchShortcuts> shortcuts;

  // For a type with no table. `stream` is the call's.
  nb::object capsule_of(nb::handle tensor, void* stream) const;
  void* stream_on(int gpu) const;

  // These four are for torch alone.
  bool needs_gradient(nb::handle tensor) const;
  bool has_tangent(nb::handle tensor) const;
  void refuse_if_tracing() const;
  void count_write(nb::handle tensor) const;
};

// A CUstream from a number, or from a stream of torch, CuPy or cuda.core.
void* stream_address(nb::handle value);

inline std::optional<void*> stream_in(nb::handle value) {
  return !value || value.is_none() ? std::nullopt : std::optional(stream_address(value));
}

// Null for a value that is no tensor.
const Framework* framework_of(nb::handle value);

}  // namespace opreg::python
