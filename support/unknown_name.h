#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/fail.h"
#include "support/text.h"

namespace opreg {

// 'axpy has no kernel "apxy" (did you mean "axpy"?); it has axpy, scale'
template <class Named, class NameOf>
[[noreturn]] void fail_unknown(std::string_view owner, std::string_view what, std::string_view name,
                               const std::vector<Named>& known, NameOf name_of) {
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const Named& each : known) names.push_back(std::invoke(name_of, each));
  fail(ErrorKind::invalid, "{} has no {} \"{}\"{}; it has {}", owner, what, name,
       suggestion(name, names), names.empty() ? "none" : join(names));
}

}  // namespace opreg
