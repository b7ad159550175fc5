// opreg-nvrtc LIBRARY SPARE_FOLDER: the worker that compiles device code.

#include <optional>

#include "builders/nvrtc/compiler.h"
#include "builders/nvrtc/describe.h"
#include "builders/protocol.h"

int main(int argc, char** argv) {
  using namespace opreg;
  if (argc != 3) return 2;
  const std::string library = argv[1];
  const std::string spare_folder = argv[2];

  std::optional<NvrtcCompiler> compiler;
  serve([&](std::string_view request) {
    if (request.empty()) return write_toolkits({{describe_toolkit(library)}});
    if (!compiler) compiler.emplace(library, spare_folder);
    return encode(compiler->build(decode<BuildRequest>(request)));
  });
}
