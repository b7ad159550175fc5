#include "registry/extension/plan.h"

#include <algorithm>
#include <set>

#include "builders/host/compilers.h"
#include "builders/ninja/toolchain.h"
#include "builders/nvrtc/search.h"
#include "registry/extension/arch_options.h"
#include "registry/extension/target.h"
#include "registry/home.h"
#include "registry/resolve/targets.h"
#include "support/text.h"

namespace opreg {
namespace {

struct Compilers {
  Toolchain tools;
  std::string cxx_name;
  std::vector<std::string> files;

  void add(const Program& program) {
    files.insert(files.end(), program.files.begin(), program.files.end());
  }
};

// pip's is beside a Python that need not be on PATH.
std::optional<Program> find_ninja() {
  if (auto ninja = find_program("ninja")) return ninja;
  for (const std::string& site : site_folders(home())) {
    if (auto ninja = find_program(path_in(site, "../../../bin/ninja"))) return ninja;
  }
  return find_program("ninja-build");
}

// Without a wrapper such as ccache.
std::string unwrapped(const Program& program) {
  return *std::ranges::find_if(program.command.rbegin(), program.command.rend(), is_file);
}

// torch gives nvcc CC, and no other.
std::string nvcc_host_variable(const ExtensionSpec& spec) {
  const bool takes_cxx = spec.form == ExtensionSpec::Form::op && environment("CC").empty();
  return takes_cxx ? "CXX" : "CC";
}

std::optional<Obstacle> add_cuda(const ExtensionSpec& spec, Compilers& found) {
  Toolchain& tools = found.tools;
  tools.cuda_home = cuda_home();
  const std::string fix = "install the CUDA toolkit, or set CUDA_HOME to where it is";
  if (!compiles_cuda(spec)) {
    for (const std::string& folder : tools.cuda_include_dirs()) {
      if (is_file(path_in(folder, "cuda.h"))) found.files.push_back(path_in(folder, "cuda.h"));
    }
    if (is_folder(tools.cuda_home)) return std::nullopt;
    return Obstacle{"there is no CUDA toolkit in " + tools.cuda_home, fix};
  }
  std::string path(trim(environment("PYTORCH_NVCC")));
  if (path.empty()) path = path_in(tools.cuda_home, "bin/nvcc");
  const auto nvcc = find_program(path);
  if (!nvcc) return Obstacle{"there is no " + path, fix};
  tools.nvcc = unwrapped(*nvcc);
  found.add(*nvcc);

  const std::string variable = nvcc_host_variable(spec);
  const std::string named(trim(environment(variable.c_str())));
  const auto host = find_program(named.empty() ? "gcc" : named);
  if (host) found.add(*host);
  if (named.empty()) return std::nullopt;
  if (!host) return Obstacle{variable + '=' + named + " names no program", "unset or change it"};
  tools.nvcc_host = unwrapped(*host);
  return std::nullopt;
}

std::variant<Compilers, Obstacle> find_compilers(const ExtensionSpec& spec) {
  const auto cxx = system_cxx();
  if (!cxx) return why_no_system_cxx();
  const auto ninja = find_ninja();
  if (!ninja) return Obstacle{"Ninja was not found", "pip install ninja"};
  Compilers found{{.ninja = ninja->command.front(), .cxx = cxx->command}, cxx->name, cxx->files};
  if (auto obstacle = spec.cuda ? add_cuda(spec, found) : std::nullopt) return *obstacle;
  return found;
}

CompilerFacts facts_of(const Toolchain& tools, const std::string& build, const Store& cache) {
  const std::string name = "compilers " + build;
  auto note = cache.read_note(name);
  if (!note) {
    note = Worker(tools.worker(home())).ask("", std::chrono::minutes(1));
    cache.write_note(name, *note);
  }
  return CompilerFacts::read(*note);
}

Toolkit toolkit_of(const CompilerFacts& facts) {
  const Version release =
      parse_version(facts.nvcc_version.substr(0, facts.nvcc_version.rfind('.')));
  Toolkit toolkit{.major = release.major, .minor = release.minor};
  for (const Arch& arch : parse_archs(facts.nvcc_archs)) {
    toolkit.archs.push_back(arch.capability.major * 10 + arch.capability.minor);
  }
  return toolkit;
}

// Those that were named, and the best for each device that none of them serves.
std::variant<std::vector<Arch>, Obstacle> choose_archs(const Part& part,
                                                       const Destination& destination,
                                                       const CompilerFacts& facts) {
  if (destination.gpus.empty()) {
    return Obstacle{"no GPU is visible, and no arch is named",
                    "name the archs to build for, as in TORCH_CUDA_ARCH_LIST=\"8.0 9.0\""};
  }
  const Toolkit toolkit = toolkit_of(facts);
  std::vector<Destination> gpus = destination.gpus;
  std::ranges::stable_partition(gpus, &Destination::is_named);
  std::set<Arch> archs;
  for (const Destination& gpu : gpus) {
    const auto serves = [&](const Arch& arch) { return !why_not(toolkit, arch, gpu.gpu()); };
    if (!gpu.is_named && std::ranges::any_of(archs, serves)) continue;
    const std::vector<Arch> targets = wanted_targets(part, gpu);
    const auto best = std::ranges::find_if(targets, serves);
    if (best == targets.end()) {
      return Obstacle{fmt::format("nvcc {}: {}", facts.nvcc_version,
                                  why_not(toolkit, targets.front(), gpu.gpu()).value_or("")),
                      "set CUDA_HOME to a toolkit that suits " + gpu.name};
    }
    archs.insert(*best);
  }
  return std::vector(archs.begin(), archs.end());
}

}  // namespace

std::string ninja_program() {
  const auto ninja = find_ninja();
  return ninja ? ninja->command.front() : "";
}

std::variant<Plan, Obstacle> plan_extension(const Part& part, const Destination& destination,
                                            const Store& cache, const Trace& trace) {
  const ExtensionSpec& spec = part.op().extension.value();
  const auto found = find_compilers(spec);
  if (const auto* obstacle = std::get_if<Obstacle>(&found)) return *obstacle;
  const auto& [tools, cxx_name, files] = std::get<Compilers>(found);
  const std::string build = identity_of("", files, cxx_name + compiler_settings()).value_or("");
  const CompilerFacts facts = facts_of(tools, build, cache);

  ExtensionTarget target{cpu_target(spec, destination)};
  if (needs_archs(spec)) {
    auto archs = choose_archs(part, destination, facts);
    if (const auto* obstacle = std::get_if<Obstacle>(&archs)) return *obstacle;
    target.archs = std::get<std::vector<Arch>>(std::move(archs));
  }
  const std::string identity =
      fmt::format("{} {}{}{}", name_of(cxx_name), facts.cxx_version,
                  tools.nvcc.empty() ? "" : " and nvcc " + facts.nvcc_version, build);
  trace.note("target", "{} code, by {}", target.text(), identity);
  return Plan{target.text(), {"ninja", identity, tools.worker(home()), true}};
}

}  // namespace opreg
