__device__ int twin;

extern "C" __global__ void other(int* out) { *out = twin; }
