#pragma once

#include <opreg/machine.h>

#include <vector>

#include "tools/opreg/command.h"

namespace opreg::cli {

// The driver, devices and toolkits, as `report` and `doctor` show them.
void add_machine(Output& output, const Machine& machine, const std::vector<ToolkitInfo>& toolkits);

}  // namespace opreg::cli
