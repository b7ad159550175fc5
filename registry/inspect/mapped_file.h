#pragma once

#include <string_view>

#include "support/files.h"

namespace opreg {

// A file of any size, readable as one string in little memory.
class MappedFile {
 public:
  explicit MappedFile(const Descriptor& file);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

  // Each time that reading has moved some way, gives back the pages read so far. They stay
  // readable, and come back from the file when touched.
  void advance_to(const char* position);

 private:
  std::string_view bytes_;
  const char* released_at_ = nullptr;
};

}  // namespace opreg
