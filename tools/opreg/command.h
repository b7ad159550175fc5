#pragma once

#include <nlohmann/json.hpp>

#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace opreg::cli {

using Json = nlohmann::ordered_json;

// A subcommand gives both forms, and main prints one.
struct Output {
  Json json;
  std::string text;
  int status = 0;
};

// The parser, the help and shell completion all follow from these.
struct Option {
  const char* name;  // such as "--arch" or "-j,--jobs"; empty for a positional argument
  const char* value_name;
  const char* help;
  std::variant<std::string*, std::vector<std::string>*, unsigned*, bool*> value;
  bool required = false;

  bool is_positional() const { return *name == '\0'; }
  bool is_flag() const { return std::holds_alternative<bool*>(value); }
  bool repeats() const { return std::holds_alternative<std::vector<std::string>*>(value); }

  // The long one is last.
  std::vector<std::string> spellings() const {
    const std::string both = name;
    const std::size_t comma = both.find(',');
    if (comma == std::string::npos) return {both};
    return {both.substr(0, comma), both.substr(comma + 1)};
  }
};

// It owns the variables that its options point to.
class Subcommand {
 public:
  virtual ~Subcommand() = default;

  virtual std::vector<Option> options() { return {}; }
  virtual Output run() = 0;
};

struct SubcommandEntry {
  const char* name;
  const char* summary;
  std::shared_ptr<Subcommand> command;
  std::vector<SubcommandEntry> children = {};  // in place of a command: `opreg cache list`
  const char* footer = "";                     // ends its help
};

SubcommandEntry build_command();
SubcommandEntry bundle_command();
SubcommandEntry remote_command();
SubcommandEntry load_command();
SubcommandEntry info_command();
SubcommandEntry report_command();
SubcommandEntry explain_command();
SubcommandEntry inspect_command();
SubcommandEntry cache_command();
SubcommandEntry doctor_command();
SubcommandEntry dump_command();
SubcommandEntry new_command();
SubcommandEntry test_command();
SubcommandEntry compile_commands_command();
// It reads the entries when it runs, so they may include itself.
SubcommandEntry completion_command(const std::vector<SubcommandEntry>& entries);

}  // namespace opreg::cli
