#include "builders/nvrtc/diagnostics.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "support/text.h"

namespace opreg {
namespace {

// Patterns are a shell's, with blanks between them.
struct Names {
  std::string_view patterns;
  std::string_view meaning;
};

constexpr std::array implied = {
    Names{"cudaGridDependencySynchronize cudaTriggerProgrammaticLaunchCompletion",
          "opreg_dependent_launch.h"},
    Names{"cuda*_t cudaSuccess", "cuda_runtime.h"},
    Names{"INFINITY NAN HUGE_VAL HUGE_VALF M_E M_PI M_PI_? M_?_PI M_*SQRT* M_L[NO]*", "math.h"},
    Names{"CHAR_BIT *CHAR_M[AI][XN] *SHRT_M[AI][XN] *INT_M[AI][XN] *LONG_M[AI][XN]", "limits.h"},
    Names{"int*_t uint*_t", "stdint.h"},
    Names{"ushort uint ulong ssize_t", "sys/types.h"},
    Names{"offsetof", "stddef.h"},
};

// What NVRTC misses in host code.
constexpr std::array host_names = {
    Names{"cudaMalloc* cudaFree* cudaMem* cudaLaunch* cudaFunc* cudaOccupancy* cudaGet* cudaSet* "
          "cudaDevice* cudaStream[A-Z]* cudaEvent[A-Z]* cudaPeekAtLastError",
          "a call to the CUDA runtime"},
    Names{"stdout stderr fprintf fopen cout cerr", "input or output"},
    Names{"exit getenv", "a call to the operating system"},
};

// What it says of host code.
constexpr std::array host_errors = {
    Names{"*kernel?launch*", "a kernel launch"},
    Names{"*marked?as?a?__host__?function*", "a __host__ function"},
    Names{"*not?support?exception?handling*", "an exception"},
};

constexpr std::string_view host_headers =
    "unistd.h pthread.h time.h sys/* torch/* ATen/* cublas_v2.h cublasLt.h cudnn.h cufft.h "
    "curand.h "
    "cusparse.h";

bool matches(std::string_view patterns, const std::string& text) {
  return std::ranges::any_of(split(patterns, " "), [&](std::string_view pattern) {
    return ::fnmatch(std::string(pattern).c_str(), text.c_str(), 0) == 0;
  });
}

std::string_view meaning_of(const std::string& text, std::span<const Names> table) {
  const auto found = std::ranges::find_if(
      table, [&](const Names& names) { return matches(names.patterns, text); });
  return found == table.end() ? "" : found->meaning;
}

std::vector<std::string> undefined_names(std::string_view log) {
  return quoted_after("error: identifier \"", log);
}

std::vector<std::string> missing_from_std(std::string_view log) {
  return quoted_after(R"(error: namespace "std" has no member ")", log);
}

// What kind of host code one error is about, or nothing.
std::string host_code_in(std::string_view error) {
  for (const std::string& header : missing_headers(error)) {
    // Only the standard library's have no folder and no ending.
    const bool is_hosts = is_identifier(header) || matches(host_headers, header);
    return is_hosts ? fmt::format("the host's header <{}>", header) : "";
  }
  for (const auto& names : {undefined_names(error), missing_from_std(error)}) {
    if (!names.empty()) return std::string(meaning_of(names.front(), host_names));
  }
  return std::string(meaning_of(std::string(error), host_errors));
}

}  // namespace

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

std::string errors_in_names(std::string_view log, std::string_view source) {
  std::string errors;
  for (const std::string_view line : split(log, "\n")) {
    const auto has = [&](const char* words) { return line.find(words) != std::string_view::npos; };
    if (!line.starts_with("__nv_name_map") || has("opreg_") || has("name expression")) continue;
    const std::string error = fmt::format("{}{}\n", source, line.substr(line.find(':')));
    if (!errors.ends_with(error)) errors += error;
  }
  return errors;
}

std::vector<std::string> implied_headers(std::string_view log) {
  std::vector<std::string> headers;
  for (const std::string& name : undefined_names(log)) {
    const std::string_view header = meaning_of(name, implied);
    if (!header.empty()) headers.emplace_back(header);
  }
  return headers;
}

std::string advice_on_limits(std::string_view log) {
  for (const std::string_view line : split(log, "\n")) {
    // An error reads "file(line): error: ...". The source that it quotes is indented.
    const auto place_end = line.find("): ");
    if (line.starts_with(' ') || place_end == std::string_view::npos) continue;
    const std::string_view error = line.substr(place_end);
    if (error.find("error: ") == std::string_view::npos) continue;
    if (const std::string kind = host_code_in(error); !kind.empty()) {
      return fmt::format(
          "\n  cause   {}) has host code ({}), and NVRTC compiles only device code"
          "\n  fix     give the kernels a file of their own, or put the host code, or the #include "
          "that brings it, inside #ifndef __CUDACC_RTC__",
          line.substr(0, place_end), kind);
    }
  }
  const auto absent = missing_from_std(log);
  if (absent.empty()) return "";
  return fmt::format(
      "\n  cause   under NVRTC the standard library is the toolkit's libcu++, which has only a part"
      "\n  fix     include the header of std::{}; if it is there, try a newer toolkit",
      absent.front());
}

std::string advice_on_macros(std::string_view log, std::span<const std::string> defines) {
  const auto lines = split(log, "\n");
  const auto error = std::ranges::find_if(lines, [](std::string_view line) {
    return !line.starts_with(' ') && line.find("): error: ") != std::string_view::npos;
  });
  // The op's own files have relative paths. The line after an error quotes the source.
  if (lines.end() - error < 2 || !error->starts_with('/')) return "";
  const auto words = split(error[1], " \t()[]{}<>,;:.=+-*/&|!?");
  for (const std::string_view define : defines) {
    const std::string_view macro = define.substr(0, define.find('='));
    if (std::ranges::count(words, macro) == 0) continue;
    return fmt::format(
        "\n  note    the op defines the macro {}, and the line of the first error has that name"
        "\n  fix     if the library means something else by it, rename the define or parameter",
        macro);
  }
  return "";
}

}  // namespace opreg
