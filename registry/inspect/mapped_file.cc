#include "registry/inspect/mapped_file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cstddef>
#include <cstdlib>

#include "support/fail.h"

namespace opreg {

MappedFile::MappedFile(const Descriptor& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) fail_with_errno("read", "the file");
  if (status.st_size == 0) return;
  const auto size = static_cast<std::size_t>(status.st_size);
  const void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) fail_with_errno("map", "the file");
  bytes_ = {static_cast<const char*>(start), size};
  released_at_ = bytes_.data();
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::advance_to(const char* position) {
  constexpr std::ptrdiff_t window = 8 << 20;
  if (std::abs(position - released_at_) < window) return;
  ::madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
  released_at_ = position;
}

}  // namespace opreg
