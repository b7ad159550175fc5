#pragma once

#include <fmt/format.h>
#include <opreg/error.h>

#include <cerrno>
#include <string_view>
#include <system_error>

namespace opreg {

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Args&...> format,
                       const Args&... args) {
  throw Error(kind, fmt::format(format, args...));
}

// For a system call that has just failed: "cannot read /x: Permission denied".
[[noreturn]] inline void fail_with_errno(std::string_view action, std::string_view subject) {
  fail(ErrorKind::failed, "cannot {} {}: {}", action, subject,
       std::generic_category().message(errno));
}

}  // namespace opreg
