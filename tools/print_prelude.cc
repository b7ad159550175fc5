// print-prelude OP_FOLDER: the declarations that opreg puts before an op's host sources. clang-tidy
// needs them to read those sources.
#include <cstdio>

#include "registry/host_prelude.h"
#include "registry/manifest/variants.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const opreg::Manifest op = opreg::find_op(argv[1]);
  for (std::string define : opreg::variant_defines(op)) {
    define[define.find('=')] = ' ';
    std::printf("#define %s\n", define.c_str());
  }
  std::fputs(opreg::host_prelude(op).c_str(), stdout);
}
