// print-prelude OP_FOLDER: the declarations that opreg puts before an op's host sources. clang-tidy
// needs them to read those sources.
#include <cstdio>

#include "registry/host_prelude.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::fputs(opreg::host_prelude(opreg::find_op(argv[1])).c_str(), stdout);
}
