#include "leaky_relu.h"

extern "C" __global__ void leaky_relu_kernel(float* y, const float* x, float slope, op::int64 n) {
  const op::int64 i = op::int64{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) y[i] = leaky_relu(x[i], slope);
}
