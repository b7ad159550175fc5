#include "adam.h"

OPREG_MULTI_TENSOR_KERNEL(adam, Adam)
