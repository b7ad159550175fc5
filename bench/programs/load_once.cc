// load-once OP: prints the seconds that a process's first load_op takes, the driver being started.
#include <opreg/opreg.h>

#include "plain.h"

int main(int argc, char** argv) {
  bench::require(argc == 2, "usage: load-once OP");
  bench::start_driver();
  bench::print_seconds_of([&] { opreg::load_op(argv[1]); });
}
