#pragma once

#include <string>
#include <string_view>

namespace opreg {

// One write to standard error, so that the lines of many ranks do not mix.
void say(std::string_view message);

// Says it the first time that this process meets `topic`.
void warn_once(const std::string& topic, std::string_view message);

}  // namespace opreg
