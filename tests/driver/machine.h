#pragma once

#include <string>
#include <vector>

// The machine that the test driver pretends to be, as tests/README.md describes it.
namespace test_driver {

// The values of CUresult.
enum Result : int {  // NOLINT(performance-enum-size): the driver's ABI
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  stub_library = 34,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  invalid_ptx = 218,
  unsupported_ptx_version = 222,
  invalid_handle = 400,
  not_found = 500,
  cooperative_launch_too_large = 720,
  not_supported = 801,
  invalid_cluster_size = 912,
};

// A CUcontext is the address of its Gpu: there are only primary contexts.
struct Gpu {
  int index = 0;  // in TEST_DRIVER_DEVICES, whatever is visible
  int sm = 0;     // 86 for capability 8.6
  std::string name;
  int retained = 0;

  int shared_limit() const;
};

constexpr int default_shared_limit = 48 * 1024;
constexpr int thread_limit = 1024;
constexpr int multiprocessors = 108;
constexpr int resident_threads = 2048;  // on each

std::vector<Gpu> visible_gpus();

// Major times ten, plus minor.
int driver_release();

// What the environment makes this call return in place of running, or success.
Result injected_result(const char* call);

}  // namespace test_driver
