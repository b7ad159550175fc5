#pragma once
// CUB's own cub.cuh refuses NVRTC, because its device-wide algorithms launch kernels from the host.
// This is the rest: all that a kernel can call.

// CUB 2.8 uses what it has itself deprecated, and NVRTC has no notion of a system header.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1444

// First, because in CUB 2.3 they take in Thrust's host code once a sort has brought its version.
#include <cub/block/block_load.cuh>
#include <cub/warp/warp_load.cuh>

#include <cub/block/block_adjacent_difference.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_shuffle.cuh>
#include <cub/block/block_store.cuh>
#include <cub/thread/thread_load.cuh>
#include <cub/thread/thread_operators.cuh>
#include <cub/thread/thread_reduce.cuh>
#include <cub/thread/thread_store.cuh>
#include <cub/warp/warp_exchange.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cub/warp/warp_store.cuh>

#pragma nv_diagnostic pop
