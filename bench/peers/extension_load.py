"""Prints the seconds of one call of a loader, its imports left out.

The loader is `opreg`, `torch`, or `import`, which only opens what `torch` has built. The
extension is `cuda`, the example; `cpp`, a small one in C++; or `edited`, one like it that has never
been built.
"""

import importlib
import os
import sys
import time
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path

loader, kind = sys.argv[1:]
package = "opreg" if loader == "opreg" else "torch.utils"
cpp_extension = importlib.import_module(f"{package}.cpp_extension")
example = Path(__file__).resolve().parents[2] / "examples/extensions/leaky_relu"
number = time.time_ns() if kind == "edited" else 1
source = f"torch::Tensor shifted(torch::Tensor x) {{ return x + {number}L; }}"

start = time.perf_counter()
if loader == "import":
    library = ExtensionFileLoader(kind, f"{os.environ['TORCH_EXTENSIONS_DIR']}/{kind}/{kind}.so")
    library.exec_module(module_from_spec(ModuleSpec(kind, library, origin=library.path)))
elif kind == "cuda":
    assert cpp_extension.load(kind, [str(path) for path in sorted(example.glob("*.c*"))]).forward
else:
    assert cpp_extension.load_inline(kind, source, functions="shifted").shifted
print(time.perf_counter() - start)

# The next side must not share the cores with opreg's header, which is made in the background.
if loader == "opreg":
    time.sleep(0.2)
    while any(Path(os.environ["OPREG_CACHE_DIR"]).glob("v1/locks/*.lock")):
        time.sleep(0.1)
