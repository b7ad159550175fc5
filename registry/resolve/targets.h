#pragma once

#include <opreg/manifest.h>

#include <optional>
#include <string>
#include <vector>

#include "builders/nvrtc/toolkit.h"

// Which targets an op, a GPU and a toolkit allow. These touch nothing.
namespace opreg {

// Whether code for this arch is within the op's `archs`.
bool allows(const ArchSet& archs, const Arch& arch);

// What could be compiled for a GPU of this capability, the best first. It has "a" and "f" targets
// only where the op names them.
std::vector<Arch> targets_for(const ArchSet& archs, Version capability);

// Whether this release knows of a GPU with that capability.
bool is_released(const Arch& arch);

// What `--arch` builds. A plain cubin arch stands for its GPU: sm_90 gives an op's sm_90a.
std::optional<Arch> target_named(const ArchSet& archs, const Arch& named);

// Why the toolkit's code for this target cannot be had, or would not run on the GPU.
std::optional<std::string> why_not(const Toolkit& toolkit, const Arch& target, const Gpu& gpu);

// The command that installs a toolkit for this target, or what else must change.
std::string toolkit_advice(const Arch& target, const Gpu& gpu, bool with_linker = false);

}  // namespace opreg
