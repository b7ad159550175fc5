#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace opreg {

// Opens a shared library that is given as bytes, for good, and returns its dlopen handle.
//
// It loads from memory: then the code that runs is the code that was checked, a noexec cache does
// no harm, and clearing the cache cannot pull pages from under a running job.
void* open_host_library(const std::string& op, std::string_view bytes);

// The same, where the path that the loader knows it by must go on naming it. It comes from the file
// at `path` where that still holds the bytes: whoever opens that later then gets this library, and
// not a second copy.
void* open_extension_library(const std::string& op, std::string_view bytes,
                             const std::optional<std::string>& path = {});

// The path of a file in the cache that holds these bytes.
std::string provide_library(std::string_view bytes);

}  // namespace opreg
