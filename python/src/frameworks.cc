#include "python/src/frameworks.h"

#include <array>
#include <bit>
#include <unordered_map>

#include "support/fail.h"

namespace opreg::python {
namespace {

const dlpack::ExchangeTable* table_in(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return nullptr;
  const auto* table = static_cast<const dlpack::ExchangeTable*>(
      PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (table != nullptr && table->version.major != dlpack::major_version) table = table->older;
  return table;
}

std::optional<Framework> describe(nb::handle sample) {
  nb::object said = nb::module_::import_("opreg._frameworks").attr("framework_of")(sample.type());
  if (said.is_none()) return std::nullopt;
  const auto kept = [&](const char* name) { return nb::getattr(said, name).release(); };
  Framework framework{.told = kept("told"),
                      .share = kept("share"),
                      .current_stream = kept("current_stream"),
                      .table = table_in(said.attr("table")),
                      .immutable = nb::cast<bool>(said.attr("immutable")),
                      .is_torch = nb::hasattr(said, "library")};
  framework.needs_stream = framework.table == nullptr && nb::cast<bool>(said.attr("needs_stream"));
  if (framework.is_torch) {
    framework.shortcuts = TorchShortcuts::find(said.attr("library"), sample);
  }
  framework.python = said.release();
  return framework;
}

PyObject* interned(const char* name) {
  return checked(PyUnicode_InternFromString(name)).release().ptr();
}

// tensor.__dlpack__(stream=told, max_version=(1, 0), copy=False)
nb::object exported(nb::handle tensor, nb::handle told) {
  static PyObject* const method = interned("__dlpack__");
  static PyObject* const version = nb::make_tuple(dlpack::major_version, 0).release().ptr();
  static PyObject* const keywords =
      PyTuple_Pack(3, interned("stream"), interned("max_version"), interned("copy"));
  const std::array arguments = {tensor.ptr(), told.ptr(), version, Py_False};
  PyObject* capsule = PyObject_VectorcallMethod(method, arguments.data(), 1, keywords);
  if (capsule != nullptr || PyErr_ExceptionMatches(PyExc_TypeError) == 0) return checked(capsule);
  // It is older than DLPack 1.0.
  PyErr_Clear();
  return tensor.attr(method)(nb::arg("stream") = told);
}

}  // namespace

void* stream_address(nb::handle value) {
  // As CuPy and torch name it.
  static const std::array attributes = {interned("ptr"), interned("cuda_stream")};
  nb::object number = nb::borrow(value);
  for (const nb::handle attribute : attributes) {
    if (!PyLong_Check(number.ptr())) number = nb::getattr(value, attribute, value);
  }
  if (!PyLong_Check(number.ptr()) && nb::hasattr(value, "__cuda_stream__")) {
    number = value.attr("__cuda_stream__")()[1];
  }
  std::uintptr_t address = 0;
  if (!PyLong_CheckExact(number.ptr()) || !nb::try_cast(number, address)) {
    fail(ErrorKind::invalid, "stream must be a CUDA stream or its address, and is {}",
         nb::repr(value).c_str());
  }
  return std::bit_cast<void*>(address);
}

nb::object Framework::capsule_of(nb::handle tensor, void* stream) const {
  if (!share.is_none()) return share(tensor);
  if (!needs_stream) return exported(tensor, told);
  return exported(tensor, python.attr("to_tell")(tensor, std::bit_cast<std::uintptr_t>(stream)));
}

void* Framework::stream_on(int gpu) const {
  // NumPy has none, and may still hold managed memory.
  if (table == nullptr) {
    return current_stream.is_none() ? nullptr : stream_address(current_stream(gpu));
  }
  void* stream = nullptr;
  if (table->current_stream(OPREG_CUDA, gpu, &stream) != 0) nb::raise_python_error();
  return stream;
}

bool Framework::needs_gradient(nb::handle tensor) const {
  return shortcuts ? shortcuts->needs_gradient(tensor)
                   : nb::cast<bool>(python.attr("needs_gradient")(tensor));
}

bool Framework::has_tangent(nb::handle tensor) const {
  return shortcuts ? shortcuts->has_tangent(tensor)
                   : nb::cast<bool>(python.attr("has_tangent")(tensor));
}

void Framework::refuse_if_tracing() const {
  if (!shortcuts || shortcuts->may_be_tracing()) python.attr("refuse_if_tracing")();
}

void Framework::count_write(nb::handle tensor) const {
  if (shortcuts) return shortcuts->count_write(tensor);
  python.attr("count_write")(tensor);
}

const Framework* framework_of(nb::handle value) {
  // Guarded by the GIL. The types are kept alive, so that no other takes the address of one.
  static auto& known = *new std::unordered_map<PyObject*, std::optional<Framework>>;
  static const std::pair<PyObject* const, std::optional<Framework>>* last = nullptr;

  const nb::handle type = value.type();
  if (last == nullptr || last->first != type.ptr()) {
    auto found = known.find(type.ptr());
    if (found == known.end()) {
      const std::optional<Framework> described = describe(value);
      found = known.emplace(type.inc_ref().ptr(), described).first;
    }
    last = &*found;
  }
  return last->second ? &*last->second : nullptr;
}

}  // namespace opreg::python
