// Reads only the outline of PTX: its version, its target and each kernel's parameter list.
#include "registry/image/ptx.h"

#include <algorithm>
#include <charconv>

#include "registry/image/bytes.h"
#include "support/text.h"

namespace opreg {
namespace {

constexpr std::size_t longest_quote = 40;
// Far above the 32,764 bytes that any GPU takes, and low enough that no product overflows.
constexpr std::size_t max_parameter_size = 1 << 24;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '$' ||
         c == '%';
}

// Words, directives, quoted strings and single marks, with blanks and comments dropped.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  // Empty at the end of the text.
  std::string_view next() {
    skip_blanks_and_comments();
    const std::string_view token = rest_.substr(0, token_size());
    rest_.remove_prefix(token.size());
    return token;
  }

  std::string_view next_in(std::string_view what) {
    const std::string_view token = next();
    if (token.empty()) fail_damaged("the PTX ends inside {}", what);
    return token;
  }

  // After a "{", moves past its "}". Most of the text is in here, so it looks at little else.
  void skip_block() {
    for (std::size_t depth = 1; depth > 0;) {
      const auto mark = std::ranges::find_if(
          rest_, [](char c) { return c == '{' || c == '}' || c == '/' || c == '"'; });
      rest_.remove_prefix(mark - rest_.begin());
      const std::string_view token = next_in("braces");
      if (token == "{") ++depth;
      if (token == "}") --depth;
    }
  }

 private:
  void skip_past(std::string_view end) {
    const auto found = rest_.find(end, 2);
    rest_.remove_prefix(found == std::string_view::npos ? rest_.size() : found + end.size());
  }

  void skip_blanks_and_comments() {
    while (!rest_.empty()) {
      if (rest_[0] == ' ' || (rest_[0] >= '\t' && rest_[0] <= '\r')) {
        rest_.remove_prefix(1);
      } else if (rest_.starts_with("//")) {
        skip_past("\n");
      } else if (rest_.starts_with("/*")) {
        skip_past("*/");
      } else {
        return;
      }
    }
  }

  std::size_t token_size() const {
    if (rest_.empty()) return 0;
    const char first = rest_[0];
    std::size_t size = 1;
    if (first == '"') return std::min(rest_.find('"', 1), rest_.size()) + 1;
    if (first != '.' && !is_word_character(first)) return size;
    while (size < rest_.size() &&
           (is_word_character(rest_[size]) || (rest_[size] == '.' && is_digit(first)))) {
      ++size;
    }
    return size;
  }

  std::string_view rest_;
};

// PTX writes integers as C does.
std::size_t size_of(std::string_view token) {
  const bool hex = token.starts_with("0x") || token.starts_with("0X");
  const std::string_view digits = token.substr(hex ? 2 : 0);
  const int base = hex ? 16 : token.starts_with('0') ? 8 : 10;
  std::size_t size = 0;
  const auto read = std::from_chars(digits.data(), digits.data() + digits.size(), size, base);
  if (read.ec != std::errc() || size > max_parameter_size) {
    fail_damaged("\"{}\" is not a size that a PTX parameter can have",
                 token.substr(0, longest_quote));
  }
  return size;
}

// What a word such as ".u32", ".f16x2" or ".v4" multiplies a parameter's size by.
std::optional<std::size_t> size_factor(std::string_view word) {
  if (word == ".texref" || word == ".samplerref" || word == ".surfref") return 8;
  if (word.size() < 3 || word[0] != '.' || !is_digit(word[2])) return std::nullopt;
  const std::size_t number = size_of(word.substr(2));
  if (word[1] == 'v') return number;
  return number / 8 * (word.ends_with("x2") ? 2 : 1);
}

// Reads what follows ".param", such as ".align 8 .b8 name[16]", and the "," or ")" after it.
void read_parameter(Tokens& tokens, KernelLayout& kernel) {
  constexpr std::string_view what = "a parameter list";
  std::size_t size = 1;
  std::size_t alignment = 1;
  bool typed = false;
  bool pointer = false;  // an alignment after ".ptr" is that of what it points to
  for (auto token = tokens.next_in(what); token != "," && token != ")";
       token = tokens.next_in(what)) {
    if (token == ".ptr") {
      pointer = true;
    } else if (token == ".align" && !pointer) {
      alignment = std::max(alignment, size_of(tokens.next_in(what)));
    } else if (token == "[") {
      size *= size_of(tokens.next_in(what));
    } else if (const auto factor = size_factor(token)) {
      size *= *factor;
      alignment = std::max(alignment, size);
      typed = true;
    }
    if (size > max_parameter_size) fail_damaged("a PTX parameter has {} bytes", size);
  }
  if (!typed) fail_damaged("a PTX parameter has no type");
  kernel.parameter_sizes.push_back(size);
  kernel.parameter_bytes = round_up(kernel.parameter_bytes, alignment) + size;
}

// Reads what follows ".entry". Nothing where the kernel is only declared.
std::optional<KernelLayout> read_kernel(Tokens& tokens) {
  constexpr std::string_view what = "a kernel's heading";
  KernelLayout kernel{.symbol = std::string(tokens.next_in(what))};
  while (true) {
    const std::string_view token = tokens.next_in(what);
    if (token == ".param") read_parameter(tokens, kernel);
    // A pragma may stand before the body, and has a semicolon of its own.
    if (token == ".pragma") {
      while (tokens.next_in(what) != ";") {
      }
    }
    if (token == ";") return std::nullopt;
    if (token == "{") break;
  }
  tokens.skip_block();
  return kernel;
}

// Compilers name their release in a comment above the version.
std::optional<Version> release_in(std::string_view comments) {
  constexpr std::string_view lead = "Cuda compilation tools, release ";
  const auto found = comments.find(lead);
  if (found == std::string_view::npos) return std::nullopt;
  try {
    return parse_version(Tokens(comments.substr(found + lead.size())).next());
  } catch (const Error&) {
    return std::nullopt;  // a comment may say anything
  }
}

ImageFacts read_heading(Tokens& tokens) {
  constexpr std::string_view what = "its heading";
  const std::string_view version = tokens.next_in(what);
  if (tokens.next_in(what) != ".target") fail_damaged("the PTX has no .target after its .version");
  const std::string_view target = tokens.next_in(what);
  try {
    ImageFacts facts{.arch = parse_archs(target).front(), .ptx_isa = parse_version(version)};
    facts.arch.kind = Arch::Kind::ptx;
    return facts;
  } catch (const Error&) {
    fail_damaged(R"(the PTX has version "{}" and target "{}")", version.substr(0, longest_quote),
                 target.substr(0, longest_quote));
  }
}

}  // namespace

bool is_ptx(std::string_view bytes) {
  Tokens tokens(without_bom(bytes));
  if (tokens.next() != ".version") return false;
  const std::string_view version = tokens.next();
  return !version.empty() && is_digit(version.front());
}

std::string_view ptx_text(std::string_view bytes) {
  return without_bom(bytes.substr(0, bytes.find_last_not_of('\0') + 1));
}

ImageFacts read_ptx(std::string_view bytes) {
  const std::string_view text = ptx_text(bytes);
  if (const auto nul = text.find('\0'); nul != std::string_view::npos) {
    fail_damaged("the PTX has a NUL at offset {}", nul);
  }
  Tokens tokens(text);
  const std::string_view first = tokens.next();
  if (first != ".version") fail(ErrorKind::failed, "not PTX: it does not start with .version");

  ImageFacts facts = read_heading(tokens);
  facts.toolkit = release_in(text.substr(0, first.data() - text.data()));
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token == "{") tokens.skip_block();
    if (token == "}") fail_damaged("the PTX closes a brace that it never opened");
    if (token != ".entry") continue;
    if (auto kernel = read_kernel(tokens)) facts.kernels.push_back(std::move(*kernel));
  }
  return facts;
}

}  // namespace opreg
