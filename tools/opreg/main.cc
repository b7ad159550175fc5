#include <fmt/format.h>
#include <opreg/error.h>

#include <algorithm>
#include <span>

#include "tools/opreg/arguments.h"
#include "tools/opreg/command.h"
#include "tools/opreg/help.h"
#include "tools/opreg/terminal.h"

namespace opreg::cli {
namespace {

using Words = std::span<const std::string>;

constexpr const char* footer = R"(opreg --version shows the release.

Exit status: 0 done; 1 a build or run failed; 2 bad usage, an unknown op or a
bad manifest; 3 nothing fits this device, driver or toolkit.
)";

Output failure(ErrorKind kind, std::string_view message) {
  fmt::print(stderr, "{} {}\n", painted("opreg:", Colour::red, stderr), message);
  const int status = static_cast<int>(kind);
  return {{{"error", message}, {"status", status}}, "", status};
}

Output bad_usage(std::string_view problem, std::string_view path) {
  return failure(ErrorKind::invalid, fmt::format("{}; see {} --help", problem, path));
}

// `path` is the words that led to the entry, and `words` are those after them.
Output run_entry(const SubcommandEntry& entry, const std::string& path, Words words,
                 bool wants_help) {
  if (!entry.command && !words.empty()) {
    const std::string& name = words.front();
    for (const SubcommandEntry& child : entry.children) {
      if (child.name == name)
        return run_entry(child, fmt::format("{} {}", path, name), words.subspan(1), wants_help);
    }
    if (name == "help") return run_entry(entry, path, words.subspan(1), true);
    return bad_usage(
        (name.starts_with('-') ? "a subcommand must come before " : "there is no subcommand ") +
            name,
        path);
  }
  if (wants_help) return {{{"help", help_for(entry, path)}}, help_for(entry, path)};
  if (!entry.command) {
    return failure(ErrorKind::invalid, "a subcommand is required\n\n" + help_for(entry, path));
  }
  try {
    read_arguments(entry.command->options(), words);
  } catch (const Error& error) {
    return bad_usage(error.what(), path);
  }
  return entry.command->run();
}

Output run(std::vector<std::string> words) try {
  if (!words.empty() && words.front() == "--version") {
    return {{{"version", OPREG_VERSION}}, "opreg " OPREG_VERSION "\n"};
  }
  SubcommandEntry root{
      .name = "opreg",
      .summary = "Build GPU and CPU ops for the device at hand, and refuse code that does not fit",
      .children = {build_command(), load_command(), info_command(), report_command(),
                   explain_command(), inspect_command(), doctor_command(), bundle_command(),
                   remote_command(), cache_command(), new_command(), test_command(), dump_command(),
                   compile_commands_command()},
      .footer = footer};
  root.children.push_back(completion_command(root.children));
  const bool wants_help = std::erase(words, "--help") + std::erase(words, "-h") != 0;
  return run_entry(root, root.name, words, wants_help);
} catch (const Error& error) {
  return failure(error.kind(), error.what());
} catch (const std::exception& error) {
  return failure(ErrorKind::failed, error.what());
}

}  // namespace
}  // namespace opreg::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using opreg::cli::Json;
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  // Read apart from the parser, so that bad usage gets its document too.
  const bool json = std::erase(words, "--json") != 0;
  const opreg::cli::Output output = opreg::cli::run(std::move(words));
  const std::string text =
      json ? output.json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n" : output.text;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    std::perror("opreg: cannot write to standard output");
    return 1;
  }
  return output.status;
}
