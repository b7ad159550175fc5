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
  std::string folder;  // of the headers
  std::string identity;
  // Its list of files, and the folders where a new install would come before it.
  std::vector<std::string> watched;
};

std::string stamps_of(std::span<const std::string> paths) {
  std::string text;
  for (const std::string& path : paths) {
    const Stamp stamp = stamp_of(path).value_or(Stamp{});
    text += fmt::format("{} {};", stamp.size, stamp.modified_ns);
  }
  return text;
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
  std::vector<std::string> watched;
  for (const std::string& site : site_folders(home())) {
    for (const std::string& info : paths_matching(site, "*.dist-info")) {
      const std::string name = name_of(info);
      if (normalised(name.substr(0, name.find('-'))) != normalised(wanted.package)) continue;
      const std::string record = watched.emplace_back(path_in(info, "RECORD"));
      return Package{real_path(path_in(site, wanted.path)),
                     fmt::format("{} ({:.16})", name.substr(0, name.rfind('.')),
                                 build_of(record, wanted.path).hex()),
                     watched};
    }
    watched.push_back(site);
  }
  return std::nullopt;
}

// Its note holds the stamps, the folder, the identity and the watched paths.
std::optional<Package> find_package(const IncludeDir& wanted, const Store& cache,
                                    Packages packages) {
  constexpr std::string_view separator("\0", 1);
  const std::string name =
      fmt::format("package {}/{} {}", wanted.package, wanted.path, search_settings(home()));
  const std::string note = cache.read_note(name).value_or("");
  if (const auto fields = split(note, separator);
      packages == Packages::remembered && fields.size() > 3) {
    Package known{
        std::string(fields[1]), std::string(fields[2]), {fields.begin() + 3, fields.end()}};
    if (stamps_of(known.watched) == fields[0]) return known;
  }
  auto found = search(wanted);
  if (!found) return std::nullopt;
  const std::string fresh = join(std::array{stamps_of(found->watched), found->folder,
                                            found->identity, join(found->watched, separator)},
                                 separator);
  if (fresh != note) cache.write_note(name, fresh);
  return found;
}

}  // namespace

std::variant<Plan, Obstacle> with_libraries(Plan plan, const Part& part, const Store& cache,
                                            Packages packages) {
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
    const auto package = find_package(wanted, cache, packages);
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
  const auto libraries = with_libraries({.target = target}, part, cache, Packages::remembered);
  const auto* here = std::get_if<Plan>(&libraries);
  if (here == nullptr || compiler.ends_with(here->builder.identity)) return std::nullopt;
  return fmt::format("it was built by {}, and would now be built{}", compiler,
                     here->builder.identity);
}

}  // namespace opreg
