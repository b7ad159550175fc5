#include "builders/host/host_builder.h"

#include <gnu/libc-version.h>

#include <algorithm>

#include "builders/host/compilers.h"
#include "support/digest.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/text.h"
#include "support/wheel.h"

namespace opreg {
namespace {

// The wheel opreg-llvm names its build in a file, so equal installs share cache entries.
std::optional<Builder> llvm_wheel_builder(std::string_view site, std::string_view name) {
  const std::string folder = path_in(site, "opreg_llvm/" OPREG_VERSION);
  const auto build = read_file(path_in(folder, "build"));
  if (!build) return std::nullopt;
  const Digest digest = Digest::of(*build + ::gnu_get_libc_version());
  const std::string identity = fmt::format("opreg-llvm " OPREG_VERSION " ({:.12})", digest.hex());
  return Builder{"llvm", identity, {path_in(folder, name)}, true};
}

std::optional<Builder> system_builder(const std::string& home) {
  const auto cxx = system_cxx();
  if (!cxx) return std::nullopt;
  Command worker{path_in(home, "opreg-cxx")};
  std::vector<std::string> files = cxx->files;
  files.push_back(worker.front());
  const auto identity = identity_of(cxx->name, files);
  if (!identity) return std::nullopt;
  std::ranges::copy(cxx->command, std::back_inserter(worker));
  return Builder{"cxx", *identity, std::move(worker), true};
}

}  // namespace

std::optional<Builder> llvm_builder(const std::string& home, std::string_view name) {
  if (const auto site = site_of_wheel(home); !site.empty()) return llvm_wheel_builder(site, name);
#ifdef OPREG_LLVM_VERSION
  const std::string worker = path_in(home, name);
  // The libraries are missing where this build was carried to a machine without LLVM.
  const auto identity = identity_of(
      "LLVM " OPREG_LLVM_VERSION, {worker, OPREG_CLANG_LIBRARY, OPREG_CLANG_RESOURCES "/include"});
  if (identity) return Builder{"llvm", *identity, {worker}, true};
#endif
  return std::nullopt;
}

std::string how_to_get_llvm(const std::string& home) {
  if (site_of_wheel(home).empty()) return "build opreg with LLVM 19 or later";
  return "pip install 'opreg[llvm]==" OPREG_VERSION "'";
}

std::optional<Builder> host_builder(const std::string& home) {
  const std::string choice = environment("OPREG_HOST_BUILDER");
  if (choice == "llvm") return llvm_builder(home);
  if (choice == "cxx") return system_builder(home);
  if (!choice.empty()) {
    fail(ErrorKind::invalid, R"(OPREG_HOST_BUILDER must be "llvm" or "cxx", not "{}")", choice);
  }
  auto builder = llvm_builder(home);
  return builder ? builder : system_builder(home);
}

Obstacle why_no_host_builder(const std::string& home) {
  const std::string choice = environment("OPREG_HOST_BUILDER");
  if (choice == "llvm") {
    return {"OPREG_HOST_BUILDER=llvm, and this opreg has no LLVM",
            "unset it, or " + how_to_get_llvm(home)};
  }
  const auto [reason, fix] = why_no_system_cxx();
  if (choice == "cxx") return {"OPREG_HOST_BUILDER=cxx, and " + reason, fix};
  return {"this opreg has no LLVM, and " + reason, how_to_get_llvm(home) + ", " + fix};
}

}  // namespace opreg
