// CLI11 parses. Its messages differ between releases and from opreg's own, so they are put anew.

#include "tools/opreg/arguments.h"

#include <fmt/format.h>
#include <opreg/error.h>

#include <CLI/CLI.hpp>

#include <charconv>

namespace opreg::cli {
namespace {

using Words = std::vector<std::string>;

[[noreturn]] void refuse(const std::string& problem) { throw Error(ErrorKind::invalid, problem); }

void assign(const Option& option, const Words& values) {
  const std::string name = option.spellings().back();
  if (option.repeats()) {
    *std::get<Words*>(option.value) = values;
  } else if (values.size() > 1) {
    refuse(fmt::format("{} takes one value, and is given {} times", name, values.size()));
  } else if (auto* const* text = std::get_if<std::string*>(&option.value)) {
    **text = values.front();
  } else {
    const char* end = values.front().data() + values.front().size();
    const auto read =
        std::from_chars(values.front().data(), end, *std::get<unsigned*>(option.value));
    if (read.ec != std::errc() || read.ptr != end) {
      refuse(fmt::format("{} must be a whole number, not \"{}\"", name, values.front()));
    }
  }
}

CLI::Option* add_to(CLI::App& app, const Option& option) {
  if (option.is_flag()) return app.add_flag(option.name, *std::get<bool*>(option.value));
  // One value each time, so that a list option does not swallow the names after it.
  if (!option.is_positional()) return app.add_option(option.name)->take_all();
  if (option.repeats()) return app.add_option(option.value_name, *std::get<Words*>(option.value));
  return app.add_option(option.value_name, *std::get<std::string*>(option.value));
}

}  // namespace

void read_arguments(const std::vector<Option>& options, std::span<const std::string> words) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  std::vector<std::pair<const Option*, const CLI::Option*>> added;
  added.reserve(options.size());
  for (const Option& option : options) added.emplace_back(&option, add_to(app, option));
  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const CLI::ArgumentMismatch&) {
    refuse(words.back() + " needs a value");
  } catch (const CLI::ParseError& error) {
    refuse(error.what());
  }
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    refuse(word.starts_with('-') ? "there is no option " + word.substr(0, word.find('='))
                                 : fmt::format("\"{}\" is one argument too many", word));
  }
  for (const auto& [option, given] : added) {
    if (given->empty()) {
      if (option->required) refuse(given->get_name() + " is required");
    } else if (!option->is_flag() && !option->is_positional()) {
      assign(*option, given->results());
    }
  }
}

}  // namespace opreg::cli
