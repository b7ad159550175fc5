#include <algorithm>
#include <array>

#include "code.h"

namespace test_driver {
namespace {

// Thor was 10.1 until CUDA 13 renamed it.
int renamed(int sm) { return sm == 101 ? 110 : sm; }

bool stands_alone(int sm) {
  constexpr std::array embedded = {53, 62, 72, 87, 88, 101, 110};
  return std::ranges::find(embedded, sm) != embedded.end();
}

bool is_in_family(int code, int device) { return code / 10 == device / 10 && code <= device; }

int newest_ptx_of(int driver) {
  if (driver >= 130) return driver - 40;
  if (driver >= 126) return driver - 41;
  return driver >= 120 ? driver - 40 : 70 + driver % 10;
}

bool ptx_reaches(const Code& code, const Gpu& gpu) {
  const int wanted = renamed(code.sm);
  const int device = renamed(gpu.sm);
  if (code.suffix == 'a') return wanted == device;
  return code.suffix == 'f' ? is_in_family(wanted, device) : code.sm <= gpu.sm || wanted == device;
}

bool cubin_reaches(const Code& code, const Gpu& gpu) {
  const bool exact = code.suffix == 'a' || stands_alone(code.sm) || stands_alone(gpu.sm);
  return exact ? code.sm == gpu.sm : is_in_family(code.sm, gpu.sm);
}

}  // namespace

Result verdict_on(const Code& code, const Gpu& gpu) {
  if (code.is_ptx) {
    if (code.release > newest_ptx_of(driver_release())) return unsupported_ptx_version;
    return ptx_reaches(code, gpu) ? success : invalid_ptx;
  }
  if (!cubin_reaches(code, gpu)) return no_binary_for_gpu;
  return code.relocatable || code.release / 10 > driver_release() / 10 ? invalid_image : success;
}

}  // namespace test_driver
