#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>

namespace opreg {

// Memory for one call's bookkeeping: on the stack, unless the call is a large one.
class StackArena : public std::pmr::monotonic_buffer_resource {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): clearing it would cost each launch
  StackArena()
      : monotonic_buffer_resource(&bytes_, sizeof bytes_, std::pmr::new_delete_resource()) {}

 private:
  alignas(std::max_align_t) std::array<std::byte, 2048> bytes_;
};

}  // namespace opreg
