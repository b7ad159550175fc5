#pragma once

#include <gtest/gtest.h>
#include <opreg/error.h>

#include <functional>
#include <string_view>

namespace opreg {

inline testing::AssertionResult throws(ErrorKind kind, std::string_view words,
                                       const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    const bool says_so = std::string_view(error.what()).find(words) != std::string_view::npos;
    return testing::AssertionResult(says_so && error.kind() == kind)
           << "error " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was refused";
}

}  // namespace opreg

#define EXPECT_REFUSED(statement, words) \
  EXPECT_TRUE(throws(ErrorKind::invalid, words, [&] { statement; }))
