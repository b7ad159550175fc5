#include "builders/nvrtc/search.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "support/files.h"
#include "support/settings.h"
#include "support/text.h"
#include "support/wheel.h"

namespace opreg {
namespace {

constexpr std::array toolkit_variables = {"CUDA_HOME", "CUDA_PATH"};
constexpr std::array prefix_variables = {"VIRTUAL_ENV", "CONDA_PREFIX"};
constexpr std::array list_variables = {"PYTHONPATH", "LD_LIBRARY_PATH"};

// Wheels put NVRTC in nvidia/cuda_nvrtc for CUDA 12, and in nvidia/cu13 from then on.
constexpr std::array library_folders = {
    "",
    "lib64/",
    "lib/",
    "lib/x86_64-linux-gnu/",
    "targets/x86_64-linux/lib/",
    "nvidia/cu*/lib/",
    "lib/python3*/*-packages/nvidia/cu*/lib/",
};

constexpr std::size_t soname_size = std::string_view("libnvrtc.so.NN").size();

std::vector<std::string> newest_first(std::vector<std::string> paths) {
  std::ranges::sort(paths, [](const std::string& a, const std::string& b) {
    return ::strverscmp(a.c_str(), b.c_str()) > 0;
  });
  return paths;
}

}  // namespace

std::vector<std::string> usual_places(const std::string& home) {
  std::vector<std::string> places;
  // A relative path would make the working directory a source of code.
  const auto add = [&](std::string_view place) {
    if (place.starts_with('/') && std::ranges::find(places, place) == places.end()) {
      places.emplace_back(place);
    }
  };
  for (const char* variable : toolkit_variables) add(environment(variable));
  add(site_of_wheel(home));
  for (const char* variable : prefix_variables) add(environment(variable));
  for (const char* variable : list_variables) {
    const std::string list = environment(variable);
    for (const std::string_view folder : split(list, ":")) add(folder);
  }
  // A virtual environment is often on PATH without having been activated.
  const std::string path = environment("PATH");
  for (const std::string_view bin : split(path, ":")) {
    if (is_file(path_in(bin, "nvcc"))) add(parent_of(parent_of(real_path(path_in(bin, "nvcc")))));
    if (is_file(path_in(bin, "python3")) && parent_of(bin) != "/usr" && parent_of(bin) != "/") {
      add(parent_of(bin));
    }
    // pyenv puts only stand-ins for its Pythons on PATH.
    if (name_of(bin) != "shims") continue;
    for (const auto& each : newest_first(paths_matching(parent_of(bin), "versions/*"))) add(each);
  }
  for (const std::string& linked : paths_matching(home, "toolkits/*")) add(real_path(linked));
  add(parent_of(parent_of(home)));
  if (const std::string user = environment("HOME"); !user.empty()) add(path_in(user, ".local"));
  add("/usr/local/cuda");
  for (const std::string& each : newest_first(paths_matching("/usr/local", "cuda-*"))) add(each);
  for (const char* system : {"/opt/cuda", "/usr/local", "/usr"}) add(system);
  return places;
}

std::vector<std::string> toolkit_places(const std::string& home) {
  const std::string only = environment("OPREG_NVRTC");
  if (only.empty()) return usual_places(home);
  return {typed_path(only)};
}

std::vector<std::string> site_folders(const std::string& home) {
  // In Python's own order. These count even while they are empty.
  std::vector<std::string> folders;
  const std::string python_path = environment("PYTHONPATH");
  for (const std::string_view folder : split(python_path, ":")) {
    if (folder.starts_with('/')) folders.emplace_back(folder);
  }
  for (const std::string& place : usual_places(home)) {
    const bool is_new = std::ranges::count(folders, place) == 0;
    if (is_new && !paths_matching(place, "*.dist-info").empty()) folders.push_back(place);
    for (std::string& site : paths_matching(place, "lib/python3*/*-packages")) {
      if (std::ranges::count(folders, site) == 0) folders.push_back(std::move(site));
    }
  }
  return folders;
}

std::vector<std::string> libraries_in(const std::string& place, const std::string& name) {
  std::vector<std::string> libraries;
  for (const std::string folder : library_folders) {
    std::ranges::copy(paths_matching(place, folder + name), std::back_inserter(libraries));
  }
  return libraries;
}

std::vector<std::string> nvrtc_libraries_in(const std::string& place) {
  if (is_file(place)) return {place};
  std::vector<std::string> libraries;
  for (const std::string folder : library_folders) {
    auto found = newest_first(paths_matching(place, folder + "libnvrtc.so.[1-9][0-9]*"));
    std::erase_if(found, [](const std::string& path) {
      return name_of(path).append(".").at(soname_size) != '.';
    });
    // The shortest name is the link that an upgrade moves.
    std::ranges::stable_partition(
        found, [](const std::string& path) { return name_of(path).size() == soname_size; });
    std::ranges::move(found, std::back_inserter(libraries));
  }
  std::ranges::stable_sort(libraries, std::greater{}, [](const std::string& library) {
    return name_of(library).substr(0, soname_size);
  });
  return libraries;
}

std::string search_settings(const std::string& home) {
  std::vector<std::string> settings = {home, environment("PATH"), environment("HOME")};
  for (const char* variable : toolkit_variables) settings.push_back(environment(variable));
  for (const char* variable : prefix_variables) settings.push_back(environment(variable));
  for (const char* variable : list_variables) settings.push_back(environment(variable));
  return join(settings, "\n");
}

}  // namespace opreg
