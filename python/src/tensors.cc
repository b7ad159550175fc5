#include "python/src/tensors.h"

#include <fmt/format.h>
#include <opreg/stream.h>

#include <algorithm>
#include <bit>

#include "python/src/scalars.h"
#include "support/fail.h"

namespace opreg::python {
namespace {

// Null and CU_STREAM_LEGACY are one stream.
bool same_stream(void* first, void* second) {
  return first == second ||
         (std::bit_cast<std::uintptr_t>(first) | std::bit_cast<std::uintptr_t>(second)) == 1;
}

nb::object owner_of(dlpack::Managed* managed) {
  return nb::capsule(managed, [](void* address) noexcept {
    auto* tensor = static_cast<dlpack::Managed*>(address);
    if (tensor->release != nullptr) tensor->release(tensor);
  });
}

nb::object make_by_table(const dlpack::ExchangeTable& table, const Tensor& like, DType dtype,
                         const Extents& shape) {
  opreg_tensor model{.device_type = like.device().is_gpu() ? OPREG_CUDA : OPREG_CPU,
                     .device_id = like.device().index,
                     .ndim = static_cast<std::int32_t>(shape.size()),
                     .dtype_code = static_cast<std::uint8_t>(static_cast<unsigned>(dtype) >> 8U),
                     .dtype_bits = static_cast<std::uint8_t>(dtype),
                     .dtype_lanes = 1,
                     .shape = shape.begin()};
  std::string problem;
  const auto set_error = [](void* context, const char*, const char* message) {
    *static_cast<std::string*>(context) = message;
  };
  dlpack::Managed* made = nullptr;
  if (table.allocate(&model, &made, &problem, set_error) != 0) {
    fail(ErrorKind::failed, "cannot allocate a tensor: {}", problem);
  }
  void* object = nullptr;
  table.adopt(made, &object);
  return checked(static_cast<PyObject*>(object));
}

}  // namespace

void CallTensors::Item::refuse(std::string problem) const {
  throw Refusal{argument, position < 0 ? std::nullopt : std::optional<std::size_t>(position),
                std::move(problem)};
}

CallTensors::CallTensors(std::size_t capacity, std::optional<void*> stream,
                         std::pmr::memory_resource& memory)
    : memory_(&memory),
      capacity_(capacity),
      views_(memory_.allocate(capacity)),
      items_(&memory),
      stream_(stream),
      stream_is_given_(stream.has_value()) {
  items_.reserve(capacity);
}

CallTensors::~CallTensors() { memory_.deallocate(views_, capacity_); }

const Tensor* CallTensors::add(nb::handle value, bool written, std::size_t argument,
                               std::optional<std::size_t> position) {
  if (items_.size() == capacity_) throw Refusal{argument, position, "grew during the call"};
  Item& item = items_.emplace_back();
  item.value = nb::borrow(value);
  item.argument = static_cast<std::uint32_t>(argument);
  item.position = position ? static_cast<std::int32_t>(*position) : -1;
  item.written = written;
  item.framework = framework_of(value);
  if (item.framework == nullptr) item.refuse(fmt::format("is {}, not a tensor", kind_of(value)));
  Tensor* place = views_ + items_.size() - 1;
  if (!item.framework->needs_stream) view(item, place);
  return place;
}

// Each stage reads only what the one before it asked for.
void CallTensors::prefetch(std::span<PyObject* const> upcoming) const {
  constexpr std::size_t lead = 6;
  if (upcoming.size() <= 3 * lead || items_.empty()) return;
  const Item& last = items_.back();
  const auto& torch = last.framework->shortcuts;
  const auto is_alike = [&](PyObject* item) { return Py_TYPE(item) == Py_TYPE(last.value.ptr()); };
  __builtin_prefetch(upcoming[3 * lead]);
  if (torch && is_alike(upcoming[2 * lead])) torch->prefetch_impl(upcoming[2 * lead]);
  if (torch && is_alike(upcoming[lead])) torch->prefetch_parts(upcoming[lead]);
}

void CallTensors::finish() {
  const auto torch =
      std::ranges::find_if(items_, [](const Item& item) { return item.framework->is_torch; });
  if (torch != items_.end()) torch->framework->refuse_if_tracing();
  for (std::size_t i = 0; i < items_.size(); ++i) {
    Item& item = items_[i];
    const Framework& framework = *item.framework;
    if (framework.needs_stream) view(item, views_ + i);
    if (item.written && framework.is_torch) framework.count_write(item.value);
  }
}

void CallTensors::wait_if_needed() const {
  if (to_wait_for_) synchronize(*to_wait_for_, stream());
}

std::uint64_t CallTensors::through_table(Item& item, opreg_tensor& tensor) {
  const dlpack::ExchangeTable& table = *item.framework->table;
  // A bare view has no flags. torch has no read-only tensors, so there it loses nothing.
  if (table.view != nullptr && (item.framework->is_torch || !item.written)) {
    if (table.view(item.value.ptr(), &tensor) != 0) nb::raise_python_error();
    return 0;
  }
  dlpack::Managed* shared = nullptr;
  if (table.share(item.value.ptr(), &shared) != 0) nb::raise_python_error();
  item.capsule = owner_of(shared);
  tensor = shared->tensor;
  return shared->flags;
}

// The capsule is left unconsumed, so it frees what it holds by itself.
std::uint64_t CallTensors::through_capsule(Item& item, opreg_tensor& tensor) const {
  item.capsule = item.framework->capsule_of(item.value, stream());
  PyObject* capsule = item.capsule.ptr();
  const char* name = PyCapsule_GetName(capsule);
  const void* contents = PyCapsule_GetPointer(capsule, name);
  if (contents == nullptr) nb::raise_python_error();
  const std::string_view kind = name != nullptr ? name : "";
  if (kind == "dltensor") {
    tensor = *static_cast<const opreg_tensor*>(contents);
    return 0;
  }
  if (kind != "dltensor_versioned") item.refuse("gives a capsule that is used, or not DLPack's");
  const auto* shared = static_cast<const dlpack::Managed*>(contents);
  if (shared->version.major != dlpack::major_version) {
    item.refuse(fmt::format("comes as DLPack {}, and opreg reads DLPack 1", shared->version.major));
  }
  tensor = shared->tensor;
  return shared->flags;
}

void CallTensors::follow_stream(const Item& item, Device device) {
  const Framework& framework = *item.framework;
  if (framework.needs_stream) to_wait_for_ = device;
  if (stream_is_given_ || framework.needs_stream || stream_asked_of_ == &framework) return;
  stream_asked_of_ = &framework;
  void* current = framework.stream_on(device.index);
  if (!stream_) std::tie(stream_, stream_device_) = std::pair(current, device);
  // Tensors on two GPUs get a better message later.
  if (!same_stream(*stream_, current) && device == stream_device_) {
    item.refuse(
        "is of a framework whose current stream is not that of the tensors before it; make "
        "them one stream, or pass stream=");
  }
}

void CallTensors::view(Item& item, Tensor* place) {
  const Framework& framework = *item.framework;
  try {
    opreg_tensor tensor{};
    const std::uint64_t flags =
        framework.table != nullptr ? through_table(item, tensor) : through_capsule(item, tensor);
    if ((flags & dlpack::copied_flag) != 0) item.refuse("is shared only as a copy");
    if (framework.is_torch &&
        (!framework.shortcuts || framework.shortcuts->is_negated(item.value) ||
         tensor.dtype_code == dlpack::complex_code)) {
      framework.python.attr("check_values")(item.value);
    }
    if (tensor.device_type == dlpack::pinned_host_memory) tensor.device_type = OPREG_CPU;
    if (tensor.device_type == dlpack::managed_memory) tensor.device_type = OPREG_CUDA;
    new (place) Tensor(Tensor::from_dlpack(&tensor));
    if (tensor.data == nullptr && place->size() != 0) item.refuse("has no memory");
    if (framework.immutable || (flags & dlpack::read_only_flag) != 0) {
      *place = Tensor(static_cast<const void*>(place->data()), place->dtype(), place->shape(),
                      place->device(), place->strides());
    }
    if (place->device().is_gpu()) follow_stream(item, place->device());
  } catch (const Error& error) {
    item.refuse(fmt::format("cannot be passed: {}", error.what()));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    item.refuse(text(framework.python.attr("why_not")(item.value, error.value())));
  }
}

std::pair<nb::object, Tensor> CallTensors::make(std::size_t argument, DType dtype,
                                                const Extents& shape) {
  const Item& first = items_.front();
  const Framework& framework = *first.framework;
  Item made{{}, nullptr, static_cast<std::uint32_t>(argument), -1, true};
  // What torch's table makes is foreign memory to torch, which record_stream would not protect.
  if (framework.table != nullptr && !framework.is_torch) {
    made.value = make_by_table(*framework.table, *views_, dtype, shape);
  } else {
    nb::list sizes;
    for (const std::int64_t size : shape) sizes.append(size);
    made.value = framework.python.attr("empty")(first.value, sizes, to_str(to_string(dtype)));
  }
  made.framework = framework_of(made.value);
  if (made.framework == nullptr) {
    made.refuse(fmt::format("must be given, as opreg cannot make {}", kind_of(first.value)));
  }
  Tensor tensor = *views_;
  view(made, &tensor);
  // JAX, for one, gives float32 for float64 unless it is told otherwise.
  if (tensor.dtype() != dtype || tensor.shape() != shape || !tensor.is_contiguous() ||
      tensor.device() != views_->device()) {
    made.refuse(fmt::format("must be contiguous {} on {}, and its framework made {} on {}",
                            to_string(dtype), to_string(views_->device()),
                            to_string(tensor.dtype()), to_string(tensor.device())));
  }
  // Nobody has seen it yet, so even an immutable one may be filled.
  return {made.value, {tensor.data(), dtype, shape, tensor.device()}};
}

}  // namespace opreg::python
