// Shell completion. Each shell's script only passes the line back to this command, so the words
// always come from the same table as the parser's.

#include <fmt/ranges.h>
#include <opreg/error.h>
#include <opreg/manifest.h>

#include <algorithm>
#include <iterator>
#include <span>
#include <sstream>
#include <utility>

#include "tools/opreg/command.h"

namespace opreg::cli {
namespace {

using Words = std::vector<std::string>;

// With no words to offer, each falls back on the names of files.
constexpr const char* for_bash = R"sh(_opreg() {
  mapfile -t COMPREPLY < <(opreg completion --line "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
}
complete -o default -F _opreg opreg
)sh";

constexpr const char* for_zsh = R"sh(_opreg() {
  local line="${words[1,CURRENT-1]} $PREFIX"
  compadd -- $(opreg completion --line "$line" 2>/dev/null) || _files
}
compdef _opreg opreg
)sh";

constexpr const char* for_fish = R"sh(function __opreg_words
  opreg completion --line (commandline -cp) 2>/dev/null | string match -r '.+'
  or __fish_complete_path (commandline -ct)
end
complete -c opreg -f -a '(__opreg_words)'
)sh";

const char* script_for(std::string_view shell) {
  if (shell == "bash") return for_bash;
  if (shell == "zsh") return for_zsh;
  if (shell == "fish") return for_fish;
  throw Error(ErrorKind::invalid, "name a shell: bash, zsh or fish");
}

Words split(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

Words values_of(const Option& option) {
  const std::string_view kind = option.value_name;
  if (kind == "OP") return list_ops();
  if (kind == "SHELL") return {"bash", "fish", "zsh"};
  if (kind == "DEVICE") return {"cpu", "cuda", "emu"};
  if (kind == "FORMAT") return {"ds_report", "opreg"};
  if (option.name != std::string_view("--arch")) return {};
  return split("auto sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_103 sm_120");
}

// `before` holds the words after the subcommand's name.
Words arguments_after(const std::vector<Option>& options, std::span<const std::string> before,
                      bool wants_option) {
  Words flags = {"--help", "--json"};
  std::vector<const Option*> positionals;
  const Option* awaited = nullptr;
  for (const Option& option : options) {
    if (option.is_positional()) {
      positionals.push_back(&option);
    } else {
      flags.push_back(option.spellings().back());
    }
  }
  std::size_t given = 0;
  for (const std::string& word : before) {
    if (std::exchange(awaited, nullptr) != nullptr) continue;
    if (!word.starts_with('-')) ++given;
    for (const Option& option : options) {
      if (!option.is_flag() && std::ranges::count(option.spellings(), word) != 0) awaited = &option;
    }
  }
  if (awaited != nullptr) return values_of(*awaited);
  if (wants_option || positionals.empty()) return flags;
  if (given < positionals.size()) return values_of(*positionals[given]);
  const Option& last = *positionals.back();
  return last.repeats() ? values_of(last) : flags;
}

Words words_after(std::span<const SubcommandEntry> entries, std::span<const std::string> before,
                  bool wants_option) {
  Words names;
  for (const SubcommandEntry& entry : entries) {
    if (before.empty()) names.emplace_back(entry.name);
    if (before.empty() || before.front() != entry.name) continue;
    return entry.command
               ? arguments_after(entry.command->options(), before.subspan(1), wants_option)
               : words_after(entry.children, before.subspan(1), wants_option);
  }
  return wants_option ? Words{"--help"} : names;
}

class Completion : public Subcommand {
 public:
  explicit Completion(const std::vector<SubcommandEntry>& entries) : entries_(&entries) {}

  std::vector<Option> options() override {
    return {{"", "SHELL", "bash, zsh or fish", &shell_},
            {"--line", "TEXT", "For the script: list what may end this command line", &line_}};
  }

  Output run() override {
    if (!line_.empty()) {
      const Words words = endings();
      return {{{"words", words}},
              fmt::format("{}{}", fmt::join(words, "\n"), words.empty() ? "" : "\n")};
    }
    const char* script = script_for(shell_);
    return {{{"script", script}}, script};
  }

 private:
  Words endings() const {
    // The mark keeps a last word that is still empty.
    Words typed = split(line_ + "^");
    const std::string start = typed.back().substr(0, typed.back().size() - 1);
    if (typed.size() < 2) return {};
    Words words = words_after(*entries_, std::span(typed).subspan(1, typed.size() - 2),
                              start.starts_with('-'));
    // An item of a list, such as the second in sm_80,sm_90, follows those before it.
    const std::string earlier = start.substr(0, start.rfind(',') + 1);
    for (std::string& word : words) word.insert(0, earlier);
    std::erase_if(words, [&](const std::string& word) { return !word.starts_with(start); });
    return words;
  }

  const std::vector<SubcommandEntry>* entries_;
  std::string shell_;
  std::string line_;
};

}  // namespace

SubcommandEntry completion_command(const std::vector<SubcommandEntry>& entries) {
  return {"completion", "Print a shell's completion script", std::make_shared<Completion>(entries)};
}

}  // namespace opreg::cli
