#pragma once

#include <optional>
#include <string>
#include <vector>

#include "builders/builder.h"

// One run of a compiler, in the scratch folder. Its output is an entry of the cache from the moment
// that it is finished, so it outlasts a kill, is shared, and is evicted like any other.
namespace opreg {

// A link to this program.
inline constexpr const char* step_program = "./opreg-ninja";

struct Step {
  std::string title;   // for progress
  std::string owner;   // the extension's name, in the cache's listing
  std::string source;  // its place in the scratch folder
  std::string output;
  Command command;  // less the output and the list of dependencies
  std::string identity;
  std::vector<std::string> option_files;  // which the compiler reads and does not list
  std::vector<std::string> fixed_dirs;    // of headers that count by `identity`
  bool is_header = false;                 // a precompiled one
  bool is_brief = false;                  // it keeps no core busy
  // These only save time, so they are not in the key.
  std::string header;  // precompiled, to be included first
  Command hints;
};

struct StepResult {
  std::vector<Input> inputs;  // absolute, or relative to the scratch folder
  std::string log;
  std::vector<std::string> names;  // for a header: all that it may have sought
  std::string error;
};

// Puts the output in place, where the cache has it.
std::optional<StepResult> restore(const Step& step);

// A step goes to its process, and its result comes back, in files beside its output.
void hand_over(const Step& step);
int perform(const std::string& output);
std::optional<StepResult> result_of(const Step& step);

}  // namespace opreg
