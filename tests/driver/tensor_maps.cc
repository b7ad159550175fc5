// Tensor maps, by the rules in cuda.h. It knows no packed types and no interleaving.
#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "call.h"

namespace test_driver {
namespace {

// By CUtensorMapDataType.
constexpr std::array<unsigned, 13> element_bytes = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
constexpr unsigned first_float_type = 6;

template <class Number>
bool are_within(std::span<const Number> numbers, std::uint64_t limit) {
  return std::ranges::all_of(numbers, [&](Number n) { return n >= 1 && n <= limit; });
}

}  // namespace

// The map gets the tensor's address and then zeros.
DRIVER_API cuTensorMapEncodeTiled(std::uint64_t* map, unsigned type, unsigned rank, void* address,
                                  const std::uint64_t* sizes, const std::uint64_t* strides,
                                  const std::uint32_t* box, const std::uint32_t* steps,
                                  unsigned interleave, unsigned swizzle, unsigned promotion,
                                  unsigned fill) {
  Call call("cuTensorMapEncodeTiled", Call::Needs::context);
  return call.run([&] {
    if (current_gpu()->sm < 90 || interleave != 0) return not_supported;
    if (rank < 1 || rank > 5 || type >= element_bytes.size() || strides == nullptr)
      return invalid_value;
    call.note("address", address).note("type", type).note("swizzle", swizzle);
    call.note("promotion", promotion).note("fill", fill);
    call.note_list("sizes", {sizes, sizes + rank})
        .note_list("strides", {strides, strides + rank - 1});
    call.note_list("box", {box, box + rank});

    const unsigned row = box[0] * element_bytes.at(type);
    const auto is_stride = [](std::uint64_t bytes) { return bytes % 16 == 0 && bytes >> 40 == 0; };
    const bool is_valid = std::bit_cast<std::uintptr_t>(map) % 64 == 0 &&
                          std::bit_cast<std::uintptr_t>(address) % 16 == 0 &&
                          are_within(std::span(sizes, rank), 1ULL << 32) &&
                          std::all_of(strides, strides + rank - 1, is_stride) &&
                          are_within(std::span(box, rank), 256) &&
                          are_within(std::span(steps, rank), 8) && row % 16 == 0 && swizzle <= 3 &&
                          (swizzle == 0 || row <= 16U << swizzle) && promotion <= 3 &&
                          fill <= (type >= first_float_type ? 1U : 0U);
    if (!is_valid) return invalid_value;
    std::fill_n(map, 16, 0);
    map[0] = std::bit_cast<std::uintptr_t>(address);
    return success;
  });
}

}  // namespace test_driver
