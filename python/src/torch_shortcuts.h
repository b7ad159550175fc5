#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "python/src/binding.h"

namespace opreg::python {

// What DLPack leaves out: whether a view is lazily negated, whether autograd or a trace follows a
// tensor, and the count of writes by which autograd notices that a saved one has changed. Through
// Python they would cost several times the rest of a call, so they are looked up in the libtorch
// that is already loaded. Nothing is linked, and a torch that lacks any is asked through Python.
class TorchShortcuts {
 public:
  // `library` is a file of torch's, and `sample` any tensor.
  static std::optional<TorchShortcuts> find(nb::handle library, nb::handle sample);

  bool is_negated(nb::handle tensor) const { return is_negated_(payload(tensor)); }
  bool needs_gradient(nb::handle tensor) const {
    return requires_grad_(*payload(tensor)) && is_grad_enabled_();
  }
  bool has_tangent(nb::handle tensor) const {
    return *tangent_(*payload(tensor), 0, payload(tensor)) != undefined_;
  }
  bool may_be_tracing() const { return dispatch_modes_() != 0 || *jit_trace_() != nullptr; }
  void count_write(nb::handle tensor) const;

  // GCC drops a call that only prefetches, unless it has been inlined.
  [[gnu::always_inline]] void prefetch_impl(nb::handle tensor) const {
    const auto* impl = static_cast<const std::byte*>(*payload(tensor));
    for (const int offset : {0, 64, 128, 191}) __builtin_prefetch(impl + offset);
  }
  // After its counts, a TensorImpl points to its storage, its autograd data and its version. A word
  // that is no pointer does no harm.
  [[gnu::always_inline]] void prefetch_parts(nb::handle tensor) const {
    const auto* words = static_cast<const std::byte* const*>(*payload(tensor));
    for (const int word : {2, 3, 4, 5}) __builtin_prefetch(words[word]);
  }

 private:
  // An at::Tensor is one pointer, to its c10::TensorImpl.
  using Impl = const void*;

  const Impl* payload(nb::handle tensor) const {
    return reinterpret_cast<const Impl*>(reinterpret_cast<const std::byte*>(tensor.ptr()) +
                                         offset_);
  }

  std::size_t offset_ = 0;  // of the at::Tensor in the Python object
  bool (*is_negated_)(const Impl*) = nullptr;
  void (*count_write_)(const Impl*) = nullptr;
  bool (*requires_grad_)(Impl) = nullptr;
  bool (*is_grad_enabled_)() = nullptr;
  const Impl* (*tangent_)(Impl, std::uint64_t level, const Impl*) = nullptr;
  std::int64_t (*dispatch_modes_)() = nullptr;
  const void* const* (*jit_trace_)() = nullptr;  // a shared_ptr, whose first word is the pointer
  Impl undefined_ = nullptr;
};

}  // namespace opreg::python
