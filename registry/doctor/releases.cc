// Whether torch, NCCL, NVRTC and nvcc come from one CUDA release. It reads files and runs nothing.

#include <algorithm>
#include <set>

#include "builders/nvrtc/search.h"
#include "registry/doctor/checks.h"
#include "registry/home.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/text.h"

namespace opreg::doctor {
namespace {

struct Component {
  std::string name;
  std::string release;  // "12.4", or "12" where only that is known
  std::string path;
};

// The digits and dots after the first `opening` that has any.
std::string number_after(std::string_view text, std::string_view opening) {
  for (auto at = text.find(opening); at != std::string_view::npos; at = text.find(opening, at)) {
    at += opening.size();
    const auto number = text.substr(at, text.find_first_not_of("0123456789.", at) - at);
    if (!number.empty()) return std::string(number);
  }
  return "";
}

Component torch_in(const std::string& site) {
  const std::string text = read_file(site + "/torch/version.py").value_or("");
  for (const std::string_view line : split(text, "\n")) {
    if (line.starts_with("cuda")) return {"torch", number_after(line, "= '"), site};
  }
  return {};
}

Component nccl_in(const std::string& site) {
  const auto wheels = paths_matching(site, "nvidia_nccl_cu*.dist-info");
  if (wheels.empty()) return {};
  return {"NCCL", number_after(name_of(wheels.front()), "_cu"), wheels.front()};
}

Component nvcc_on_path() {
  const std::string path = environment("PATH");
  for (const std::string_view folder : split(path, ":")) {
    const std::string nvcc = path_in(folder, "nvcc");
    if (!is_file(nvcc)) continue;
    // What --version would print is in the file, unless that is a wrapper.
    const std::string bytes = read_file(nvcc).value_or("");
    const std::string release = number_after(bytes, "Cuda compilation tools, release ");
    if (!release.empty()) return {"nvcc", release, nvcc};
  }
  return {};
}

std::vector<Component> components_of(const Diagnosis& diagnosis) {
  std::vector<Component> components;
  const auto add = [&](Component component) {
    const bool is_first = std::ranges::count(components, component.name, &Component::name) == 0;
    if (is_first && !component.release.empty()) components.push_back(std::move(component));
  };
  for (const std::string& site : site_folders(home())) {
    add(torch_in(site));
    add(nccl_in(site));
  }
  for (const ToolkitInfo& toolkit : diagnosis.toolkits) {
    if (toolkit.problem.empty()) add({"NVRTC", to_string(toolkit.version), toolkit.library});
  }
  add(nvcc_on_path());
  return components;
}

}  // namespace

void check_releases(Diagnosis& diagnosis) {
  const std::vector<Component> components = components_of(diagnosis);
  if (components.size() < 2) return;

  std::set<std::string> majors;
  std::set<std::string> releases;
  std::vector<std::string> lines;
  for (const auto& [name, release, path] : components) {
    majors.insert(release.substr(0, release.find('.')));
    if (release.find('.') != std::string::npos) releases.insert(release);
    lines.push_back(fmt::format("{} is for CUDA {} ({})", name, release, path));
  }
  if (majors.size() == 1 && releases.size() <= 1) {
    diagnosis.findings.push_back({Finding::Level::ok, "releases", join(lines, "\n")});
    return;
  }
  const Component& first = components.front();
  diagnosis.findings.push_back(
      {Finding::Level::warning, "releases",
       "these come from different CUDA releases\n" + join(lines, "\n"),
       fmt::format("opreg's ops need only NVRTC to suit the driver; for other extensions, install "
                   "the rest for CUDA {}, as {} is",
                   first.release, first.name)});
}

}  // namespace opreg::doctor
