// opreg-probe: the worker that asks the driver for its GPUs.

#include "registry/cuda/devices.h"
#include "registry/cuda/probe_protocol.h"
#include "support/worker.h"

namespace opreg {
namespace {

Machine ask_driver() {
  Machine machine;
  try {
    if (const cuda::Driver* driver = cuda::open_driver()) {
      machine.driver = driver->version();
      machine.driver_path = driver->path();
    }
    int count = 0;
    if (const cuda::Driver* driver = cuda::start_driver(&machine.absence)) {
      driver->count_devices(&count);
    }
    for (int i = 0; i < count; ++i) machine.gpus.push_back(cuda::open_gpu(i).device);
  } catch (const Error& error) {
    machine.gpus.clear();
    machine.problem = error.what();
  }
  return machine;
}

}  // namespace
}  // namespace opreg

int main() {
  opreg::serve([](std::string_view) { return opreg::encode(opreg::ask_driver()); });
}
