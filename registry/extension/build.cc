// From loose sources to code that fits this process's devices.

#include <opreg/extension.h>

#include "builders/ninja/options.h"
#include "registry/extension/arch_options.h"
#include "registry/extension/gpus.h"
#include "registry/extension/library_fit.h"
#include "registry/extension/shell_words.h"
#include "registry/home.h"
#include "registry/record.h"
#include "registry/record_line.h"
#include "registry/resolve/resolver.h"
#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

void check(const ExtensionSources& given) {
  if (given.name.empty() || given.name.size() > 200 || !is_one_line(given.name) ||
      given.name.find('/') != std::string::npos) {
    fail(ErrorKind::invalid, "\"{}\" cannot name an extension: it must do for a file", given.name);
  }
  if (given.spec.code.sources.empty()) fail(ErrorKind::invalid, "{} has no source", given.name);
}

// The innermost folder that holds all the sources, which are made relative to it.
std::string take_folder(ExtensionSpec& spec) {
  std::string folder;
  for (const std::string& source : spec.code.sources) {
    if (!source.starts_with('/')) continue;
    if (folder.empty()) folder = parent_of(source);
    while (!is_under(source, folder)) folder = parent_of(folder);
  }
  if (folder.empty()) return home();
  for (std::string& source : spec.code.sources) {
    if (source.starts_with('/')) source.erase(0, source.find_first_not_of('/', folder.size()));
  }
  return folder;
}

Manifest manifest_of(const ExtensionSources& given) {
  check(given);
  ExtensionSpec spec = given.spec;
  for (Command* options : {&spec.code.options, &spec.nvcc_options, &spec.link_options}) {
    *options = with_paths(shell_words(*options), [&](const std::string& path, PathRole role) {
      const std::string there =
          given.build_folder.empty() ? path : path_in(given.build_folder, path);
      return role != PathRole::file || is_file(there) ? there : path;
    });
  }
  if (!compiles_cuda(spec)) spec.nvcc_options.clear();
  std::string folder = take_folder(spec);
  return {.folder = std::move(folder), .name = given.name, .extension = std::move(spec)};
}

std::vector<Arch> archs_in(const std::string& list) {
  if (trim(list).empty() || lowercase(trim(list)) == "native") return {};
  try {
    return parse_archs(list);
  } catch (const Error& error) {
    fail(error.kind(), "TORCH_CUDA_ARCH_LIST: {}", error.what());
  }
}

// Takes the archs out of the options, where it can.
Destination destination_for(Manifest& op, const std::string& list) {
  ExtensionSpec& spec = op.extension.value();
  std::vector<Destination> gpus;
  if (needs_archs(spec)) {
    gpus = gpus_for(op.name, archs_in(list));
  } else if (const auto named =
                 compiles_cuda(spec) ? take_archs(spec.nvcc_options) : std::nullopt) {
    gpus = gpus_for(op.name, *named);
  }
  return Destination::of(cpu_level()).with(std::move(gpus));
}

// For GPU code of which opreg did not choose the archs: by odd options, or in a linked object.
void check_unchosen_code(const BuiltExtension& built) {
  const auto gpus =
      holds_gpu_code(built.bytes) ? gpus_without_starting() : std::vector<Destination>();
  if (gpus.empty()) return;
  const Destination& gpu = gpus.front();
  if (const auto reason = library_misfit(built.bytes, Destination::of(cpu_level()).with({gpu}))) {
    fail(ErrorKind::unfit,
         "{} cannot run on {}: {}\n  fix     add {} to the options that compile that code",
         built.op.name, gpu.name, *reason, option_for(gpu.arch()));
  }
}

}  // namespace

std::string record_of(const ExtensionSources& sources) { return line_for(manifest_of(sources)); }

BuiltExtension build_extension(const ExtensionSources& sources) {
  BuiltExtension built{manifest_of(sources), sources.build_folder};
  const Destination destination = destination_for(built.op, sources.archs);
  const Trace trace = Trace::logged(sources.name, sources.verbose);
  Code code = Resolver().for_load(Part::extension(built.op), destination, trace, [&](const Plan&) {
    if (sources.before_compile) sources.before_compile();
  });
  if (code.outcome == Outcome::compiled && !code.log.empty())
    trace.note("log", "{}", trim(code.log));
  built.bytes = std::move(code.images.front().bytes);
  built.target = code.target;
  built.outcome = code.outcome;
  if (!needs_archs(built.op.extension.value())) check_unchosen_code(built);
  record_load(built.op);
  return built;
}

}  // namespace opreg
