#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#define OPREG_API __attribute__((visibility("default")))

namespace opreg {

// The values are the command's exit statuses.
enum class ErrorKind : std::uint8_t {
  failed = 1,   // a build or a run went wrong
  invalid = 2,  // bad usage, a bad argument, an unknown op or a bad manifest
  unfit = 3,    // nothing fits this device, driver or toolkit
};

class OPREG_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace opreg
