#pragma once

#include <opreg/manifest.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// What an op's author looks at. `archs` is as in BuildOptions. None of these starts CUDA.
namespace opreg {

// As the assembler reported it. Shared memory is the static part.
struct KernelUsage {
  std::string name;
  int registers = 0;
  int shared_bytes = 0;
  int stack_bytes = 0;
  int spill_store_bytes = 0;
  int spill_load_bytes = 0;
};

struct BuildInfo {
  std::string target;
  std::string variant;
  std::string compiler;
  std::size_t size = 0;
  std::vector<KernelUsage> kernels;  // none for PTX, prebuilt images and host code
};

// Those in the cache and in bundles, of any variant, that match the sources as they are now.
OPREG_API std::vector<BuildInfo> cached_builds(const Manifest& op);

// Of the device code, built where it is not yet.
OPREG_API std::vector<BuildInfo> builds_for(const Manifest& op, std::string_view archs);

struct Artifact {
  std::string name;
  std::string bytes;
};

// For each target the cubin, its PTX and the compiler's log; and the host library.
OPREG_API std::vector<Artifact> dump_op(const Manifest& op, std::string_view archs);

// compile_commands.json for Clang's tools, and the header that it names for host sources, as they
// must be to lie in `folder`. A source is shown for the first of `archs` that uses it.
OPREG_API std::vector<Artifact> editor_files(const Manifest& op, std::string_view archs,
                                             const std::string& folder);

}  // namespace opreg
