#include "builders/ninja/commands.h"

#include <opreg/abi.h>

#include <algorithm>
#include <array>

#include "builders/host/programs.h"
#include "builders/ninja/cpu_features.h"
#include "builders/ninja/nvcc_words.h"
#include "builders/ninja/options.h"
#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

std::string features_source() {
  std::string names;
#define OPREG_ADD(macro, name, level) names += "#ifdef " #macro "\n\" " name "\"\n#endif\n";
  OPREG_CPU_FEATURES(OPREG_ADD)
#undef OPREG_ADD
  return fmt::format(
      "__attribute__((used, section(\".note.opreg.cpu\"), aligned(4))) static const struct {{\n"
      "  unsigned owner_size, size, type;\n  char owner[8], names[512];\n"
      "}} note = {{sizeof \"{0}\", 512, {1}, \"{0}\", \"\"\n{2}}};\n",
      OPREG_NOTE_OWNER, features_note_type, names);
}

// The compiler's own and its C library's. Users install into the others, which are tracked.
std::vector<std::string> system_dirs_of(const Command& compiler) {
  const Command ask{"/usr/bin/env", "-u", "CPATH", "-u", "CPLUS_INCLUDE_PATH"};
  const std::string text = run(ask + compiler + Command{"-xc++", "-E", "-v", "/dev/null"}).messages;
  std::vector<std::string> folders;
  for (const std::string_view line : split(text, "\n")) {
    const std::string folder(trim(line));
    if (!line.starts_with(" /") || folder == "/usr/local/include" || !is_folder(folder)) continue;
    folders.insert(folders.end(), {folder, real_path(folder)});
  }
  return folders;
}

class Commands {
 public:
  Commands(const BuildRequest& request, const Toolchain& tools, Layout& layout)
      : request_(request), tools_(tools), layout_(layout), fixed_dirs_(system_dirs_of(tools.cxx)) {
    Command packages;
    for (const std::string& folder : request.package_dirs + tools.cuda_include_dirs()) {
      packages.insert(packages.end(), {"-isystem", layout.package(folder)});
    }
    for (const std::string& folder : request.include_dirs) {
      common_.push_back("-I" + layout.include_dir(folder));
    }
    common_ = common_ + packages;
    if (!request.prelude.empty()) {
      files_.push_back(Layout::generate("functions.h", request.prelude));
      common_.insert(common_.end(), {"-include", files_.back()});
    }
    fixed_dirs_ = fixed_dirs_ + layout.links_named("package");
    if (tools.nvcc.empty()) return;
    const std::string bin = parent_of(real_path(tools.nvcc));
    fixed_dirs_ = fixed_dirs_ + Command{parent_of(tools.nvcc) + "/..", bin + "/.."};
    // GCC spells those by their real paths, where that is shorter.
    for (const std::string& folder : tools.cuda_include_dirs() + Command{bin + "/../include"}) {
      fixed_dirs_.push_back(real_path(folder));
    }
    if (!tools.nvcc_host.empty()) fixed_dirs_ = fixed_dirs_ + system_dirs_of({tools.nvcc_host});
  }

  Step step_for(const std::string& source) {
    const auto& texts = request_.extension.texts;
    Step step = step_named(name_of(source), texts.contains(source)
                                                ? Layout::generate(source, texts.at(source))
                                                : layout_.file(source));
    step.option_files = files_;
    if (is_cuda_source(source) && !tools_.nvcc.empty()) {
      step.command = nvcc_command(step);
    } else {
      step.command = tools_.cxx;
      for (const std::string& define : request_.defines) step.command.push_back("-D" + define);
      step.command = step.command + common_ +
                     Command{"-pipe", "-fPIC", "-std=" + request_.extension.standard} +
                     placed(request_.options, step) + Command{"-c", step.source};
    }
    return step;
  }

  Step features_step() {
    Step step =
        step_named("the note of CPU features", Layout::generate("features.cc", features_source()));
    step.is_brief = true;
    step.command = tools_.cxx + machine_options(request_.options) +
                   machine_options(request_.extension.nvcc_options) +
                   Command{"-fPIC", "-c", step.source};
    return step;
  }

 private:
  Step step_named(std::string title, std::string source) {
    return {.title = std::move(title),
            .owner = request_.extension.name,
            .source = std::move(source),
            .output = fmt::format("{}.o", count_++),
            .identity = request_.extension.identity,
            .fixed_dirs = fixed_dirs_};
  }

  Command placed(const Command& options, Step& step) {
    return with_paths(options, [&](const std::string& path, PathRole role) -> std::string {
      if (role == PathRole::include_dir) return layout_.include_dir(path);
      if (role == PathRole::library_dir) return ".";
      // -include also takes a name to search for.
      const bool is_there = is_file(path_in(request_.roots.front(), path));
      step.option_files.push_back(is_there ? layout_.file(path) : step.source);
      return is_there ? step.option_files.back() : path;
    });
  }

  Command nvcc_command(Step& step) {
    const Command& options = request_.extension.nvcc_options;
    const auto gives = [&](std::initializer_list<std::string_view> names) {
      return std::ranges::any_of(options, [&](const std::string& option) {
        const std::string_view name = option_name(option).substr(0, option_name(option).find('='));
        return std::ranges::count(names, name) != 0;
      });
    };
    Command words;
    std::ranges::transform(request_.defines, std::back_inserter(words), define_for_nvcc);
    words = words + common_ + Command{"-Xcompiler", "-fPIC"} + placed(options, step);
    if (!gives({"std"})) words.push_back("-std=" + request_.extension.standard);
    if (!tools_.nvcc_host.empty() && !gives({"ccbin", "compiler-bindir"})) {
      words.insert(words.end(), {"-ccbin", tools_.nvcc_host});
    }
    return Command{tools_.nvcc} + options_for_nvcc(words) +
           Command{"-x", "cu", "-c", source_for_nvcc(step.source)};
  }

  const BuildRequest& request_;
  const Toolchain& tools_;
  Layout& layout_;
  std::vector<std::string> fixed_dirs_;
  Command common_;
  std::vector<std::string> files_;  // that `common_` names
  int count_ = 0;
};

}  // namespace

std::vector<Step> steps_for(const BuildRequest& request, const Toolchain& tools, Layout& layout) {
  Commands commands(request, tools, layout);
  std::vector<Step> steps;
  steps.reserve(request.sources.size() + 1);
  for (const std::string& source : request.sources) steps.push_back(commands.step_for(source));
  const Command all_options = request.options + request.extension.nvcc_options;
  if (!machine_options(all_options).empty()) steps.push_back(commands.features_step());
  return steps;
}

CompilerFacts facts_of(const Toolchain& tools) {
  CompilerFacts facts{
      std::string(trim(run(tools.cxx + Command{"-dumpfullversion", "-dumpversion"}).output))};
  if (tools.nvcc.empty()) return facts;
  // "Cuda compilation tools, release 13.0, V13.0.88"
  const std::string version = run({tools.nvcc, "--version"}).output;
  const auto at = version.find(", V");
  if (at == std::string::npos) fail(ErrorKind::failed, "{} tells no version", tools.nvcc);
  facts.nvcc_version = version.substr(at + 3, version.find('\n', at) - at - 3);
  facts.nvcc_archs = run({tools.nvcc, "--list-gpu-code"}).output;
  std::ranges::replace(facts.nvcc_archs, '\n', ' ');
  return facts;
}

bool is_gcc(const Toolchain& tools) {
  const std::string macros = run(tools.cxx + Command{"-xc++", "-dM", "-E", "/dev/null"}).output;
  // These define GCC's macros too.
  constexpr std::array others = {"__clang__", "__INTEL_COMPILER", "__NVCOMPILER"};
  return std::ranges::none_of(
      others, [&](const char* other) { return macros.find(other) != std::string::npos; });
}

}  // namespace opreg
