// The variables of the environment.

#include <unistd.h>

#include <algorithm>
#include <array>

#include "registry/doctor/checks.h"
#include "support/fail.h"
#include "support/text.h"

namespace opreg::doctor {
namespace {

constexpr std::array shown_variables = {
    "OPREG_PATH",          "OPREG_CACHE_DIR",    "OPREG_CACHE_SIZE",     "OPREG_NVRTC",
    "OPREG_JIT",           "OPREG_BUNDLES",      "OPREG_RECORD",         "OPREG_DEBUG",
    "OPREG_LOG",           "OPREG_CPU_LEVEL",    "OPREG_HOST_BUILDER",   "OPREG_NUM_THREADS",
    "OPREG_BUILD_TIMEOUT", "OPREG_LOCK_TIMEOUT", "OPREG_REMOTE_TIMEOUT", "OPREG_PRECOMPILE",
    "OPREG_DEEPSPEED",     "OPREG_PYTHON",       "CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES",
    "CUDA_HOME",           "CUDA_PATH",          "VIRTUAL_ENV",          "CONDA_PREFIX",
    "LD_LIBRARY_PATH",     "OMP_NUM_THREADS"};

// These may hold a secret.
constexpr std::array hidden_variables = {"OPREG_REMOTE", "OPREG_REMOTE_KEY", "OPREG_REMOTE_TOKEN",
                                         "OPREG_REMOTE_TRUST"};

// Other programs may share the prefix, so only a near miss is remarked on.
void check_spelling(const std::string& name, Diagnosis& diagnosis) {
  std::vector<std::string> known(shown_variables.begin(), shown_variables.end());
  known.insert(known.end(), hidden_variables.begin(), hidden_variables.end());
  const std::string hint = suggestion(name, known);
  if (hint.empty() || std::ranges::count(known, name) != 0) return;
  diagnosis.findings.push_back({Finding::Level::warning, "settings",
                                fmt::format("{} is set, and opreg does not read it{}", name, hint),
                                "rename or unset it"});
}

}  // namespace

void check_settings(Diagnosis& diagnosis) {
  for (const char* name : shown_variables) {
    if (const char* value = std::getenv(name)) diagnosis.settings.emplace_back(name, value);
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting(*entry);
    if (!setting.starts_with("OPREG_")) continue;
    check_spelling(std::string(setting.substr(0, setting.find('='))), diagnosis);
  }
}

}  // namespace opreg::doctor
