#pragma once

#include <optional>
#include <span>
#include <string>

#include "cache/store.h"

namespace opreg {

// `first_change` for an entry's inputs. Where they are many, a note of their inodes, sizes and both
// times spares reading them again: no program can change a file and keep its ctime.
std::optional<std::string> first_change(const Store& store, const Candidate& candidate,
                                        std::span<const Input> inputs,
                                        std::span<const std::string> roots);

}  // namespace opreg
