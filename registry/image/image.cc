#include "registry/image/image.h"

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

  std::uint64_t size = 0;
  for_each_fatbin_entry(bytes, [&](const FatbinEntry& entry) { size += entry.unpacked_size; });
  if (size > max_unpacked_image_size) {
    fail(ErrorKind::failed, "the fatbin would unpack to {} bytes; the limit is {}", size,
         max_unpacked_image_size);
  }
  std::vector<GpuImage> images;
  for_each_fatbin_entry(bytes,
                        [&](const FatbinEntry& entry) { images.push_back(unpack_entry(entry)); });
  if (images.empty()) fail(ErrorKind::failed, "the fatbin holds no cubin, PTX or LTO code");
  return images;
}

}  // namespace opreg
