#include "registry/manifest/read.h"

#include <algorithm>
#include <array>
#include <set>

#include "registry/manifest/field.h"
#include "registry/manifest/functions.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/text.h"

namespace opreg {
namespace {

constexpr std::int64_t max_manifest_size = 1 << 20;

struct ReservedOption {
  std::string_view name;
  std::string_view reason;
};

constexpr std::string_view arch_reason = "opreg chooses the arch; restrict it with `archs`";
constexpr std::string_view pch_reason = "NVRTC's precompiled headers go stale without notice";
constexpr auto reserved_cuda_options = std::to_array<ReservedOption>({
    {"arch", arch_reason},
    {"gpu-architecture", arch_reason},
    {"gencode", arch_reason},
    {"pch", pch_reason},
    {"use-pch", pch_reason},
    {"create-pch", pch_reason},
});

// Text that goes to a compiler, where a line break would end the option or directive that holds it.
std::string one_line(const Field& field) {
  std::string text = field.text();
  if (std::ranges::any_of(text, [](unsigned char c) { return c < ' ' && c != '\t'; })) {
    field.refuse("must not hold a line break or another control character");
  }
  return text;
}

std::vector<std::string> words_in(const std::vector<Field>& fields) {
  std::vector<std::string> words;
  for (const Field& field : fields) {
    words.push_back(one_line(field));
    if (trim(words.back()).empty()) field.refuse("must not be empty");
  }
  return words;
}

std::vector<std::string> distinct_words_in(const Field& list) {
  const std::vector<Field> fields = list.items();
  if (fields.empty()) list.refuse("must not be empty");
  std::vector<std::string> words = words_in(fields);
  std::set<std::string_view> seen;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!seen.insert(words[i]).second) fields[i].refuse(words[i] + " is listed twice");
  }
  return words;
}

std::vector<std::string> files_in(const Field& list, const std::string& folder) {
  std::vector<std::string> files = distinct_words_in(list);
  for (const Field& file : list.items()) {
    const std::string path = path_in(folder, file.text());
    if (!is_file(path)) file.refuse("there is no file " + path);
  }
  return files;
}

std::string read_define(const Field& define) {
  if (!is_identifier(define.name())) define.refuse("is not a name that a macro can have");
  if (define.is_text()) return define.name() + "=" + one_line(define);
  const ArgumentSpec::Scalar value = define.scalar();
  if (const bool* flag = std::get_if<bool>(&value)) return define.name() + (*flag ? "=1" : "=0");
  return define.name() + "=" + to_string(value);
}

CodeSpec read_code(const Field& table, const std::string& folder) {
  CodeSpec code{.sources = files_in(table.require("sources"), folder),
                .include_dirs = words_in(table.items_of("include_dirs")),
                .options = words_in(table.items_of("options"))};
  if (const auto defines = table.find("defines")) {
    for (const Field& define : defines->members()) code.defines.push_back(read_define(define));
  }
  return code;
}

void add_archs(ArchSet& archs, std::string_view text) {
  if (!text.starts_with(">=")) {
    std::ranges::copy(parse_archs(text), std::back_inserter(archs.named));
    return;
  }
  const std::vector<Arch> from = parse_archs(text.substr(2));
  if (from.empty() || archs.from) fail(ErrorKind::invalid, "give one \">=\", with one arch");
  if (from.front().suffix != Arch::Suffix::none) {
    fail(ErrorKind::invalid, "{} cannot start a range; name each such arch",
         to_string(from.front()));
  }
  archs.from = from.front().capability;
}

ArchSet read_archs(const Field& list) {
  ArchSet archs;
  for (const Field& item : list.items()) {
    const std::string text = item.text();
    try {
      add_archs(archs, trim(text));
    } catch (const Error& error) {
      item.refuse(error.what());
    }
  }
  if (archs.named.empty() && !archs.from) list.refuse("names no arch; leave it out to allow any");
  return archs;
}

CudaSpec read_cuda(const Field& table, const std::string& folder) {
  table.allow_only({"sources", "images", "kernels", "archs", "include_dirs", "defines", "options"});
  CudaSpec cuda{.kernels = distinct_words_in(table.require("kernels"))};
  if (const auto archs = table.find("archs")) cuda.archs = read_archs(*archs);

  if (const auto images = table.find("images")) {
    for (const char* key : {"sources", "include_dirs", "defines", "options"}) {
      if (const auto field = table.find(key)) field->refuse("has no use beside `images`");
    }
    cuda.images = files_in(*images, folder);
    return cuda;
  }

  cuda.code = read_code(table, folder);
  for (const Field& option : table.items_of("options")) {
    const std::string text = option.text();
    for (const auto& [name, reason] : reserved_cuda_options) {
      if (option_name(text).starts_with(name)) option.refuse(reason);
    }
  }
  return cuda;
}

bool is_op_name(std::string_view text) {
  std::string word = std::string("_").append(text);
  std::ranges::replace(word, '-', '_');
  return !text.empty() && text.size() <= 100 && text.front() != '-' && is_identifier(word);
}

void read_identity(const Field& table, std::string_view expected_name, Manifest& op) {
  table.allow_only({"name", "version", "summary"});
  const Field name = table.require("name");
  op.name = name.text();
  if (!is_op_name(op.name)) name.refuse("must be 1 to 100 letters, digits, _ and -");
  if (!expected_name.empty() && op.name != expected_name) {
    name.refuse(fmt::format(R"(is "{}", but its folder is "{}"; make them the same)", op.name,
                            expected_name));
  }
  op.version = table.text_of("version");
  op.summary = table.text_of("summary");
}

}  // namespace

std::optional<Manifest> read_manifest(const std::string& folder, std::string_view expected_name) {
  const std::string path = path_in(folder, "op.toml");
  const auto text = read_file(path, max_manifest_size);
  if (!text) return std::nullopt;

  const Field top = Field::parse(*text, path);
  top.allow_only({"op", "cuda", "host", "functions"});
  Manifest op{.folder = folder};
  read_identity(top.require("op"), expected_name, op);

  if (const auto cuda = top.find("cuda")) op.cuda = read_cuda(*cuda, folder);
  if (const auto host = top.find("host")) {
    host->allow_only({"sources", "include_dirs", "defines", "options", "cpu"});
    const auto cpu = host->find("cpu");
    op.host = {read_code(*host, folder), cpu ? cpu->flag() : !op.cuda};
    if (cpu && !op.cuda && !op.host->cpu) cpu->refuse("with no [cuda], the op would run nowhere");
    op.functions = read_functions(top.require("functions"));
  } else if (const auto functions = top.find("functions")) {
    functions->refuse("needs a [host] table with the sources that define them");
  }
  if (!op.cuda && !op.host) top.refuse("an op needs a [cuda] table, a [host] table or both");
  return op;
}

}  // namespace opreg
