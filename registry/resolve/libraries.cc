#include "registry/resolve/libraries.h"

#include <algorithm>

#include "builders/nvrtc/search.h"
#include "registry/home.h"
#include "registry/manifest/include_dir.h"
#include "support/files.h"
#include "support/text.h"

namespace opreg {
namespace {

struct Package {
  std::string record;  // the path of its list of files, RECORD
  std::string stamp;
  std::string folder;  // of the headers
  std::string identity;
};

std::string stamp_text(const std::string& path) {
  const auto stamp = stamp_of(path);
  return stamp ? fmt::format("{} {}", stamp->size, stamp->modified_ns) : "";
}

// As installers spell it in the name of a dist-info folder.
std::string normalised(std::string_view name) {
  std::string word = lowercase(name);
  std::ranges::replace_if(word, [](char c) { return c == '-' || c == '.'; }, '_');
  return word;
}

// RECORD has each file's hash. Only the headers' lines count: others differ between installs.
Digest build_of(const std::string& record, const std::string& folder) {
  const std::string text = read_file(record).value_or("");
  std::vector<std::string_view> lines = split(text, "\r\n");
  std::ranges::sort(lines);
  Hasher hasher;
  for (const std::string_view line : lines) {
    if (line.starts_with(folder) && line.find(".pyc,") == std::string_view::npos) hasher.add(line);
  }
  return hasher.digest();
}

std::optional<Package> search(const IncludeDir& wanted) {
  for (const std::string& site : site_folders(home())) {
    for (const std::string& info : paths_matching(site, "*.dist-info")) {
      const std::string name = name_of(info);
      if (normalised(name.substr(0, name.find('-'))) != normalised(wanted.package)) continue;
      const std::string record = path_in(info, "RECORD");
      return Package{record, stamp_text(record), real_path(path_in(site, wanted.path)),
                     fmt::format("{} ({:.16})", name.substr(0, name.rfind('.')),
                                 build_of(record, wanted.path).hex())};
    }
  }
  return std::nullopt;
}

std::optional<Package> find_package(const IncludeDir& wanted, const Store& cache) {
  const std::string name =
      fmt::format("package {}/{} {}", wanted.package, wanted.path, search_settings(home()));
  const std::string note = cache.read_note(name).value_or("");
  if (const auto fields = split(note, {"\0", 1}); fields.size() == 4) {
    const Package known{std::string(fields[0]), std::string(fields[1]), std::string(fields[2]),
                        std::string(fields[3])};
    if (stamp_text(known.record) == known.stamp) return known;
  }
  auto found = search(wanted);
  if (found && !found->stamp.empty()) {
    cache.write_note(
        name,
        join(std::array{found->record, found->stamp, found->folder, found->identity}, {"\0", 1}));
  }
  return found;
}

}  // namespace

std::variant<Plan, Obstacle> with_libraries(Plan plan, const Part& part, const Store& cache) {
  for (const std::string& spelled : part.code(plan.target).include_dirs) {
    const IncludeDir wanted = parse_include_dir(spelled);
    if (!wanted.variable.empty() && !is_folder(part.folder_of(wanted))) {
      const std::string value = environment(wanted.variable.c_str());
      return Obstacle{value.empty() ? fmt::format("it includes {}, and that is not set", spelled)
                                    : fmt::format("it includes {}, and there is no folder {}",
                                                  spelled, part.folder_of(wanted)),
                      fmt::format("set {} to where that library is", wanted.variable)};
    }
    if (wanted.package.empty()) continue;
    const auto package = find_package(wanted, cache);
    if (!package) {
      return Obstacle{fmt::format("it includes the package {}, which is not in {}", wanted.package,
                                  join(site_folders(home()))),
                      fmt::format("pip install {}, and activate that environment or put it on "
                                  "PYTHONPATH",
                                  wanted.package)};
    }
    if (!is_folder(package->folder)) {
      return Obstacle{fmt::format("{} has no folder {}", package->identity, wanted.path),
                      "install the release of it that the op was written for"};
    }
    plan.package_dirs[spelled] = package->folder;
    plan.builder.identity += " with " + package->identity;
  }
  return plan;
}

std::optional<std::string> other_libraries(const std::string& compiler, const std::string& target,
                                           const Part& part, const Store& cache) {
  const auto libraries = with_libraries({.target = target}, part, cache);
  const auto* here = std::get_if<Plan>(&libraries);
  if (here == nullptr || compiler.ends_with(here->builder.identity)) return std::nullopt;
  return fmt::format("it was built by {}, and would now be built{}", compiler,
                     here->builder.identity);
}

}  // namespace opreg
