#include "builders/host/compilers.h"

#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <unistd.h>

#include <algorithm>

#include "support/digest.h"
#include "support/text.h"

namespace opreg {
namespace {

// Every program that the word could mean, the shell's choice first. Links stay, because a compiler
// looks at its own name.
std::vector<std::string> programs_named(std::string_view word) {
  std::vector<std::string> programs;
  const std::string folders = word.find('/') == std::string_view::npos ? environment("PATH") : ".";
  for (const std::string_view folder : split(folders, ":")) {
    const std::string path = path_in(folder, word);
    if (is_file(path) && ::access(path.c_str(), X_OK) == 0) {
      programs.push_back(path_in(real_path(parent_of(path)), name_of(path)));
    }
  }
  return programs;
}

}  // namespace

// A wrapper like ccache passes its work to a later program on PATH, so all of those count.
std::optional<Program> find_program(std::string_view command) {
  const auto words = is_file(std::string(command)) ? std::vector{command} : split(command, " \t");
  Program program{std::string(command)};
  for (const std::string_view word : words) {
    const auto programs = programs_named(word);
    if (programs.empty() && program.command.empty()) return std::nullopt;
    program.command.emplace_back(programs.empty() ? word : programs.front());
    for (const std::string& file : programs) {
      if (std::ranges::count(program.files, file) == 0) program.files.push_back(file);
    }
  }
  return words.empty() ? std::nullopt : std::optional(std::move(program));
}

std::optional<Program> system_cxx() {
  const std::string named = environment("CXX");
  if (!trim(named).empty()) return find_program(trim(named));
  for (const char* usual : {"c++", "g++", "clang++"}) {
    if (auto program = find_program(usual)) return program;
  }
  return std::nullopt;
}

Obstacle why_no_system_cxx() {
  const std::string named = environment("CXX");
  return {named.empty() ? "no C++ compiler was found" : "CXX=" + named + " names no program",
          "install g++, or name a compiler in CXX"};
}

std::optional<std::string> identity_of(std::string_view label,
                                       const std::vector<std::string>& files,
                                       std::string_view settings) {
  Hasher build;
  build.add(::gnu_get_libc_version()).add(settings);
  for (const std::string& file : files) {
    const auto stamp = stamp_of(file);
    if (!stamp) return std::nullopt;
    build.add(fmt::format("{} {}", stamp->size, stamp->modified_ns));
  }
  return fmt::format("{} ({:.12})", label, build.digest().hex());
}

}  // namespace opreg
