#include "registry/image/fatbin.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

#include "registry/image/bytes.h"
#include "registry/image/cubin.h"
#include "registry/image/ptx.h"

namespace opreg {
namespace {

using Compression = FatbinEntry::Compression;

// NVIDIA does not specify these two. Each may be longer than shown, as its size field tells.
struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t size;
  std::uint64_t entries_size;
};

struct EntryHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t size;
  std::uint64_t padded_payload_size;
  std::uint32_t compressed_size;
  std::uint32_t options_offset;
  std::uint16_t isa_minor;
  std::uint16_t isa_major;
  std::uint32_t sm_number;
  std::uint32_t name_offset;
  std::uint32_t name_size;
  std::uint64_t flags;
  std::uint64_t reserved;
  std::uint64_t unpacked_size;
};
static_assert(sizeof(EntryHeader) == 64);

constexpr std::uint64_t lz4_flag = 0x2000;
constexpr std::uint64_t zstd_flag = 0x8000;
constexpr std::uint64_t exact_flag = 0x100000;
constexpr std::uint64_t family_flag = 0x200000;

std::optional<Arch::Kind> kind_of(const EntryHeader& header) {
  switch (header.kind) {
    case 1: return Arch::Kind::ptx;
    case 2: return Arch::Kind::cubin;
    case 8: return Arch::Kind::lto;
    default: return std::nullopt;
  }
}

ImageFacts label_of(const EntryHeader& header, Arch::Kind kind) {
  if (header.sm_number < 10 || header.sm_number > 999) {
    fail_damaged("a fatbin entry is for arch number {}", header.sm_number);
  }
  const int number = static_cast<int>(header.sm_number);
  ImageFacts label{.arch = {kind, {number / 10, number % 10}}};
  if ((header.flags & family_flag) != 0) label.arch.suffix = Arch::Suffix::family;
  if ((header.flags & exact_flag) != 0) label.arch.suffix = Arch::Suffix::exact;
  if (kind == Arch::Kind::ptx) label.ptx_isa = Version{header.isa_major, header.isa_minor};
  return label;
}

template <class Header>
Header take_header(std::string_view& bytes, std::string_view what) {
  const auto header = value_at<Header>(bytes, 0, what);
  if (header.size < sizeof header) fail_damaged("{} claims to have {} bytes", what, header.size);
  take(bytes, header.size, what);
  return header;
}

[[noreturn]] void fail_to_unpack(const FatbinEntry& entry) {
  fail_damaged("the fatbin's {} entry does not unpack to the {} bytes that it claims",
               to_string(entry.label.arch), entry.unpacked_size);
}

// Each returns how much of `into` it filled.
std::size_t fill_from_lz4(std::string& into, std::string_view packed) {
  const int size = static_cast<int>(into.size());
  return std::max(0, LZ4_decompress_safe_partial(packed.data(), into.data(),
                                                 static_cast<int>(packed.size()), size, size));
}

std::size_t fill_from_zstd(std::string& into, std::string_view packed) {
  const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                        ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  // The window is reserved and not touched, so a large one costs nothing.
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, 30);
  ZSTD_inBuffer from{packed.data(), packed.size(), 0};
  ZSTD_outBuffer to{into.data(), into.size(), 0};
  return ZSTD_isError(ZSTD_decompressStream(context.get(), &to, &from)) != 0 ? 0 : to.pos;
}

}  // namespace

std::string_view take_fatbin(std::string_view& bytes) {
  constexpr std::size_t longest_stretch = 1 << 20;
  if (bytes.starts_with('\0')) {
    const std::string_view stretch = bytes.substr(0, longest_stretch);
    bytes.remove_prefix(std::min(stretch.find_first_not_of('\0'), stretch.size()));
    return {};
  }
  if (!is_fatbin(bytes)) fail_damaged("{} bytes that should be a fatbin are not", bytes.size());
  const auto header = take_header<FatbinHeader>(bytes, "a fatbin's header");
  if (header.version != 1) {
    fail(ErrorKind::failed, "the fatbin has version {}, and opreg reads 1", header.version);
  }
  return take(bytes, header.entries_size, "a fatbin");
}

std::optional<FatbinEntry> take_entry(std::string_view& entries) {
  const auto header = take_header<EntryHeader>(entries, "a fatbin entry's header");
  const auto payload = take(entries, header.padded_payload_size, "a fatbin entry");
  const auto kind = kind_of(header);
  if (!kind) return std::nullopt;

  FatbinEntry entry{label_of(header, *kind), Compression::none, payload, payload.size()};
  if ((header.flags & (lz4_flag | zstd_flag)) != 0) {
    entry.compression = (header.flags & zstd_flag) != 0 ? Compression::zstd : Compression::lz4;
    entry.payload = slice(payload, 0, header.compressed_size, "a compressed fatbin entry");
    entry.unpacked_size = header.unpacked_size;
  }
  if (std::max(entry.unpacked_size, entry.payload.size()) > max_unpacked_image_size) {
    fail(ErrorKind::failed, "a fatbin entry would unpack to {} bytes; the limit is {}",
         entry.unpacked_size, max_unpacked_image_size);
  }
  // Neither format can do better, so a false size is caught before it costs memory.
  const std::uint64_t best_ratio = entry.compression == Compression::zstd ? 32768 : 255;
  if (entry.unpacked_size > best_ratio * entry.payload.size()) fail_to_unpack(entry);
  return entry;
}

std::string unpack_start(const FatbinEntry& entry, std::size_t size) {
  if (entry.compression == Compression::none) return std::string(entry.payload.substr(0, size));
  std::string bytes(std::min(size, entry.unpacked_size), '\0');
  const auto fill = entry.compression == Compression::zstd ? fill_from_zstd : fill_from_lz4;
  if (fill(bytes, entry.payload) != bytes.size()) fail_to_unpack(entry);
  return bytes;
}

GpuImage unpack_entry(const FatbinEntry& entry) {
  if (entry.label.arch.kind == Arch::Kind::lto) return {entry.label};
  GpuImage image{.bytes = unpack_start(entry, entry.unpacked_size)};
  if (entry.label.arch.kind == Arch::Kind::cubin) {
    image.facts = read_cubin(image.bytes);
  } else {
    image.facts = read_ptx(image.bytes);
    image.bytes.erase(image.bytes.find_last_not_of('\0') + 1);
  }
  return image;
}

}  // namespace opreg
