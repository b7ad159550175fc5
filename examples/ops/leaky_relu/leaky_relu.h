#pragma once

#include <opreg/numeric.h>

OPREG_INLINE float leaky_relu(float x, float slope) { return x > 0 ? x : slope * x; }
