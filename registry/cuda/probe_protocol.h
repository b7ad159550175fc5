#pragma once

#include <opreg/machine.h>

#include "support/codec.h"

namespace opreg {

OPREG_RECORD(Version, major, minor)
OPREG_RECORD(Gpu, capability, driver)
OPREG_RECORD(GpuDevice, index, name, gpu)
OPREG_RECORD(Machine, gpus, driver, driver_path, absence, problem)

}  // namespace opreg
