// Device memory is host memory. A CUdeviceptr is passed as a pointer is, so it is declared as one.
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>

#include "allocation.h"
#include "call.h"

namespace test_driver {
namespace {

using enum Call::Needs;

// Sizes by start address, highest first.
auto& allocations() {
  static auto* const sizes = new std::map<const char*, std::size_t, std::greater<>>;
  return *sizes;
}

bool is_allocated(const char* address, std::size_t bytes) {
  const auto block = allocations().lower_bound(address);
  return bytes == 0 ||
         (block != allocations().end() && address - block->first + bytes <= block->second);
}

Result allocate(Call& call, char** address, std::size_t bytes) {
  return call.note("bytes", bytes).run([&] {
    if (bytes == 0) return invalid_value;
    char* block = new_allocation(bytes);
    if (block == nullptr) return out_of_memory;
    *address = block;
    call.note("address", block);
    return success;
  });
}

Result release(Call& call, char* address) {
  return call.note("address", address).run([&] {
    if (address != nullptr && allocations().erase(address) == 0) return invalid_value;
    std::free(address);
    return success;
  });
}

template <class Body>
Result on_memory(const char* name, const char* address, std::size_t bytes, const Body& body) {
  return Call(name, context).note("address", address).note("bytes", bytes).run([&] {
    if (!is_allocated(address, bytes)) return invalid_value;
    if (bytes != 0) body();
    return success;
  });
}

}  // namespace

char* new_allocation(std::size_t bytes) {
  void* block = nullptr;
  if (::posix_memalign(&block, 256, bytes) != 0) return nullptr;
  allocations()[static_cast<char*>(block)] = bytes;
  return static_cast<char*>(block);
}

DRIVER_API cuMemAlloc_v2(char** address, std::size_t bytes) {
  Call call("cuMemAlloc", context);
  return allocate(call, address, bytes);
}

DRIVER_API cuMemAllocAsync(char** address, std::size_t bytes, void* stream) {
  return allocate(Call("cuMemAllocAsync", context).note("stream", stream), address, bytes);
}

DRIVER_API cuMemFree_v2(char* address) {
  Call call("cuMemFree", context);
  return release(call, address);
}

DRIVER_API cuMemFreeAsync(char* address, void* stream) {
  return release(Call("cuMemFreeAsync", context).note("stream", stream), address);
}

DRIVER_API cuMemsetD8_v2(char* address, unsigned char value, std::size_t bytes) {
  return on_memory("cuMemsetD8", address, bytes, [&] { std::memset(address, value, bytes); });
}

DRIVER_API cuMemcpyHtoD_v2(char* address, const void* host, std::size_t bytes) {
  return on_memory("cuMemcpyHtoD", address, bytes, [&] { std::memcpy(address, host, bytes); });
}

DRIVER_API cuMemcpyDtoH_v2(void* host, const char* address, std::size_t bytes) {
  return on_memory("cuMemcpyDtoH", address, bytes, [&] { std::memcpy(host, address, bytes); });
}

// An address in no allocation is the host's.
DRIVER_API cuMemcpyAsync(char* address, const char* source, std::size_t bytes, void* stream) {
  Call call("cuMemcpyAsync", context);
  return call.note("address", address).note("bytes", bytes).note("stream", stream).run([&] {
    const auto overruns = [&](const char* at) {
      return is_allocated(at, 1) && !is_allocated(at, bytes);
    };
    if (overruns(address) || overruns(source)) return invalid_value;
    std::memcpy(address, source, bytes);
    return success;
  });
}

DRIVER_API cuMemcpyDtoD_v2(char* address, const char* source, std::size_t bytes) {
  return on_memory("cuMemcpyDtoD", address, bytes, [&] { std::memcpy(address, source, bytes); });
}

}  // namespace test_driver
