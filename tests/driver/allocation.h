#pragma once

#include <cstddef>

namespace test_driver {

// Device memory that copies accept. Null where there is no room.
char* new_allocation(std::size_t bytes);

}  // namespace test_driver
