#include <opreg/abi.h>

#include "registry/image/bytes.h"
#include "registry/image/elf_view.h"
#include "registry/image/image.h"

namespace opreg {
namespace {

struct HostNote {
  std::uint32_t abi_version;
  std::uint32_t level;
};

// Among segments, because a stripped library may have no sections.
HostNote note_of(const ElfView& elf) {
  for (const Elf64_Phdr& segment : elf.segments()) {
    if (segment.p_type != PT_NOTE) continue;
    const auto note = find_note(elf.content(segment), OPREG_NOTE_OWNER, OPREG_NOTE_TYPE,
                                segment.p_align == 8 ? 8 : 4);
    if (note) return value_at<HostNote>(*note, 0, "the opreg note");
  }
  fail(ErrorKind::failed, "the host code has no opreg note; its source must include <opreg/op.h>");
}

}  // namespace

CpuLevel read_host_image(std::string_view bytes) {
  const ElfView elf(bytes);
  if (elf.header().e_machine != EM_X86_64) {
    fail(ErrorKind::failed, "the host code is for ELF machine {}, and x86-64 is {}",
         elf.header().e_machine, EM_X86_64);
  }
  if (elf.header().e_type != ET_DYN) {
    fail(ErrorKind::failed, "the host code is not a shared library");
  }
  const HostNote note = note_of(elf);
  if (note.abi_version != OPREG_ABI_VERSION) {
    fail(ErrorKind::failed,
         "the host code was built for opreg ABI {}, and this opreg has ABI {}; build it again",
         note.abi_version, OPREG_ABI_VERSION);
  }
  if (note.level < 1 || note.level > 4) {
    fail_damaged("the opreg note gives x86-64 level {}", note.level);
  }
  return static_cast<CpuLevel>(note.level);
}

}  // namespace opreg
