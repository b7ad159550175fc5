#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cache/bundle.h"
#include "cache/store.h"
#include "registry/resolve/code.h"

// Code in bundles: cache entries, tagged with their target. They are grouped by name and not by
// key, so that one made from other sources is found, and can be explained.
namespace opreg {

// "cuda/NAME/VARIANT" or "host/NAME/VARIANT"
std::string group_of(const Part& part);

// Holds nothing that depends on the time, or on where the op and opreg are.
Entry entry_for_bundle(const Part& part, Code code);

Entry read_bundled_entry(const Bundle& bundle, const BundleItem& item);

// How the entry's sources differ from the op's, as far as this machine has those.
std::optional<std::string> why_stale(const Label& label, const Part& part, const Store& cache);

// The op's entries in OPREG_BUNDLES, of any variant, that match its sources.
std::vector<Entry> current_bundled_entries(const Manifest& op);

}  // namespace opreg
