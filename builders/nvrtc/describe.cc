#include "builders/nvrtc/describe.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include "support/fail.h"

namespace opreg {
namespace {

constexpr const char* runtime_header = "cuda_runtime_api.h";
constexpr const char* cccl_header = "cuda/std/__cccl/version.h";

// One header from each of the packages that a toolkit's headers are split among.
constexpr std::array landmarks = {"cuda_fp16.h", "cuda/std/type_traits", "crt/mma.h"};

// uv and Bazel can link each file of a wheel into place, and only there do the wheels meet.
std::string folder_of(const std::string& library) {
  const bool in_wheel = name_of(parent_of(parent_of(parent_of(library)))) == "nvidia";
  return parent_of(in_wheel ? library : real_path(library));
}

bool is_header(std::string_view name) { return name.ends_with(".h") || name.ends_with(".hpp"); }

// By lines, as it stands near the top of a large file.
int runtime_major_in(const std::string& folder) {
  constexpr std::string_view definition = "#define CUDART_VERSION";
  std::ifstream header(path_in(folder, runtime_header));
  for (std::string line; std::getline(header, line);) {
    if (const auto at = line.find(definition); at != std::string::npos) {
      return static_cast<int>(std::strtol(&line[at + definition.size()], nullptr, 10) / 1000);
    }
  }
  return 0;
}

// Stands for the builds of the packages in these folders: hundreds of headers are read in a build,
// too many to check at each load. It holds no path or time, so equal installs agree.
Digest fingerprint(const std::vector<std::string>& folders) {
  Hasher hasher;
  for (const std::string& folder : folders) {
    for (const std::string& name : names_in(folder)) {
      const std::string path = path_in(folder, name);
      if (!name.starts_with("__")) hasher.add(name);  // not Python's leavings
      if (is_header(name)) hasher.add(std::to_string(stamp_of(path).value_or(Stamp{}).size));
    }
    hasher.add(read_file(path_in(folder, cccl_header)).value_or(""));
  }
  return hasher.digest();
}

void fill_in(Toolkit& toolkit) {
  const auto watch = [&](const std::string& path) {
    toolkit.watched.push_back({path, stamp_of(path)});
  };
  watch(toolkit.library);
  const Nvrtc nvrtc(toolkit.library);
  toolkit.major = nvrtc.major();
  toolkit.minor = nvrtc.minor();
  if (!nvrtc.is_at_least(12, 0)) fail(ErrorKind::unfit, "opreg needs NVRTC 12.0 or later");

  watch(nvrtc.builtins_path());
  if (!is_file(nvrtc.builtins_path()))
    fail(ErrorKind::unfit, "{} is missing", nvrtc.builtins_path());

  // A folder's time changes when a package adds, replaces or removes a file in it.
  for (const std::string& place : header_places(toolkit.library)) watch(place);
  toolkit.include_dirs = header_folders(toolkit.library, toolkit.major);
  for (const std::string& folder : toolkit.include_dirs) {
    if (is_file(path_in(folder, cccl_header))) watch(path_in(folder, cccl_header));
  }
  toolkit.linker = linker_path(toolkit.library, toolkit.major);
  watch(toolkit.linker);
  if (is_file(toolkit.linker)) {
    toolkit.linker_identity = fmt::format("nvJitLink (build {})", build_id_of(toolkit.linker));
  } else {
    toolkit.linker.clear();
  }
  toolkit.archs = nvrtc.archs();
  toolkit.identity =
      fmt::format("NVRTC {}.{} (build {}, headers {:.16})", toolkit.major, toolkit.minor,
                  build_id_of(toolkit.library), fingerprint(toolkit.include_dirs).hex());
}

}  // namespace

std::vector<std::string> header_places(const std::string& library) {
  const std::string prefix = parent_of(folder_of(library));
  if (name_of(prefix) == "cuda_nvrtc") {
    const std::string wheels = parent_of(prefix);
    return {wheels + "/cuda_runtime/include", wheels + "/cuda_cccl/include",
            wheels + "/cuda_nvcc/include"};
  }
  // Debian keeps libraries one level further down, in lib/x86_64-linux-gnu.
  std::string include = path_in(name_of(prefix) == "lib" ? parent_of(prefix) : prefix, "include");
  if (const std::string conda = prefix + "/targets/x86_64-linux/include"; is_folder(conda)) {
    include = conda;
  }
  return {include, include + "/cccl"};
}

std::vector<std::string> header_folders(const std::string& library, int major) {
  std::vector<std::string> folders;
  for (const std::string& place : header_places(library)) {
    if (const int found = runtime_major_in(place); found != 0 && found != major) return {};
    const auto is_here = [&](const char* header) { return is_file(path_in(place, header)); };
    if (std::ranges::any_of(landmarks, is_here)) folders.push_back(real_path(place));
  }
  return folders;
}

std::vector<std::string> own_headers(const std::vector<std::string>& folders) {
  std::vector<std::string> paths;
  for (const std::string& folder : folders) {
    for (const char* own : {"cccl", "cooperative_groups", "crt", "cub", "cuda", "nv", "thrust"}) {
      paths.push_back(path_in(folder, own));
    }
    for (const std::string& name : names_in(folder)) {
      if (is_header(name)) paths.push_back(path_in(folder, name));
    }
  }
  return paths;
}

std::string linker_path(const std::string& library, int major) {
  std::string folder = folder_of(library);
  if (name_of(parent_of(folder)) == "cuda_nvrtc")
    folder = parent_of(parent_of(folder)) + "/nvjitlink/lib";
  return fmt::format("{}/libnvJitLink.so.{}", folder, major);
}

Toolkit describe_toolkit(const std::string& library) {
  Toolkit toolkit{.library = library};
  try {
    fill_in(toolkit);
  } catch (const Error& error) {
    toolkit.problem = error.what();
  }
  return toolkit;
}

}  // namespace opreg
