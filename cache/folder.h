#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/files.h"

namespace opreg {

// An open folder, below which no link is followed. One that could not be opened seems empty.
class Folder {
 public:
  explicit Folder(const std::string& path);

  // `relative` may have several parts, or none.
  Folder below(std::string_view relative) const;
  std::vector<std::string> names() const;
  std::optional<struct stat> status(const std::string& name) const;
  Descriptor open_to_lock(const std::string& name) const;

  bool remove_file(const std::string& name) const;
  void remove_if_empty(const std::string& name) const;
  void remove_tree(const std::string& name) const;
  bool rename(const std::string& name, const std::string& new_name) const;

 private:
  explicit Folder(int fd) : fd_(fd) {}

  Descriptor fd_;
};

}  // namespace opreg
