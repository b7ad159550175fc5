#pragma once

#include <string_view>

#include "registry/image/image.h"

namespace opreg {

// Whether the first thing after any comments is PTX's version directive.
bool is_ptx(std::string_view bytes);

// Without the byte order mark that an editor may add, or the NULs that a compiler does.
std::string_view ptx_text(std::string_view bytes);

ImageFacts read_ptx(std::string_view bytes);

}  // namespace opreg
