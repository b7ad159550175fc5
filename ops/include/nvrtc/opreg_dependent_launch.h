#pragma once
// Programmatic dependent launch. nvcc declares these in every file, from a header that needs more
// of the toolkit than NVRTC comes with. Before sm_90 kernels never overlap, so they do nothing.

static __device__ __forceinline__ void cudaGridDependencySynchronize() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

static __device__ __forceinline__ void cudaTriggerProgrammaticLaunchCompletion() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
