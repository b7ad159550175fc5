#pragma once

#include <optional>
#include <string>
#include <vector>

#include "registry/resolve/lookup.h"

// Where code is on a remote, and one look for it.
namespace opreg {

// Under which name a remote lists code for this target. Each GPU's cubins have their own, so that
// jobs which push for different GPUs never write the same object. All PTX shares one, since a GPU
// can take that of any older one.
std::string shelf_of(const std::string& target);

// Those that may hold code for the destination, the best first.
std::vector<std::string> shelves_for(const Part& part, const Destination& destination);

struct Fetched {
  Entry entry;
  Code code;
};

// The best that fits, from any toolkit. `lookup` hears what is turned down. Throws where the remote
// cannot be used.
std::optional<Fetched> search_remote(const Part& part, const Destination& destination,
                                     const Store& cache, Lookup& lookup, const Trace& trace);

}  // namespace opreg
