#include "registry/extension/linked_libraries.h"

#include <dlfcn.h>

#include <algorithm>

#include "builders/ninja/options.h"
#include "builders/nvrtc/search.h"
#include "registry/home.h"
#include "registry/image/elf_tables.h"

namespace opreg {
namespace {

bool opens(const std::string& path) { return ::dlopen(path.c_str(), RTLD_LAZY) != nullptr; }

std::vector<std::string> places_for(const Manifest& op) {
  const ExtensionSpec& spec = op.extension.value();
  std::vector<std::string> places;
  with_paths(spec.link_options, [&](const std::string& path, PathRole role) {
    if (role == PathRole::library_dir && name_of(path) != "stubs") {
      places.push_back(path_in(op.folder, path));
    }
    return path;
  });
  for (const std::string& option : spec.link_options) {
    if (!option.starts_with('-')) places.push_back(parent_of(path_in(op.folder, option)));
  }
  std::ranges::copy(spec.package_library_dirs, std::back_inserter(places));
  std::ranges::copy(usual_places(home()), std::back_inserter(places));
  return places;
}

void open_needed(const Manifest& op, std::string_view bytes) {
  const ElfView elf(bytes);
  const std::vector<std::string> places = places_for(op);
  // The last first, as one may need those after it.
  auto entries = rows_of<Elf64_Dyn>(elf, ".dynamic");
  std::ranges::reverse(entries);
  for (const auto& entry : entries) {
    if (entry.value.d_tag != DT_NEEDED) continue;
    const std::string name(entry.text_at(entry.value.d_un.d_val));
    bool is_open = opens(name);
    for (auto place = places.begin(); !is_open && place != places.end(); ++place) {
      is_open = std::ranges::any_of(libraries_in(*place, name), opens);
    }
  }
}

}  // namespace

void* open_with_libraries(const Manifest& op, std::string_view bytes,
                          const std::function<void*()>& open) {
  try {
    return open();
  } catch (const Error&) {
    open_needed(op, bytes);
    return open();
  }
}

}  // namespace opreg
