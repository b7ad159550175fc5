// What an op's host code is written against: the C++ face of abi.h. It needs no standard library.
// The namespace is `op`; `opreg` belongs to programs that load ops. See docs/host-code.md.
#pragma once

#include <opreg/abi.h>
#include <opreg/numeric.h>

namespace op {

// An argument that the function reads. It has been checked against its declaration.
class Tensor {
 public:
  explicit Tensor(const opreg_tensor* raw) : raw_(raw) {}

  // On the call's device. `Element` is not checked against dtype().
  template <class Element = void>
  const Element* data() const {
    return static_cast<const Element*>(raw_->data);
  }

  DType dtype() const { return static_cast<DType>(raw_->dtype_code << 8 | raw_->dtype_bits); }
  int rank() const { return raw_->ndim; }
  int64 shape(int axis) const { return raw_->shape[axis]; }
  int64 stride(int axis) const { return raw_->strides[axis]; }  // in elements

  int64 size() const {
    int64 elements = 1;
    for (int axis = 0; axis < rank(); ++axis) elements *= shape(axis);
    return elements;
  }

 private:
  const opreg_tensor* raw_;
};

// An argument declared with `written = true`.
class MutableTensor : public Tensor {
 public:
  using Tensor::Tensor;

  template <class Element = void>
  Element* data() const {
    return const_cast<Element*>(Tensor::data<Element>());
  }
};

template <class Item>
class List {
 public:
  struct Iterator {
    const opreg_tensor* at;

    Item operator*() const { return Item(at); }
    void operator++() { ++at; }
    bool operator!=(Iterator other) const { return at != other.at; }
  };

  List(const opreg_tensor* items, int64 size) : items_(items), size_(size) {}

  int64 size() const { return size_; }
  Item operator[](int64 position) const { return Item(items_ + position); }
  Iterator begin() const { return {items_}; }
  Iterator end() const { return {items_ + size_}; }

 private:
  const opreg_tensor* items_;
  int64 size_;
};

// Wide, so that a count which does not fit is refused and not wrapped.
struct Dim3 {
  Dim3(int64 width = 1, int64 height = 1, int64 depth = 1) : x(width), y(height), z(depth) {}

  int64 x, y, z;
};

struct LaunchConfig {
  Dim3 grid = 1;
  Dim3 block = 1;
  int64 shared = 0;  // bytes of dynamic shared memory
};

// One call of a host function. After its first failure, launches and loops do nothing, and the
// caller gets that failure as an exception.
class Call {
 public:
  explicit Call(opreg_call* raw) : raw_(raw) {}

  bool on_gpu() const { return raw_->device_type == OPREG_CUDA; }
  int device_index() const { return raw_->device_id; }
  void* stream() const { return raw_->stream; }

  // Queues a kernel that the manifest lists. A tensor stands for its data. Each argument must have
  // the size of the kernel's parameter. An empty grid does nothing.
  template <class... Arguments>
  void launch(const char* kernel, const LaunchConfig& config, const Arguments&... arguments) {
    launch_values(kernel, config, kernel_value(arguments)...);
  }

  // Calls body(begin, end) on several threads, with ranges that cover [0, count) once and start at
  // multiples of `grain`.
  template <class Body>
  void parallel_for(int64 count, int64 grain, Body body) {
    const auto run = [](void* state, int64 begin, int64 end) {
      (*static_cast<const Body*>(state))(begin, end);
    };
    raw_->host->parallel_for(raw_, count, grain, run, &body);
  }

  // Unset memory on the call's device, for the work that this call queues. Null on failure.
  template <class Element>
  Element* scratch(int64 count) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, sizeof(Element), &bytes)) {
      fail("the size of the scratch memory is negative or too large");
      return nullptr;
    }
    return static_cast<Element*>(raw_->host->scratch(raw_, bytes));
  }

  // These two return, and so should the function: `return call.refuse("x", "must be a matrix");`
  void refuse(const char* argument, const char* reason) {
    raw_->host->fail(raw_, argument, reason);
  }
  void fail(const char* reason) { raw_->host->fail(raw_, nullptr, reason); }

 private:
  static const void* kernel_value(Tensor tensor) { return tensor.data(); }
  static void* kernel_value(MutableTensor tensor) { return tensor.data(); }
  template <class Item>
  static void kernel_value(const List<Item>&) {
    static_assert(sizeof(Item) == 0, "a list is not on the GPU; pass its tensors' data");
  }
  template <class Value>
  static Value kernel_value(const Value& value) {
    static_assert(__is_trivially_copyable(Value), "a kernel's arguments are copied as bytes");
    return value;
  }

  template <class... Values>
  void launch_values(const char* kernel, const LaunchConfig& config, const Values&... values) {
    const auto& [grid, block, shared] = config;
    if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
    // What is out of range stays so, for libopreg to refuse.
    const auto narrow = [](int64 n) { return static_cast<uint32>(min<uint64>(n, UINT32_MAX)); };
    const void* const addresses[] = {&values..., nullptr};
    const size_t sizes[] = {sizeof(Values)..., 0};  // NOLINT(*-sizeof-expression)
    const opreg_launch request{kernel,
                               {narrow(grid.x), narrow(grid.y), narrow(grid.z)},
                               {narrow(block.x), narrow(block.y), narrow(block.z)},
                               narrow(shared),
                               sizeof...(Values),
                               addresses,
                               sizes};
    raw_->host->launch(raw_, &request);
  }

  opreg_call* raw_;
};

// For the entries that opreg generates from the manifest.
template <class Member>
Member unpack(const opreg_value& value) {
  if constexpr (__is_same(Member, double)) {
    return value.real;
  } else if constexpr (!__is_class(Member)) {
    return static_cast<Member>(value.integer);
  } else if constexpr (__is_base_of(Tensor, Member)) {
    return Member(value.tensors);
  } else {
    return Member(value.tensors, value.integer);
  }
}

// The level comes from what the compiler was allowed, not from what was asked for, and any one
// feature of a level counts as all of it.
#if defined(__AVX512F__)
#define OPREG_CPU_LEVEL 4
#elif defined(__AVX__) || defined(__BMI__) || defined(__BMI2__) || defined(__LZCNT__) || \
    defined(__MOVBE__)
#define OPREG_CPU_LEVEL 3
#elif defined(__SSE3__) || defined(__POPCNT__)
#define OPREG_CPU_LEVEL 2
#else
#define OPREG_CPU_LEVEL 1
#endif

[[gnu::used, gnu::section(".note.opreg"), gnu::aligned(4)]] static const struct {
  uint32 owner_size = sizeof OPREG_NOTE_OWNER;
  uint32 content_size = 2 * sizeof(uint32);
  uint32 type = OPREG_NOTE_TYPE;
  char owner[8] = OPREG_NOTE_OWNER;
  uint32 abi_version = OPREG_ABI_VERSION;
  uint32 cpu_level = OPREG_CPU_LEVEL;
} image_note{};

}  // namespace op
