#include "registry/image/fatbin.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>

#include "registry/image/bytes.h"
#include "registry/image/cubin.h"
#include "registry/image/ptx.h"

namespace opreg {
namespace {

using Compression = FatbinEntry::Compression;

constexpr std::string_view magic = "\x50\xED\x55\xBA";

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

// Nothing for an entry of another kind, such as an index.
std::optional<FatbinEntry> take_entry(std::string_view& entries, std::size_t fatbin) {
  const auto header = take_header<EntryHeader>(entries, "a fatbin entry's header");
  const auto payload = take(entries, header.padded_payload_size, "a fatbin entry");
  const auto kind = kind_of(header);
  if (!kind) return std::nullopt;

  FatbinEntry entry{fatbin, label_of(header, *kind), Compression::none, payload, payload.size()};
  if ((header.flags & (lz4_flag | zstd_flag)) != 0) {
    entry.compression = (header.flags & zstd_flag) != 0 ? Compression::zstd : Compression::lz4;
    entry.payload = slice(payload, 0, header.compressed_size, "a compressed fatbin entry");
    entry.unpacked_size = header.unpacked_size;
  }
  if (entry.unpacked_size > max_unpacked_image_size) {
    fail(ErrorKind::failed, "a fatbin entry would unpack to {} bytes; the limit is {}",
         entry.unpacked_size, max_unpacked_image_size);
  }
  return entry;
}

std::string decompress(const FatbinEntry& entry) {
  const std::string_view packed = entry.payload;
  if (entry.compression == Compression::none) return std::string(packed);

  // Neither format can do better, so a false size is caught before it costs memory.
  const bool zstd = entry.compression == Compression::zstd;
  const std::uint64_t best_ratio = zstd ? 32768 : 255;
  if (entry.unpacked_size <= best_ratio * packed.size()) {
    std::string bytes(entry.unpacked_size, '\0');
    const std::size_t size =
        zstd ? ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size())
             : LZ4_decompress_safe(packed.data(), bytes.data(), static_cast<int>(packed.size()),
                                   static_cast<int>(bytes.size()));
    if (size == bytes.size()) return bytes;
  }
  fail_damaged("the fatbin's {} entry does not unpack to the {} bytes that it claims",
               to_string(entry.label.arch), entry.unpacked_size);
}

}  // namespace

bool is_fatbin(std::string_view bytes) { return bytes.starts_with(magic); }

void for_each_fatbin_entry(std::string_view bytes,
                           const std::function<void(const FatbinEntry&)>& visit) {
  for (std::size_t fatbin = 0;; ++fatbin) {
    // A linker pads between its inputs.
    bytes.remove_prefix(std::min(bytes.find_first_not_of('\0'), bytes.size()));
    if (bytes.empty()) return;
    if (!is_fatbin(bytes)) fail_damaged("fatbin {} does not start as one", fatbin + 1);
    const auto header = take_header<FatbinHeader>(bytes, "a fatbin's header");
    if (header.version != 1) {
      fail(ErrorKind::failed, "the fatbin has version {}, and opreg reads 1", header.version);
    }
    for (auto entries = take(bytes, header.entries_size, "a fatbin"); !entries.empty();) {
      if (const auto entry = take_entry(entries, fatbin)) visit(*entry);
    }
  }
}

GpuImage unpack_entry(const FatbinEntry& entry) {
  if (entry.label.arch.kind == Arch::Kind::lto) return {entry.label};
  GpuImage image{.bytes = decompress(entry)};
  if (entry.label.arch.kind == Arch::Kind::cubin) {
    image.facts = read_cubin(image.bytes);
  } else {
    image.facts = read_ptx(image.bytes);
    image.bytes.erase(image.bytes.find_last_not_of('\0') + 1);
  }
  return image;
}

}  // namespace opreg
