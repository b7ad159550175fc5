#include "builders/nvrtc/options.h"

#include <algorithm>
#include <utility>

#include "support/digest.h"
#include "support/text.h"

namespace opreg {
namespace {

// Registers, shared memory and spills go to the log, where `opreg info` finds them.
constexpr const char* verbose_assembler = "-Xptxas=-v";

bool has_option(const BuildRequest& request, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(request.options, [&](std::string_view option) {
    const std::string_view name = option_name(option);
    return std::ranges::count(names, name.substr(0, name.find_first_of("= "))) != 0;
  });
}

}  // namespace

bool is_virtual(const BuildRequest& request) { return request.target.starts_with("compute_"); }

bool makes_lto_ir(const BuildRequest& request) {
  if (request.link.empty()) return false;
  // LTO cannot be debugged.
  return is_virtual(request) ||
         (request.link == "lto" && !has_option(request, {"device-debug", "G"}));
}

std::vector<std::string> compile_options(const BuildRequest& request, int major, int minor,
                                         const std::vector<std::string>& toolkit_headers) {
  std::vector<std::string> options = {"--gpu-architecture=" + request.target};
  if (std::pair(major, minor) >= std::pair(12, 9)) {
    // NVRTC's own cache would start CUDA. The seed keeps the names of static things the same from
    // run to run, and apart from source to source.
    if (!has_option(request, {"no-cache"})) options.emplace_back("--no-cache");
    if (!has_option(request, {"frandom-seed"})) {
      options.push_back("--frandom-seed=" +
                        std::to_string(Digest::of(request.sources[0]).low >> 33U));
    }
  }
  // There is no host here. CuTe's lambdas, like much portable code, carry no annotation.
  if (!has_option(request, {"default-device", "device-as-default-execution-space"})) {
    options.emplace_back("-default-device");
  }
  // nvcc has __int128 without being asked.
  if (!has_option(request, {"device-int128"})) options.emplace_back("--device-int128");
  if (!request.link.empty()) options.emplace_back("--relocatable-device-code=true");
  if (makes_lto_ir(request)) {
    options.emplace_back("--dlink-time-opt");
  } else if (!is_virtual(request)) {
    options.emplace_back(verbose_assembler);
  }
  for (const std::string& define : request.defines) options.push_back("--define-macro=" + define);
  for (const auto* folders : {&request.include_dirs, &toolkit_headers}) {
    for (const std::string& folder : *folders) options.push_back("--include-path=" + folder);
  }
  options.insert(options.end(), request.options.begin(), request.options.end());
  return options;
}

std::vector<std::string> link_options(const BuildRequest& request) {
  std::vector<std::string> options = {"-arch=" + request.target};
  if (has_option(request, {"device-debug", "G"})) options.emplace_back("-g");
  if (has_option(request, {"generate-line-info", "lineinfo"})) options.emplace_back("-lineinfo");
  if (!makes_lto_ir(request)) return options;

  options.emplace_back("-lto");
  options.emplace_back(is_virtual(request) ? "-ptx" : verbose_assembler);
  // Under LTO the linker makes the code, so it needs the options that shape it.
  if (has_option(request, {"use_fast_math"})) {
    options.insert(options.end(), {"-ftz=1", "-prec-div=0", "-prec-sqrt=0"});
  }
  for (const std::string& option : request.options) {
    const auto words = split(option_name(option), "= ");
    if (words.size() < 2) continue;
    const std::string name(words[0] == "fmad" ? "fma" : words[0]);
    if (name == "ftz" || name == "prec-div" || name == "prec-sqrt" || name == "fma") {
      options.push_back('-' + name + (words[1] == "true" ? "=1" : "=0"));
    } else if (name == "maxrregcount") {
      options.push_back("-maxrregcount=" + std::string(words[1]));
    } else if (name == "ptxas-options" || name == "Xptxas") {
      options.push_back("-Xptxas=" + std::string(option_name(option).substr(name.size() + 1)));
    }
  }
  return options;
}

std::vector<const char*> c_strings(const std::vector<std::string>& words) {
  std::vector<const char*> pointers;
  pointers.reserve(words.size());
  for (const std::string& word : words) pointers.push_back(word.c_str());
  return pointers;
}

}  // namespace opreg
