#include "builders/nvrtc/shared_library.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <array>

#include "support/digest.h"
#include "support/fail.h"
#include "support/files.h"

namespace opreg {
namespace {

struct BuildIdNote {
  Elf64_Nhdr header;
  std::array<char, 4> owner;
  std::array<unsigned char, 8> id;  // its start
};

// Zeros where the file ends first.
template <class T>
T read_at(const Descriptor& file, std::size_t offset) {
  T value{};
  return ::pread(file.get(), &value, sizeof value, static_cast<off_t>(offset)) == sizeof value
             ? value
             : T{};
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& path)
    : path_(path), handle_(::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail(ErrorKind::unfit, "{}", ::dlerror());
}

void* SharedLibrary::find(const std::string& function) const {
  void* address = ::dlsym(handle_, function.c_str());
  if (address == nullptr) fail(ErrorKind::unfit, "{} has no {}", path_, function);
  return address;
}

std::string build_id_of(const std::string& library) {
  // By section and not by segment: patchelf, which made some wheels, leaves the segment blank.
  const Descriptor file(::open(library.c_str(), O_RDONLY | O_CLOEXEC));
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = read_at<Elf64_Shdr>(file, header.e_shoff + i * sizeof(Elf64_Shdr));
    if (section.sh_type != SHT_NOTE) continue;
    const auto note = read_at<BuildIdNote>(file, section.sh_offset);
    if (note.header.n_type == NT_GNU_BUILD_ID) return fmt::format("{:02x}", fmt::join(note.id, ""));
  }
  return Digest::of(read_file(library).value_or("")).hex().substr(0, 16);
}

}  // namespace opreg
