#include "registry/image/image.h"

#include <algorithm>

#include "registry/image/cubin.h"
#include "registry/image/elf_view.h"
#include "registry/image/fatbin.h"
#include "registry/image/ptx.h"
#include "support/fail.h"

namespace opreg {

ImageFacts read_gpu_image(std::string_view bytes) {
  if (is_elf(bytes)) return read_cubin(bytes);
  if (is_ptx(bytes)) return read_ptx(bytes);
  fail(ErrorKind::failed, "not a GPU image: these {} bytes start as neither a cubin nor PTX does",
       bytes.size());
}

std::vector<GpuImage> unpack_gpu_images(std::string_view bytes) {
  if (!is_fatbin(bytes)) {
    return {{read_gpu_image(bytes), std::string(is_elf(bytes) ? bytes : ptx_text(bytes))}};
  }

  std::vector<FatbinEntry> entries;
  std::uint64_t size = 0;
  while (!bytes.empty()) {
    for (std::string_view rest = take_fatbin(bytes); !rest.empty();) {
      if (const auto entry = take_entry(rest)) size += entries.emplace_back(*entry).unpacked_size;
    }
  }
  if (entries.empty()) fail(ErrorKind::failed, "the fatbin holds no cubin, PTX or LTO code");
  if (size > max_unpacked_image_size) {
    fail(ErrorKind::failed, "the fatbin would unpack to {} bytes; the limit is {}", size,
         max_unpacked_image_size);
  }
  std::vector<GpuImage> images(entries.size());
  std::ranges::transform(entries, images.begin(), unpack_entry);
  return images;
}

}  // namespace opreg
