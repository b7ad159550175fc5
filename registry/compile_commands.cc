// An op's sources as Clang should see them, for clangd and the editors built on it.

#include <opreg/artifacts.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "registry/build_targets.h"
#include "registry/resolve/resolver.h"
#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

constexpr const char* prelude_name = "opreg_functions.h";

// A field that editors ignore, by which a later run knows its own file.
constexpr const char* own_mark = "made-by-opreg.o";

// Any plain arch shows an editor the same code, but for tests of __CUDA_ARCH__.
constexpr Arch usual_arch = {.capability = {8, 0}};

using Words = std::vector<std::string>;

// One for each of the op's paths, so that every source has a command.
std::vector<Destination> destinations_for(const CudaSpec& cuda, std::vector<Destination> chosen) {
  const auto add = [&](const ArchSet& archs) {
    const Version from = std::max(archs.from.value_or(Version{}), usual_arch.capability);
    chosen.push_back(Destination::named(archs.from || archs.is_any() ? Arch{.capability = from}
                                                                     : archs.named.front()));
  };
  for (const CudaPath& path : cuda.paths) add(path.archs.is_any() ? cuda.archs : path.archs);
  return chosen;
}

Words cuda_words(const Plan& plan, const BuildRequest& request) {
  const std::string arch = "sm" + plan.target.substr(plan.target.find('_'));
  Words words = {"clang++",
                 "-xcuda",
                 "--cuda-device-only",
                 "--cuda-gpu-arch=" + arch,
                 "-nocudalib",
                 "-Wno-unknown-cuda-version",
                 "-std=c++17"};
  for (const ToolkitInfo& toolkit : find_toolkits()) {
    if (!plan.builder.identity.starts_with(toolkit.identity) || toolkit.include_dirs.empty())
      continue;
    words.push_back("--cuda-path=" + parent_of(parent_of(toolkit.library)));
    for (const std::string& folder : toolkit.include_dirs) words.push_back("-isystem" + folder);
    break;
  }
  for (const std::string& option : request.options) {
    if (option_name(option).starts_with("std="))
      words.push_back('-' + std::string(option_name(option)));
  }
  return words;
}

class Database {
 public:
  void add(Words words, const BuildRequest& request) {
    for (const std::string& define : request.defines) words.push_back("-D" + define);
    for (const std::string& folder : request.include_dirs) {
      // Clang has the real standard headers.
      if (folder != path_in(request.roots[1], "nvrtc")) words.push_back("-I" + folder);
    }
    for (const std::string& source : request.sources) {
      const std::string file = path_in(request.roots.front(), source);
      if (!files_.insert(file).second) continue;
      Words arguments = words;
      arguments.insert(arguments.end(), {"-c", file});
      json_.push_back({{"directory", request.roots.front()},
                       {"file", file},
                       {"arguments", arguments},
                       {"output", own_mark}});
    }
  }

  std::string text() const {
    return json_.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  }

 private:
  std::set<std::string> files_;
  nlohmann::json json_ = nlohmann::json::array();
};

}  // namespace

std::vector<Artifact> editor_files(const Manifest& op, std::string_view archs,
                                   const std::string& folder) {
  const std::string path = path_in(folder, "compile_commands.json");
  if (const auto old = read_file(path);
      old && old->find(own_mark) == std::string::npos && trim(*old) != "[]") {
    fail(ErrorKind::invalid,
         "{} is not opreg's, so it is not replaced; choose another folder with -o", path);
  }
  const BuildTargets targets = read_build_targets(archs);
  Resolver resolver;
  Database database;
  std::vector<Artifact> files;
  if (op.cuda && op.cuda->images.empty()) {
    const Part part = Part::device_code(op);
    for (const Destination& destination : destinations_for(*op.cuda, targets.gpus)) {
      const Plan plan = resolver.plan_for(part, destination);
      const BuildRequest request = part.request(plan);
      database.add(cuda_words(plan, request), request);
    }
  }
  if (op.host) {
    const Part part = Part::host_code(op);
    const BuildRequest request = part.request(resolver.plan_for(part, targets.cpus.front()));
    Words words = {"clang++",         "-xc++",
                   "-std=c++20",      "-ffreestanding",
                   "-fno-exceptions", "-march=" + request.target,
                   "-include",        path_in(folder, prelude_name)};
    words.insert(words.end(), request.options.begin(), request.options.end());
    database.add(words, request);
    files.push_back({prelude_name, request.prelude});
  }
  files.push_back({"compile_commands.json", database.text()});
  return files;
}

}  // namespace opreg
