#include "registry/cuda/driver.h"

#include <link.h>

#include <atomic>
#include <cstdlib>
#include <string_view>

#include "support/fail.h"
#include "support/files.h"
#include "support/per_process.h"

namespace opreg::cuda {
namespace {

constexpr const char* library_name = "libcuda.so.1";

// The first with the cuLibrary calls that opreg loads code through.
constexpr Version oldest_driver = {12, 0};

// Not inherited by a fork: the child must ask for itself, and hear that it cannot.
struct Started {
  std::atomic<const Driver*> driver;
};

}  // namespace

std::optional<Version> Driver::version() const {
  int number = 0;
  if (get_version.attempt(&number) != 0) return std::nullopt;
  return Version{number / 1000, number % 1000 / 10};
}

std::string Driver::path() const {
  link_map* map = nullptr;
  ::dlinfo(so, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return real_path(map->l_name);
}

const Driver* open_driver() {
  static std::atomic<const Driver*> opened;
  if (const Driver* driver = opened.load(std::memory_order_acquire)) return driver;

  void* library = ::dlopen(library_name, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    // The loader names a file that it found by its path, and one that it did not by the bare name.
    const std::string_view why = ::dlerror();
    if (why.starts_with(library_name)) return nullptr;
    fail(ErrorKind::unfit,
         "the NVIDIA driver cannot be opened: {}\n"
         "  fix     reinstall the driver, or set CUDA_VISIBLE_DEVICES= to use the CPU",
         why);
  }
  const auto* driver = new Driver{library};
  if (const Driver* none = nullptr; !opened.compare_exchange_strong(none, driver)) delete driver;
  return opened;
}

std::optional<std::string> why_gpus_are_hidden() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return std::nullopt;
  if (*visible == '\0') return "CUDA_VISIBLE_DEVICES is empty";
  if (*visible == '-') return fmt::format("CUDA_VISIBLE_DEVICES is {}", visible);
  return std::nullopt;
}

const Driver* start_driver(std::string* absence) {
  auto& started = per_process<Started>().driver;
  if (const Driver* driver = started.load(std::memory_order_acquire)) return driver;

  const auto none = [&](std::string why) {
    if (absence != nullptr) *absence = std::move(why);
    return nullptr;
  };
  if (auto why = why_gpus_are_hidden()) return none(std::move(*why));
  const Driver* driver = open_driver();
  if (driver == nullptr) return none("no NVIDIA driver is installed (libcuda.so.1 was not found)");

  const int code = driver->init.attempt(0);
  if (code == no_device) {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    return none(visible == nullptr
                    ? "the driver finds no GPU"
                    : fmt::format("the driver finds no GPU with CUDA_VISIBLE_DEVICES={}", visible));
  }
  if (code != 0) {
    fail(ErrorKind::unfit, "the NVIDIA driver {} does not start: {}", driver->path(),
         explain_code(code));
  }
  if (const Version version = driver->version().value_or(Version{}); version < oldest_driver) {
    fail(ErrorKind::unfit,
         "the NVIDIA driver supports CUDA {}, and opreg needs {}\n"
         "  fix     install driver 525 or later, or set CUDA_VISIBLE_DEVICES= to use the CPU",
         to_string(version), to_string(oldest_driver));
  }
  started = driver;
  return driver;
}

}  // namespace opreg::cuda
