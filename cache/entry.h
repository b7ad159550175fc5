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
Digest digest_of(const std::vector<Input>& inputs);

struct Label {
  std::string op;
  std::string variant;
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
//   sections, each a u64 size and that many bytes: the label less its inputs, as MessagePack; the
//   inputs; then each blob
// An input is a u64 root, a section with its path, and a section with its digest or with nothing.
// There can be thousands, and MessagePack's reader would take most of a load.
std::string write_entry(const Entry& entry);

// Throws on bytes that are not a whole entry.
Entry read_entry(std::string file);

// Nothing where the file is gone or damaged.
std::optional<Label> label_in(const std::string& path);

}  // namespace opreg
