#pragma once

#include <string>

#include "builders/builder.h"

namespace opreg {

// Joins the request's `objects`, which are relocatable cubins or LTO IR, into one cubin or PTX
// text.
BuildOutput link_objects(const std::string& nvjitlink, int major, int minor,
                         const BuildRequest& request);

}  // namespace opreg
