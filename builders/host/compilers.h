#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "builders/obstacle.h"
#include "support/worker.h"

// The system's compilers, found and told apart without starting one.
namespace opreg {

struct Program {
  std::string name;  // as it was asked for
  Command command;
  std::vector<std::string> files;  // all that it could be, or pass its work to
};

// `command` is a program, or words such as "ccache g++ -pipe".
std::optional<Program> find_program(std::string_view command);

// CXX, else the first of the usual names.
std::optional<Program> system_cxx();
Obstacle why_no_system_cxx();

// Changes when any of the files is replaced. Images bind to symbol versions of the C library, so
// its release counts too. Nothing where a file is missing.
std::optional<std::string> identity_of(std::string_view label,
                                       const std::vector<std::string>& files,
                                       std::string_view settings = {});

}  // namespace opreg
