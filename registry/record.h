#pragma once

#include <opreg/manifest.h>

#include <string>
#include <vector>

// What a run loaded: a text file of the lines in record_line.h, which many processes may add to.
namespace opreg {

// Adds this variant to the file that OPREG_RECORD names, unless it is there. A file that cannot be
// written costs a warning, never the load.
void record_load(const Manifest& op);

// Each op with its variant chosen, in the file's order.
std::vector<Manifest> read_record(const std::string& path);

}  // namespace opreg
