#pragma once

#include <opreg/tensor.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

// What a kernel may need besides its launch.
namespace opreg {

using GpuFacts = opreg_gpu_facts;

OPREG_API GpuFacts gpu_facts(Device device);

// A CUtensorMap. Pass it by value, to a `const __grid_constant__` parameter.
struct alignas(128) TensorMap {
  std::array<std::uint64_t, 16> opaque;
};

struct TensorMapConfig {
  Extents box;            // the elements that one copy moves, in the order of the tensor's axes
  int swizzle = 0;        // 32, 64 or 128 bytes
  int l2_promotion = 0;   // 64, 128 or 256 bytes
  bool nan_fill = false;  // what lies outside the tensor reads as NaN, and not as zero
};

// Describes the tensor to the tensor memory accelerator (TMA) of sm_90 and later. A kernel gives
// its coordinates in the opposite order: the last axis first.
OPREG_API TensorMap tensor_map(const Tensor& tensor, const TensorMapConfig& config);

// A `__device__` or `__constant__` variable of a loaded op.
class OPREG_API Symbol {
 public:
  Symbol(const std::string& name, Device device, void* address, std::size_t size)
      : name_(&name), device_(device), address_(address), size_(size) {}

  void* address() const { return address_; }
  std::size_t size() const { return size_; }

  // Queues a copy on the stream. The bytes may be on the host or on the GPU.
  void write(std::span<const std::byte> bytes, void* stream = nullptr,
             std::size_t offset = 0) const;
  // Copies after the stream's earlier work, and waits.
  void read(std::span<std::byte> bytes, void* stream = nullptr, std::size_t offset = 0) const;

 private:
  std::byte* part(std::size_t offset, std::size_t size) const;

  const std::string* name_;
  Device device_;
  void* address_;
  std::size_t size_;
};

}  // namespace opreg
