#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "builders/builder.h"

namespace opreg {

// A worker reads files for its compiler through this, so that an entry describes the very bytes
// that were compiled, and the look-ups that a new file would answer differently.
class FileLog {
 public:
  // Enters the op's folder. Files under `compiler_dirs` count by the compiler's build instead.
  FileLog(const BuildRequest& request, std::vector<std::string> compiler_dirs);

  bool tracks(const std::string& path) const;

  // The file's text without a byte-order mark, or nothing where there is no such file.
  std::optional<std::string> read(const std::string& path);

  // Notes a look-up that found nothing. Does nothing where the path exists.
  void note_missing(const std::string& path);

  std::vector<Input> inputs() const { return {inputs_.begin(), inputs_.end()}; }

 private:
  void note(const std::string& path, const std::optional<Digest>& digest);

  std::vector<std::string> roots_;
  std::vector<std::string> fixed_paths_;
  std::vector<std::string> compiler_dirs_;
  std::set<Input> inputs_;
};

}  // namespace opreg
