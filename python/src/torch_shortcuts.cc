#include "python/src/torch_shortcuts.h"

#include <dlfcn.h>

#include <cstdint>
#include <cstring>

namespace opreg::python {

std::optional<TorchShortcuts> TorchShortcuts::find(nb::handle library, nb::handle sample) {
  void* loaded = ::dlopen(text(library).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (loaded == nullptr) return std::nullopt;
  TorchShortcuts found;
  const auto has = [&]<class Symbol>(Symbol& symbol, const char* mangled) {
    symbol = reinterpret_cast<Symbol>(::dlsym(loaded, mangled));
    return symbol != nullptr;
  };
  // A mangled name holds the parameters' types, so a function that has changed is not found.
  if (!has(found.is_negated_, "_ZN2at6native6is_negERKNS_6TensorE") ||
      !has(found.count_write_, "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE") ||
      !has(found.requires_grad_, "_ZNK3c1010TensorImpl13requires_gradEv") ||
      !has(found.is_grad_enabled_, "_ZN3c108GradMode10is_enabledEv") ||
      !has(found.tangent_, "_ZNK3c1010TensorImpl8_fw_gradEmRKN2at10TensorBaseE") ||
      !has(found.dispatch_modes_, "_ZN3c104impl20TorchDispatchModeTLS9stack_lenEv") ||
      !has(found.jit_trace_, "_ZN5torch3jit6tracer15getTracingStateEv") ||
      !has(found.undefined_, "_ZN3c1019UndefinedTensorImpl10_singletonE")) {
    return std::nullopt;
  }

  // Python shows the pointer as _cdata. Its place in the object differs among releases.
  const auto pointer = nb::cast<std::uintptr_t>(sample.attr("_cdata"));
  const auto size = nb::cast<std::size_t>(sample.type().attr("__basicsize__"));
  for (found.offset_ = sizeof(PyObject); found.offset_ < size; found.offset_ += sizeof pointer) {
    if (std::memcmp(found.payload(sample), &pointer, sizeof pointer) == 0) return found;
  }
  return std::nullopt;
}

void TorchShortcuts::count_write(nb::handle tensor) const {
  try {
    count_write_(payload(tensor));
  } catch (const std::exception&) {  // NOLINT(*-empty-catch): inference tensors keep no count
  }
}

}  // namespace opreg::python
