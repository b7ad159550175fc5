#pragma once

#include <string_view>

#include "registry/image/image.h"

namespace opreg {

// Whether the bytes start as an ELF file of GPU machine code does.
bool is_cubin(std::string_view bytes);

ImageFacts read_cubin(std::string_view bytes);

// What the start of a cubin tells: no kernels, perhaps no suffix, and the toolkit only if `start`
// reaches far enough.
ImageFacts peek_cubin(std::string_view start);

}  // namespace opreg
