#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "support/files.h"

struct archive;

namespace opreg {

// The regular files in a zip archive, such as a wheel, or in a static library.
class ArchiveReader {
 public:
  struct Member {
    std::string name;
    std::uint64_t size = 0;  // as declared
    std::string start;       // enough to tell its format
  };

  explicit ArchiveReader(const Descriptor& file);

  std::optional<Member> next();

  // Unpacks the latest member into a file with no name in $TMPDIR. An ELF file's tables are at its
  // end and point backwards, so it cannot be read as a stream.
  Descriptor extract(const Member& member);

 private:
  std::size_t read(std::string& buffer);
  [[noreturn]] void fail_to_read();

  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace opreg
