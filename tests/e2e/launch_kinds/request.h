// What launch_kinds_main.cc asks for, in a form that both it and the host code can carry out.
#pragma once

#include <opreg/abi.h>

struct Request {
  opreg_launch launch;
  opreg_tensor_map_config map;
  const char* symbol;
  size_t offset;
  int values[4];  // to write to the symbol, and then as read back

  opreg_gpu_facts facts;
  opreg_occupancy occupancy;
  const char* target;
  bool has_kernel;
  void* native;
  size_t symbol_size;
};

struct alignas(64) Aligned {
  int values[32];
};
