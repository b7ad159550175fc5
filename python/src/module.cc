#include <opreg/error.h>

#include "python/src/binding.h"

NB_MODULE(_core, module) {
  using namespace opreg::python;

  // Loaded ops stay until the process ends, by design.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const opreg::Error&) {
      raise_in_python();
    }
  });

  module.attr("__version__") = OPREG_VERSION;
  bind_ops(module);
  bind_extensions(module);
  bind_functions(module);
  bind_kernels(module);
  bind_manifests(module);
  bind_gpus(module);
  bind_builds(module);
  bind_cache(module);
  bind_questions(module);
  bind_devices(module);
}
