#include "builders/nvrtc/compiler.h"

#include <algorithm>
#include <set>

#include "builders/nvrtc/describe.h"
#include "builders/nvrtc/file_hook.h"
#include "builders/nvrtc/signature.h"
#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

// The text between `opening` and the next double quote, on each line of the log that has it.
std::vector<std::string> quoted_after(std::string_view opening, std::string_view log) {
  std::vector<std::string> found;
  for (std::string_view line : split(log, "\n")) {
    const auto at = line.find(opening);
    if (at == std::string_view::npos) continue;
    line.remove_prefix(at + opening.size());
    found.emplace_back(line.substr(0, line.find('"')));
  }
  return found;
}

std::vector<std::string> missing_headers(std::string_view log) {
  return quoted_after("open source file \"", log);
}

// The device's stand-in for a header of the C or C++ standard library.
std::optional<std::string> libcudacxx_name(const std::string& header) {
  for (const std::string name : {"assert", "float", "limits", "math", "stddef", "stdint"}) {
    if (header == name + ".h") return "cuda/std/c" + name;
  }
  return is_identifier(header) ? std::optional("cuda/std/" + header) : std::nullopt;
}

// A manifest does not say which source holds which kernel, so each source is asked for all, and
// again without those that it turned down. Returns whether that leaves anything to retry.
bool drop_unknown_kernels(std::vector<std::string>& kernels, std::string_view log) {
  for (const std::string_view line : split(log, "\n")) {
    const bool is_error = !line.starts_with(' ') && line.find("error:") != std::string_view::npos;
    if (is_error && !line.starts_with("__nv_name_map")) return false;
  }
  std::set<std::string> unknown;
  for (const std::string& each : quoted_after("Input name expression was: \"", log)) {
    unknown.insert(without_blanks(each));
  }
  return 0 != std::erase_if(kernels, [&](const std::string& kernel) {
           return unknown.contains(without_blanks(kernel)) ||
                  unknown.contains(without_blanks(signature_expression(kernel)));
         });
}

std::vector<std::string> expressions_for(const std::vector<std::string>& kernels) {
  std::vector<std::string> expressions = kernels;
  for (const std::string& kernel : kernels) expressions.push_back(signature_expression(kernel));
  return expressions;
}

bool has_option(const BuildRequest& request, std::string_view name) {
  return std::ranges::any_of(request.options, [&](std::string_view option) {
    return option_name(option).starts_with(name);
  });
}

}  // namespace

NvrtcCompiler::NvrtcCompiler(const std::string& library, const std::string& spare_folder)
    : library_(library), nvrtc_(library), header_folders_(header_folders(library, nvrtc_.major())) {
  nvrtc_.open_builtins();
  if (!spare_folder.empty() && nvrtc_.is_at_least(13, 3)) {
    unpacked_headers_ = path_in(spare_folder, nvrtc_.build_id());
  }
}

bool NvrtcCompiler::can_unpack_headers() const { return !unpacked_headers_.empty(); }

std::vector<std::string> NvrtcCompiler::options_for(const BuildRequest& request) const {
  std::vector<std::string> options = {"--gpu-architecture=" + request.target};
  if (nvrtc_.is_at_least(12, 9)) {
    // NVRTC's own cache would start CUDA; the seed fixes the names in anonymous namespaces.
    if (!has_option(request, "no-cache")) options.emplace_back("--no-cache");
    if (!has_option(request, "frandom-seed")) options.emplace_back("--frandom-seed=1");
  }
  for (const std::string& define : request.defines) options.push_back("--define-macro=" + define);
  for (const std::string& folder : request.include_dirs)
    options.push_back("--include-path=" + folder);
  for (const std::string& folder : header_folders_) options.push_back("--include-path=" + folder);
  options.insert(options.end(), request.options.begin(), request.options.end());
  return options;
}

std::string NvrtcCompiler::advice_on(const std::string& header, const BuildRequest& request) const {
  std::vector<std::string> searched;
  for (const std::string& folder : request.include_dirs) {
    searched.push_back(path_in(request.roots.front(), folder));
  }
  std::ranges::copy(header_places(library_), std::back_inserter(searched));
  const auto wheel = [&](std::string_view component) {
    return wheel_for(component, nvrtc_.major(), nvrtc_.minor());
  };
  std::string fix = "add its folder to include_dirs or, for one of CUDA's own: pip install " +
                    wheel("runtime") + ' ' + wheel("cccl");
  if (header.starts_with("crt/"))
    fix = "pip install " + wheel(nvrtc_.major() > 12 ? "crt" : "nvcc");
  if (const auto twin = libcudacxx_name(header)) {
    fix = fmt::format("NVRTC has no host library: include <{}>, from {}", *twin, wheel("cccl"));
  }
  return fmt::format(
      "\n  header  {} is not beside the file that includes it, nor in {}\n  fix     {}", header,
      join(searched), fix);
}

BuildOutput NvrtcCompiler::build(const BuildRequest& request) const {
  std::vector<std::string> compiler_dirs = header_folders_;
  if (can_unpack_headers()) compiler_dirs.push_back(unpacked_headers_);
  FileLog files(request, compiler_dirs);

  const std::string& name = request.sources.front();
  auto source = files.read(name);
  if (!source) fail(ErrorKind::failed, "{} is gone", name);
  if (source->find('\0') != std::string::npos) {
    fail(ErrorKind::failed, "{} holds a NUL byte; save it as UTF-8", name);
  }
  source->append(signature_templates());

  std::vector<std::string> options = options_for(request);
  std::vector<std::string> kernels = request.kernels;
  const auto compile = [&] {
    const FileHook hook(files);
    return nvrtc_.compile(name, *source, options, expressions_for(kernels));
  };

  BuildOutput output;
  Nvrtc::Compiled compiled = compile();
  if (!compiled.succeeded && !missing_headers(compiled.log).empty() && can_unpack_headers()) {
    options.push_back("--use-bundled-headers=" + unpacked_headers_);
    compiled = compile();
  }
  while (!compiled.succeeded && drop_unknown_kernels(kernels, compiled.log)) {
    output.refusals += compiled.log;
    compiled = compile();
  }
  if (!compiled.succeeded) {
    const auto missing = missing_headers(compiled.log);
    fail(ErrorKind::failed, "{}{}", trim(compiled.log),
         missing.empty() ? "" : advice_on(missing.front(), request));
  }

  BuiltImage image{request.target.starts_with("sm_") ? compiled.cubin : compiled.ptx};
  for (const std::string& kernel : kernels) {
    image.kernels.push_back({kernel, compiled.lowered_names[kernel],
                             parameters_in(compiled.lowered_names[signature_expression(kernel)])});
  }
  output.images.push_back(std::move(image));
  output.inputs = files.inputs();
  output.log = compiled.log;
  return output;
}

}  // namespace opreg
