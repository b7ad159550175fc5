#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/digest.h"
#include "support/inputs.h"

namespace opreg {

// What is known before a build, by name: settings, and the digests of the listed sources. Its
// digest is the key. It is kept whole so that a miss can be explained.
using Recipe = std::map<std::string, std::string>;

Digest key_of(const Recipe& recipe);

struct Label {
  std::string op;
  std::string part;  // "cuda" or "host"
  Recipe recipe;
  std::string target;
  std::string builder;
  std::string compiler;       // its exact build
  std::vector<Input> inputs;  // what only the build could tell
};

struct Entry {
  Label label;
  std::vector<std::string> blobs;
};

// Format 1, little-endian:
//   "opreg-e1"
//   XXH3-128 of all that follows, the high half first
//   sections, each a u64 size and that many bytes: the label as MessagePack, then each blob
std::string write_entry(const Entry& entry);

// Throws on bytes that are not a whole entry.
Entry read_entry(std::string_view bytes);

// Nothing where the file is gone or damaged.
std::optional<Label> label_in(const std::string& path);

}  // namespace opreg
