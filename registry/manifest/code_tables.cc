#include "registry/manifest/code_tables.h"

#include <algorithm>
#include <set>

#include "builders/ninja/options.h"
#include "registry/extension/arch_options.h"
#include "registry/manifest/include_dir.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/text.h"

namespace opreg {
namespace {

std::string word_in(const Field& field) {
  std::string word = field.line_of_text();
  if (trim(word).empty()) field.refuse("must not be empty");
  return word;
}

std::vector<std::string> distinct_words_in(const Field& list) {
  std::vector<std::string> words;
  std::set<std::string> seen;
  for (const Field& field : list.items()) {
    if (!seen.insert(words.emplace_back(word_in(field))).second) {
      field.refuse(words.back() + " is listed twice");
    }
  }
  if (words.empty()) list.refuse("must not be empty");
  return words;
}

std::vector<std::string> files_in(const Field& list, const Manifest& op) {
  std::vector<std::string> files = distinct_words_in(list);
  if (op.bundled_files) return files;
  for (const Field& file : list.items()) {
    const std::string path = path_in(op.folder, file.text());
    if (!is_file(path)) file.refuse("there is no file " + path);
  }
  return files;
}

// Runs a check that knows nothing of manifests, and blames the field for its error.
template <class Check>
void blame(const Field& field, const Check& check) {
  const std::string text = word_in(field);
  try {
    check(text);
  } catch (const Error& error) {
    field.refuse(error.what());
  }
}

// Of an option such as -DTILE=8; empty for any other.
std::string_view macro_in(std::string_view option) {
  for (const std::string_view start : {"-D", "-U", "--define-macro", "--undefine-macro"}) {
    if (!option.starts_with(start)) continue;
    const auto words = split(option.substr(start.size()), "= ");
    return words.empty() ? "" : words.front();
  }
  return "";
}

void check_not_a_parameter(const Field& field, std::string_view macro, const Manifest& op) {
  if (std::ranges::count(op.variants, macro, &VariantParameter::macro) != 0) {
    field.refuse(fmt::format("{} is the macro of a variant parameter", macro));
  }
}

std::string macro_text(const Field& define) {
  if (define.is_text()) return define.line_of_text();
  if (std::holds_alternative<bool>(define.scalar())) return define.flag() ? "1" : "0";
  return to_string(define.scalar());
}

void add_define(CodeSpec& code, const Field& define, const Manifest& op) {
  if (!is_identifier(define.name())) define.refuse("is not a name that a macro can have");
  check_not_a_parameter(define, define.name(), op);
  const std::string start = define.name() + '=';
  std::erase_if(code.defines, [&](const std::string& each) { return each.starts_with(start); });
  code.defines.push_back(start + macro_text(define));
}

// Sources replace those that `code` has; the rest is added.
CodeSpec read_code(const Field& table, const Manifest& op, CodeSpec code = {}) {
  if (code.sources.empty() || table.find("sources")) {
    code.sources = files_in(table.require("sources"), op);
  }
  for (const Field& folder : table.items_of("include_dirs")) {
    blame(folder, parse_include_dir);
    code.include_dirs.push_back(folder.text());
  }
  for (const Field& option : table.items_of("options")) {
    check_not_a_parameter(option, macro_in(code.options.emplace_back(word_in(option))), op);
  }
  if (const auto defines = table.find("defines")) {
    if (!defines->is_table()) defines->refuse("must be a table, such as { BLOCK = 256 }");
    for (const Field& define : defines->members()) add_define(code, define, op);
  }
  return code;
}

ArchSet read_archs(const Field& list) {
  ArchSet archs;
  for (const Field& item : list.items()) {
    blame(item, [&](std::string_view text) { add_archs(archs, text); });
  }
  if (archs.is_any()) list.refuse("names no arch; leave it out to allow any");
  return archs;
}

CudaPath read_path(const Field& table, const Manifest& op, CudaPath path = {}) {
  path.code = read_code(table, op, path.code);
  for (const Field& option : table.items_of("options")) {
    if (const char* reason = why_option_is_reserved(option.text())) option.refuse(reason);
  }
  if (path.kernels.empty() || table.find("kernels")) {
    path.kernels = distinct_words_in(table.require("kernels"));
  }
  if (const auto link = table.find("link")) {
    path.link = link->text();
    if (path.link != "rdc" && path.link != "lto") link->refuse(R"(must be "rdc" or "lto")");
  }
  return path;
}

void widen(ArchSet& archs, const ArchSet& more) {
  if (archs.is_any()) archs.from = Version{};
  std::ranges::copy(more.named, std::back_inserter(archs.named));
  if (more.from) archs.from = std::min(*more.from, archs.from.value_or(*more.from));
}

}  // namespace

void add_archs(ArchSet& archs, std::string_view text) {
  text = trim(text);
  if (!text.starts_with(">=")) {
    std::ranges::copy(parse_archs(text), std::back_inserter(archs.named));
    return;
  }
  const std::vector<Arch> from = parse_archs(text.substr(2));
  // "9.0+PTX" and "Ampere" stand for several archs, of which the first is the oldest.
  if (from.empty() || archs.from || split(text.substr(2), ",; \t").size() > 1) {
    fail(ErrorKind::invalid, "give one \">=\", with one arch");
  }
  if (from.front().suffix != Arch::Suffix::none) {
    fail(ErrorKind::invalid, "{} cannot start a range; name each such arch",
         to_string(from.front()));
  }
  archs.from = from.front().capability;
}

const char* why_option_is_reserved(std::string_view option) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(names,
                               [&](auto name) { return option_name(option).starts_with(name); });
  };
  if (is_one_of({"arch", "gpu-architecture", "gencode"})) {
    return "opreg chooses the arch; restrict it with `archs`";
  }
  if (is_one_of({"pch", "use-pch", "create-pch"})) {
    return "NVRTC's precompiled headers go stale without notice";
  }
  if (is_one_of({"std=c++03", "std=c++11"})) return "opreg needs C++14 or later";
  if (is_one_of({"rdc", "relocatable-device-code", "device-c", "dlto", "dlink-time-opt"})) {
    return R"(such code must be linked; write link = "rdc" or link = "lto")";
  }
  return nullptr;
}

CudaSpec read_cuda(const Field& table, const Manifest& op) {
  table.allow_only({"sources", "kernels", "archs", "include_dirs", "defines", "options", "link",
                    "path", "images"});
  CudaSpec cuda;
  if (const auto archs = table.find("archs")) cuda.archs = read_archs(*archs);

  if (const auto images = table.find("images")) {
    for (const char* key : {"sources", "include_dirs", "defines", "options", "link", "path"}) {
      if (const auto field = table.find(key)) field->refuse("has no use beside `images`");
    }
    if (!op.variants.empty()) images->refuse("prebuilt images cannot have [variants]");
    cuda.images = files_in(*images, op);
    cuda.paths = {{.kernels = distinct_words_in(table.require("kernels"))}};
    return cuda;
  }

  const CudaPath portable = read_path(table, op);
  for (const Field& item : table.items_of("path")) {
    item.allow_only({"archs", "sources", "kernels", "include_dirs", "defines", "options", "link"});
    CudaPath& path = cuda.paths.emplace_back(read_path(item, op, portable));
    path.archs = read_archs(item.require("archs"));
    widen(cuda.archs, path.archs);
  }
  cuda.paths.push_back(portable);
  return cuda;
}

ExtensionSpec read_extension(const Field& table, const Manifest& op) {
  table.allow_only({"sources", "include_dirs", "defines", "options", "nvcc_options", "link_options",
                    "archs", "cuda"});
  ExtensionSpec spec{.code = read_code(table, op)};
  spec.cuda = std::ranges::any_of(spec.code.sources, is_cuda_source);
  if (const auto cuda = table.find("cuda")) {
    if (spec.cuda && !cuda->flag()) cuda->refuse("cannot be false beside a .cu source");
    spec.cuda = cuda->flag();
  }
  if (const auto archs = table.find("archs")) {
    if (!spec.cuda) archs->refuse("has no use without CUDA");
    spec.archs = read_archs(*archs);
  }
  for (const Field& option : table.items_of("nvcc_options")) {
    check_not_a_parameter(option, macro_in(spec.nvcc_options.emplace_back(word_in(option))), op);
    if (chooses_archs({option.text()})) option.refuse(why_option_is_reserved("-arch"));
  }
  for (const Field& option : table.items_of("link_options")) {
    spec.link_options.push_back(word_in(option));
  }
  // The static runtime, so that a node needs only a driver.
  if (spec.cuda)
    spec.link_options.insert(spec.link_options.end(), {"-lcudart_static", "-ldl", "-lrt"});
  spec.link_options.insert(spec.link_options.end(), {"-pthread", "-Wl,--no-undefined"});
  return spec;
}

HostSpec read_host(const Field& table, const Manifest& op) {
  table.allow_only({"sources", "include_dirs", "defines", "options", "cpu"});
  const auto cpu = table.find("cpu");
  if (cpu && !cpu->flag() && !op.cuda) cpu->refuse("with no [cuda], the op would run nowhere");
  return {read_code(table, op), cpu ? cpu->flag() : !op.cuda};
}

}  // namespace opreg
