#pragma once

#include <opreg/arch.h>

#include <optional>
#include <string>

#include "registry/image/image.h"

// The one place that decides whether code can run. docs/compatibility.md states the rules.
namespace opreg {

// Why the image cannot run, as a clause: "a cubin runs only within its major version". Nothing
// where it can. PTX with a toolkit but no ISA, as when a build is only planned, is judged by the
// ISA that this toolkit writes.
std::optional<std::string> misfit(const ImageFacts& image, const Gpu& gpu);
std::optional<std::string> misfit(CpuLevel image, CpuLevel cpu);

// Whether misfit() looks at an image's kernels for this GPU. Finding them takes the whole image.
bool limits_parameters(const Gpu& gpu);

// The order of choice among archs that fit one GPU: cubins before PTX, then the newer, then the
// more specific.
bool is_better(const Arch& first, const Arch& second);

}  // namespace opreg
