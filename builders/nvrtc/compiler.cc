#include "builders/nvrtc/compiler.h"

#include <algorithm>
#include <set>

#include "builders/nvrtc/describe.h"
#include "builders/nvrtc/diagnostics.h"
#include "builders/nvrtc/file_hook.h"
#include "builders/nvrtc/linker.h"
#include "builders/nvrtc/options.h"
#include "builders/nvrtc/signature.h"
#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

struct Wanted {
  std::string name;
  std::string expression;  // the name, with the request's macros replaced
  std::string signature;
};

Wanted wanted(const std::string& name, const std::vector<std::string>& defines) {
  std::string expression;
  for (std::size_t at = 0; at < name.size();) {
    std::size_t size = 1;
    while (at + size < name.size() && is_identifier(name.substr(at, size + 1))) ++size;
    const std::string word = name.substr(at, size);
    const auto define = std::ranges::find_if(
        defines, [&](const std::string& each) { return each.starts_with(word + '='); });
    expression += define != defines.end() ? define->substr(size + 1) : word;
    at += size;
  }
  return {name, expression, signature_expression(expression)};
}

// A manifest does not say which source holds which kernel, so each source is asked for all, and
// again without those that it turned down. Returns whether that leaves anything to retry.
bool drop_unknown_kernels(std::vector<Wanted>& kernels, std::string_view log) {
  for (const std::string_view line : split(log, "\n")) {
    const bool is_error = !line.starts_with(' ') && line.find("error:") != std::string_view::npos;
    if (is_error && !line.starts_with("__nv_name_map")) return false;
  }
  std::set<std::string> unknown;
  for (const std::string& each : quoted_after("Input name expression was: \"", log)) {
    unknown.insert(without_blanks(each));
  }
  return 0 != std::erase_if(kernels, [&](const Wanted& kernel) {
           return unknown.contains(without_blanks(kernel.expression)) ||
                  unknown.contains(without_blanks(kernel.signature));
         });
}

// The log is kept with the image, and equal builds must give equal entries.
std::string without_timings(std::string log) {
  constexpr std::string_view timing = "ptxas info    : Compile time";
  for (auto at = log.find(timing); at != std::string::npos; at = log.find(timing, at)) {
    log.erase(at, std::min(log.find('\n', at), log.size()) + 1 - at);
  }
  return log;
}

// Returns whether any was new.
bool add_new(std::vector<std::string>& options, const std::vector<std::string>& more) {
  const std::size_t before = options.size();
  for (const std::string& option : more) {
    if (std::ranges::count(options, option) == 0) options.push_back(option);
  }
  return options.size() > before;
}

// Options define their macros before NVRTC's own header, which a name such as T then breaks. This
// moves them to the top of the source, but for those that are meant for that header.
bool define_later(Nvrtc::Job& job, const std::vector<std::string>& defines, std::string_view log) {
  if (log.find("__nv_nvrtc_builtin_header.h(") == std::string_view::npos) return false;
  std::string lines;
  for (std::string define : defines) {
    if (define.starts_with('_') || define.starts_with("NDEBUG")) continue;
    if (std::erase(job.options, "--define-macro=" + define) == 0) continue;
    const auto equals = define.find('=');
    if (equals != std::string::npos) define[equals] = ' ';
    // The empty line ends a value whose last character is a backslash.
    lines += fmt::format("#define {}{}\n\n", define, equals == std::string::npos ? " 1" : "");
  }
  if (!lines.empty()) job.source.insert(0, lines + "#line 1\n");
  return !lines.empty();
}

std::string source_of(const BuildRequest& request, FileLog& files) {
  const std::string& name = request.sources.front();
  auto source =
      request.source_text ? std::string(without_bom(*request.source_text)) : files.read(name);
  if (!source) fail(ErrorKind::failed, "{} is gone", name);
  if (source->find('\0') != std::string::npos) {
    fail(ErrorKind::failed, "{} holds a NUL byte; save it as UTF-8", name);
  }
  return std::move(*source);
}

}  // namespace

NvrtcCompiler::NvrtcCompiler(const std::string& library, const std::string& spare_folder)
    : nvrtc_(library), header_folders_(header_folders(library, nvrtc_.major())) {
  const SharedLibrary builtins(nvrtc_.builtins_path());
  if (!spare_folder.empty() && nvrtc_.is_at_least(13, 3)) {
    unpacked_headers_ = path_in(spare_folder, build_id_of(library));
  }
}

bool NvrtcCompiler::can_unpack_headers() const { return !unpacked_headers_.empty(); }

// These wait for a failure, so that a source which needs none pays nothing, and one that defines
// such a name itself meets no rival.
std::vector<std::string> NvrtcCompiler::remedies_for(std::string_view log) const {
  std::vector<std::string> options;
  if (can_unpack_headers() && !missing_headers(log).empty()) {
    options.push_back("--use-bundled-headers=" + unpacked_headers_);
  }
  for (const std::string& header : implied_headers(log)) {
    options.push_back("--pre-include=" + header);
  }
  return options;
}

std::string NvrtcCompiler::advice_on(std::string_view log, const BuildRequest& request) const {
  const std::vector<std::string> missing = missing_headers(log);
  std::string on_limits = advice_on_limits(log);
  if (missing.empty()) return on_limits + advice_on_macros(log, request.defines);

  const std::string& header = missing.front();
  std::vector<std::string> searched;
  searched.reserve(request.include_dirs.size());
  for (const std::string& folder : request.include_dirs) {
    searched.push_back(path_in(request.roots.front(), folder));
  }
  std::ranges::copy(header_places(nvrtc_.path()), std::back_inserter(searched));
  const auto wheel = [&](std::string_view component) {
    return wheel_for(component, nvrtc_.major(), nvrtc_.minor());
  };
  std::string fix = "add its folder to include_dirs or, for one of CUDA's own: pip install " +
                    wheel("runtime") + ' ' + wheel("cccl");
  if (header.starts_with("crt/")) {
    fix = "pip install " + wheel(nvrtc_.major() > 12 ? "crt" : "nvcc");
  }
  return fmt::format("\n  header  {} is not beside the file that includes it, nor in {}{}", header,
                     join(searched), on_limits.empty() ? "\n  fix     " + fix : on_limits);
}

BuildOutput NvrtcCompiler::build(const BuildRequest& request) const {
  if (request.objects.empty()) return compile(request);
  return link_objects(linker_path(nvrtc_.path(), nvrtc_.major()), nvrtc_.major(), nvrtc_.minor(),
                      request);
}

BuildOutput NvrtcCompiler::compile(const BuildRequest& request) const {
  std::vector<std::string> compiler_dirs = own_headers(header_folders_);
  if (can_unpack_headers()) compiler_dirs.push_back(unpacked_headers_);
  FileLog files(request, compiler_dirs);

  Nvrtc::Job job{
      .name = request.sources.front(),
      .source = source_of(request, files).append(signature_templates()),
      .options = compile_options(request, nvrtc_.major(), nvrtc_.minor(), header_folders_),
      .product = makes_lto_ir(request) ? "LTOIR"
                 : is_virtual(request) ? "PTX"
                                       : "CUBIN"};
  std::vector<Wanted> kernels;
  kernels.reserve(request.kernels.size());
  for (const std::string& name : request.kernels) kernels.push_back(wanted(name, request.defines));
  const auto attempt = [&] {
    job.name_expressions.clear();
    for (const Wanted& kernel : kernels) {
      job.name_expressions.insert(job.name_expressions.end(),
                                  {kernel.expression, kernel.signature});
    }
    const FileHook hook(files);
    return nvrtc_.compile(job);
  };

  BuildOutput output;
  Nvrtc::Compiled compiled = attempt();
  while (!compiled.succeeded) {
    if (define_later(job, request.defines, compiled.log) ||
        add_new(job.options, remedies_for(compiled.log))) {
      compiled = attempt();
    } else if (drop_unknown_kernels(kernels, compiled.log)) {
      output.refusals += errors_in_names(compiled.log, job.name);
      compiled = attempt();
    } else {
      fail(ErrorKind::failed, "{}{}", trim(compiled.log), advice_on(compiled.log, request));
    }
  }

  BuiltImage image{std::move(compiled.product)};
  for (const Wanted& kernel : kernels) {
    image.kernels.push_back({kernel.name, compiled.lowered_names[kernel.expression],
                             parameters_in(compiled.lowered_names[kernel.signature])});
  }
  output.images.push_back(std::move(image));
  output.inputs = files.inputs();
  // What the toolkit's folders lack is part of its identity, and their paths belong in no entry.
  std::erase_if(output.inputs, [&](const Input& input) {
    return !input.digest && std::ranges::count(header_folders_, parent_of(input.path)) != 0;
  });
  output.log = without_timings(compiled.log);
  return output;
}

}  // namespace opreg
