struct Pair {
  double first;
  int second;
};

enum class Mode : unsigned char { off, on };

extern "C" __global__ void axpy(float* __restrict__, const float* __restrict__, float, int) {}

__global__ void mixed(Pair, Mode, bool, unsigned long long, void*) {}

__global__ void wide(const float4*) {}
