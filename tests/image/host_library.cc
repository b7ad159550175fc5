// The least that a host image needs: its note, here for x86-64-v3.
#include <opreg/abi.h>

#include <array>
#include <cstdint>

namespace {

struct Note {
  std::uint32_t owner_size = sizeof OPREG_NOTE_OWNER;
  std::uint32_t descriptor_size = 8;
  std::uint32_t type = OPREG_NOTE_TYPE;
  std::array<char, 8> owner{OPREG_NOTE_OWNER};
  std::uint32_t abi_version = OPREG_ABI_VERSION;
  std::uint32_t level = 3;
};

[[gnu::section(".note.opreg"), gnu::used, gnu::aligned(4)]] constexpr Note note;

}  // namespace
