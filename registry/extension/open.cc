#include <opreg/extension.h>
#include <sys/stat.h>

#include <map>
#include <mutex>

#include "registry/extension/linked_libraries.h"
#include "registry/extension/replace.h"
#include "registry/run/host_library.h"
#include "support/digest.h"
#include "support/files.h"

namespace opreg {
namespace {

struct Versions {
  std::vector<OpenLibrary> libraries;
  Digest last;
};

// Libraries outlast a fork, so a child keeps this.
struct Opened {
  std::recursive_mutex mutex;
  std::map<std::string, Versions> by_name;
};

bool is_program(const BuiltExtension& built) {
  return built.op.extension.value().form == ExtensionSpec::Form::program;
}

std::optional<std::string> file_if_possible(const BuiltExtension& built) {
  try {
    return extension_file(built);
  } catch (const Error&) {
    if (!built.build_folder.empty()) throw;
    return std::nullopt;
  }
}

void* open_first(const BuiltExtension& built, const std::optional<std::string>& file) {
  return open_with_libraries(built.op, built.bytes, [&] {
    return open_extension_library(built.op.name, built.bytes, file);
  });
}

}  // namespace

std::string extension_file(const BuiltExtension& built) {
  if (!built.build_folder.empty()) {
    const std::string path =
        path_in(built.build_folder, built.op.name + (is_program(built) ? "" : ".so"));
    if (read_file(path) != built.bytes) publish_file(path, built.bytes, 0755);
    return path;
  }
  const std::string path = provide_library(built.bytes);
  if (struct stat status{}; is_program(built) && ::stat(path.c_str(), &status) == 0) {
    ::chmod(path.c_str(), status.st_mode | (status.st_mode & 0444U) >> 2U);
  }
  return path;
}

OpenExtension open_extension(const BuiltExtension& built, bool needs_file,
                             const OnReplace& on_replace) {
  static auto& opened = *new Opened;
  const std::scoped_lock lock(opened.mutex);
  Versions& versions = opened.by_name[built.op.name];
  const bool wants_file = needs_file || !built.build_folder.empty();
  const auto file = wants_file ? file_if_possible(built) : std::nullopt;
  const Digest digest = Digest::of(built.bytes);
  if (digest != versions.last) {
    OpenLibrary library = versions.libraries.empty()
                              ? OpenLibrary::of(open_first(built, file))
                              : open_in_place_of(versions.libraries, built, on_replace);
    versions.last = digest;
    versions.libraries.push_back(std::move(library));
  }
  const std::string& path = versions.libraries.back().path;
  return {path, file.value_or(path), static_cast<int>(versions.libraries.size()) - 1};
}

}  // namespace opreg
