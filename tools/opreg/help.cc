#include "tools/opreg/help.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>
#include <utility>

namespace opreg::cli {
namespace {

using Rows = std::vector<std::pair<std::string, std::string>>;

constexpr std::size_t page_width = 80;

// Adds the words to the line, and goes on below where it ends.
std::string filled(std::string line, const std::string& text) {
  const std::string indent(line.size(), ' ');
  std::string lines;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (line.size() > indent.size()) {
      if (line.size() + 1 + word.size() > page_width) {
        lines += std::exchange(line, indent) + '\n';
      } else {
        line += ' ';
      }
    }
    line += word;
  }
  return lines + line + '\n';
}

std::string section(std::string_view title, const Rows& rows) {
  if (rows.empty()) return "";
  std::size_t width = 0;
  for (const auto& [label, help] : rows) width = std::max(width, label.size());
  std::string text = fmt::format("\n{}:\n", title);
  for (const auto& [label, help] : rows) {
    text += filled(fmt::format("  {:<{}}  ", label, width), help);
  }
  return text;
}

// "OP...", "--all-variants" or "-j, --jobs N".
std::string label_of(const Option& option) {
  if (option.is_positional()) return option.value_name + std::string(option.repeats() ? "..." : "");
  std::string label = fmt::format("{}", fmt::join(option.spellings(), ", "));
  return option.is_flag() ? label : label + ' ' + option.value_name;
}

std::string page_of_group(const SubcommandEntry& group, std::string_view words) {
  Rows rows;
  for (const SubcommandEntry& entry : group.children) rows.emplace_back(entry.name, entry.summary);
  return fmt::format("Usage: {} SUBCOMMAND\n{}\nEach has --help.\n", words,
                     section("Subcommands", rows));
}

std::string page_of_command(Subcommand& command, std::string_view words) {
  std::string usage(words);
  Rows arguments;
  Rows options;
  for (const Option& option : command.options()) {
    const std::string label = label_of(option);
    (option.is_positional() ? arguments : options).emplace_back(label, option.help);
    if (option.required) {
      usage += ' ' + label;
    } else if (option.is_positional()) {
      usage += " [" + label + ']';
    }
  }
  options.emplace_back("--json", "Write one JSON document to standard output");
  options.emplace_back("-h, --help", "Show this page");
  return fmt::format("Usage: {} [OPTION...]\n{}{}", usage, section("Arguments", arguments),
                     section("Options", options));
}

}  // namespace

std::string help_for(const SubcommandEntry& entry, std::string_view words) {
  return filled("", entry.summary + std::string(".")) + '\n' +
         (entry.command ? page_of_command(*entry.command, words) : page_of_group(entry, words)) +
         entry.footer;
}

}  // namespace opreg::cli
