// The driver, the toolkits and the cache.

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "builders/nvrtc/toolkit.h"
#include "cache/store.h"
#include "registry/doctor/checks.h"
#include "support/fail.h"
#include "support/text.h"

namespace opreg::doctor {
namespace {

using Level = Finding::Level;

Finding why_no_gpu(const Machine& machine) {
  Finding finding{Level::warning, "devices", machine.absence + ", so ops run on the CPU"};
  if (std::getenv("CUDA_VISIBLE_DEVICES") != nullptr) {
    finding.fix =
        "to use a GPU, unset CUDA_VISIBLE_DEVICES, or set it to one that nvidia-smi lists";
  } else if (machine.driver_path.empty() && stamp_of("/dev/nvidiactl")) {
    finding.fix =
        "the kernel has the NVIDIA module: install the driver's libraries or, in a "
        "container, set NVIDIA_DRIVER_CAPABILITIES=compute,utility";
  } else {
    finding.fix =
        "to use a GPU, install the NVIDIA driver or, in a container, start it with --gpus";
  }
  return finding;
}

// Both carry the driver's release, such as 550.54.15.
std::string kernel_module_note(const std::string& driver_path) {
  std::string module;
  std::ifstream("/sys/module/nvidia/version") >> module;
  if (module.empty() || driver_path.empty() || driver_path.ends_with(module)) return "";
  return fmt::format("; the kernel's module is {}", module);
}

void check_headers(Diagnosis& diagnosis, const ToolkitInfo& toolkit) {
  // From here on NVRTC carries its own.
  if (toolkit.version >= Version{13, 3}) return;
  for (const auto& [header, wheel] :
       {std::pair("cuda_fp16.h", "runtime"), std::pair("cuda/std/type_traits", "cccl")}) {
    const char* name = header;
    const auto has_it = [&](const std::string& folder) { return is_file(path_in(folder, name)); };
    if (std::ranges::any_of(toolkit.include_dirs, has_it)) continue;
    diagnosis.findings.push_back(
        {Level::warning, "headers",
         fmt::format("{} has no {}; ops that include such headers do not build", toolkit.library,
                     name),
         "pip install " + wheel_for(wheel, toolkit.version.major, toolkit.version.minor)});
  }
}

}  // namespace

void check_driver(Diagnosis& diagnosis) {
  const Machine& machine = diagnosis.machine;
  auto& findings = diagnosis.findings;
  if (!machine.problem.empty()) {
    findings.push_back(problem_from("driver", machine.problem, "see whether nvidia-smi works"));
    findings.back().text += kernel_module_note(machine.driver_path);
    return;
  }
  if (machine.gpus.empty()) {
    findings.push_back(why_no_gpu(machine));
    return;
  }
  const std::string visible = environment("CUDA_VISIBLE_DEVICES");
  if (split(visible, ",").size() > machine.gpus.size()) {
    findings.push_back({Level::warning, "devices",
                        fmt::format("CUDA_VISIBLE_DEVICES={} shows only {}: the list ends at the "
                                    "first item that names no GPU",
                                    visible, machine.gpus.size()),
                        "list only GPUs that nvidia-smi -L shows"});
    return;
  }
  findings.push_back(
      {Level::ok, "devices",
       fmt::format("{} visible{}", machine.gpus.size(),
                   visible.empty() ? "" : "; CUDA_VISIBLE_DEVICES hides any others")});
}

void check_toolkits(Diagnosis& diagnosis) {
  const bool has_usable = std::ranges::count(diagnosis.toolkits, "", &ToolkitInfo::problem) != 0;
  for (const ToolkitInfo& toolkit : diagnosis.toolkits) {
    if (toolkit.problem.empty()) {
      check_headers(diagnosis, toolkit);
      continue;
    }
    const auto [major, minor] = toolkit.version.major >= 12 ? toolkit.version : Version{12, -1};
    diagnosis.findings.push_back(
        {has_usable ? Level::warning : Level::problem, "toolkit",
         toolkit.library + ": " + toolkit.problem,
         "pip install --force-reinstall " + wheel_for("nvrtc", major, minor)});
  }
}

void check_cache(Diagnosis& diagnosis) {
  auto& findings = diagnosis.findings;
  const Store cache = Store::cache();
  try {
    const std::string trial = cache.path("notes/doctor");
    publish_file(trial, "trial", cache.prepare(parent_of(trial)));
    ::unlink(trial.c_str());
  } catch (const Error& error) {
    findings.push_back(
        {Level::warning, "cache",
         fmt::format("{}; what is not in the cache is compiled in each process", error.what()),
         "set OPREG_CACHE_DIR to a folder that can be written"});
    return;
  }

  struct statvfs disk{};
  if (::statvfs(cache.folder().c_str(), &disk) != 0) fail_with_errno("examine", cache.folder());
  const auto free_mebibytes = disk.f_bavail * disk.f_frsize >> 20U;
  const bool is_tight = free_mebibytes < 100;
  findings.push_back(
      {is_tight ? Level::warning : Level::ok, "cache",
       fmt::format("{} can be written, and has {} MiB free", cache.folder(), free_mebibytes),
       is_tight ? "make room, or set OPREG_CACHE_DIR to a larger disk" : ""});
  if ((disk.f_flag & ST_NOEXEC) != 0) {
    findings.push_back(
        {Level::warning, "cache", "it is mounted noexec, so host code can load only from memory",
         "if host code does not load, set OPREG_CACHE_DIR to a folder on another mount"});
  }
}

}  // namespace opreg::doctor
