// The few instructions of sm_90 that the kernel needs.
#pragma once

#include <opreg/tensor_map.h>

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// An mbarrier in shared memory. A phase ends once the bytes that one thread announced have landed.
class Arrivals {
 public:
  __device__ void init() {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], 1;\n"
        "fence.mbarrier_init.release.cluster;\n"
        "fence.proxy.async.shared::cta;" ::"r"(shared_address(this))
        : "memory");
  }

  __device__ void expect(unsigned bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(bytes)
        : "memory");
  }

  __device__ void wait(int phase) {
    for (unsigned done = 0; done == 0;) {
      asm volatile(
          "{ .reg .pred p;\n"
          "mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;\n"
          "selp.u32 %0, 1, 0, p; }"
          : "=r"(done)
          : "r"(shared_address(this)), "r"(phase % 2)
          : "memory");
    }
  }

 private:
  op::uint64 state_;
};

// Starts to copy the map's box at this corner. What lies outside the matrix lands as zeros.
__device__ inline void fetch(void* to, const op::TensorMap& map, int top, int left,
                             Arrivals& arrivals) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(to)),
      "l"(&map), "r"(left), "r"(top), "r"(shared_address(&arrivals))
      : "memory");
}

// The same, to the same place in each block that has its bit in the mask. Each one's mbarrier
// counts it.
__device__ inline void multicast(void* to, const op::TensorMap& map, int top, int left,
                                 Arrivals& arrivals, op::uint16 mask) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(to)),
      "l"(&map), "r"(left), "r"(top), "r"(shared_address(&arrivals)), "h"(mask)
      : "memory");
}
