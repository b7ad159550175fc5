#pragma once

#include <opreg/manifest.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "registry/manifest/field.h"

namespace opreg {

// Each parameter's value, in the manifest's order. Of a fixed size, so that finding a variant that
// is already loaded allocates nothing.
using VariantValues = std::array<std::int64_t, 24>;

std::vector<VariantParameter> read_variants(const Field& table);

// The op's own values, overridden by the settings. Throws on what the manifest does not allow.
VariantValues values_for(const Manifest& op, Settings settings = {});
Manifest with_values(Manifest op, const VariantValues& values);

// The reverse of `variant_name`. Throws where the op no longer has that variant.
Manifest variant_named(const Manifest& op, std::string_view name);

// NAME=VALUE for each macro that tells the sources their variant.
std::vector<std::string> variant_defines(const Manifest& op);

}  // namespace opreg
