/* The contract between libopreg and an op's host code. It is C, and only ever grows at the end of
 * a struct; any other change raises OPREG_ABI_VERSION, which is part of every host image's key.
 * Op authors use the C++ face of it in <opreg/op.h>. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Bundles last until it changes. So raise it too where host and device code built from two releases
// of the op headers would disagree.
#define OPREG_ABI_VERSION 1

/* Host images carry an ELF note of this owner and type. It holds two uint32_t: OPREG_ABI_VERSION
 * and the x86-64 level, 1 to 4. */
#define OPREG_NOTE_OWNER "opreg"
#define OPREG_NOTE_TYPE 1

/* DLPack's DLDeviceType and DLDataTypeCode. */
enum { OPREG_CPU = 1, OPREG_CUDA = 2 };
enum { OPREG_INT = 0, OPREG_UINT = 1, OPREG_FLOAT = 2, OPREG_BFLOAT = 4, OPREG_BOOL = 6 };

/* Laid out as DLPack's DLTensor. Host code always gets strides, and a byte_offset of zero. */
typedef struct opreg_tensor {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t ndim;
  uint8_t dtype_code;
  uint8_t dtype_bits;
  uint16_t dtype_lanes;
  const int64_t* shape;
  const int64_t* strides; /* in elements */
  uint64_t byte_offset;
} opreg_tensor;

/* One argument, already checked against its declaration. */
typedef struct opreg_value {
  const opreg_tensor* tensors; /* a tensor is a list of one */
  int64_t integer;             /* an int, a bool, or the number of tensors */
  double real;
} opreg_value;

typedef struct opreg_launch {
  const char* kernel; /* as the manifest names it */
  int64_t grid[3];
  int64_t block[3];
  int64_t cluster[3]; /* {0, 1, 1}: the kernel's own, or none */
  int64_t shared_bytes;
  bool cooperative;
  bool dependent;
  uint32_t argument_count;
  const void* const* arguments;
  const size_t* argument_sizes;
} opreg_launch;

typedef struct opreg_gpu_facts {
  int32_t capability; /* 90 for sm_90 */
  int32_t multiprocessors;
  int32_t threads_per_multiprocessor;
  int32_t shared_bytes_per_multiprocessor;
  int32_t shared_bytes_per_block;
  int32_t l2_bytes;
  bool has_clusters;
  bool has_cooperative_launch;
} opreg_gpu_facts;

/* How a kernel fills its GPU, for one block, amount of shared memory and cluster. */
typedef struct opreg_occupancy {
  int32_t blocks_per_multiprocessor;
  int32_t resident_blocks; /* on the whole GPU, in whole clusters: the largest cooperative grid */
  int32_t largest_cluster; /* in blocks */
  int32_t best_block;      /* the threads in a block that fill the GPU best, with that memory */
} opreg_occupancy;

typedef struct opreg_tensor_map_config {
  int64_t box[5]; /* in the order of the tensor's axes, then zeros */
  int32_t swizzle;
  int32_t l2_promotion;
  bool nan_fill;
} opreg_tensor_map_config;

typedef struct opreg_call opreg_call;

/* libopreg's services. The first failure is kept and thrown to the caller when the function
 * returns; after it they do nothing, and answer with zeros. */
typedef struct opreg_host {
  uint32_t version;
  /* Queues a kernel of this op on the call's stream. */
  void (*launch)(opreg_call* call, const opreg_launch* launch);
  /* Covers [0, count) once with ranges that start at multiples of `grain`, on several threads. */
  void (*parallel_for)(opreg_call* call, int64_t count, int64_t grain,
                       void (*body)(void* state, int64_t begin, int64_t end), void* state);
  /* Memory on the call's device, aligned to 256 bytes, for the work that this call queues. Null on
   * failure. */
  void* (*scratch)(opreg_call* call, size_t bytes);
  /* Refuses an argument by its name or, where that is null, fails the run. */
  void (*fail)(opreg_call* call, const char* argument, const char* message);

  bool (*has_kernel)(opreg_call* call, const char* kernel);
  /* The CUkernel. */
  void* (*native_kernel)(opreg_call* call, const char* kernel);
  opreg_gpu_facts (*gpu_facts)(opreg_call* call);
  /* Reads neither the launch's grid nor its arguments. */
  opreg_occupancy (*occupancy)(opreg_call* call, const opreg_launch* launch);
  /* Writes the 128 bytes of a CUtensorMap. */
  void (*tensor_map)(opreg_call* call, void* map, const opreg_tensor* tensor,
                     const opreg_tensor_map_config* config);
  /* The address and size of a __device__ or __constant__ variable. */
  void* (*symbol)(opreg_call* call, const char* name, size_t* bytes);
  /* Both copy in the order of the call's stream. Only the read waits. */
  void (*write_symbol)(opreg_call* call, const char* name, size_t offset, const void* from,
                       size_t bytes);
  void (*read_symbol)(opreg_call* call, const char* name, size_t offset, void* to, size_t bytes);
} opreg_host;

struct opreg_call {
  const opreg_host* host;
  int32_t device_type;
  int32_t device_id;
  void* stream;
  const char* target; /* of the loaded code: "sm_90a", "compute_80" or "x86-64-v3" */
};

/* A host image exports one of these for each function, as opreg_call_NAME. */
typedef void (*opreg_function)(opreg_call* call, const opreg_value* arguments);
