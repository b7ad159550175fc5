#pragma once

#include <opreg/error.h>

#include <cstdlib>

namespace opreg {

inline void require(bool holds) {
  if (!holds) std::abort();
}

// The only way that a reader may fail is an Error of its own kind, with a message.
template <class Action>
bool is_refused(ErrorKind kind, const Action& action) {
  try {
    action();
    return false;
  } catch (const Error& error) {
    require(error.kind() == kind && *error.what() != '\0');
    return true;
  }
}

}  // namespace opreg
