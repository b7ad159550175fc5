"""python_load.py opreg|cupy|cuda-core|tvm-ffi: prints the seconds from a file to a kernel.

Imports and the start of CUDA are left out.
"""

import os
import sys
import time
from pathlib import Path

import cupy_on_test_driver  # noqa: F401

side = sys.argv[1]
source = Path(__file__).parents[1] / "ops/axpy/axpy.cu"

if side == "cuda-core":
    from cuda.core import Device, Program, ProgramOptions
    from cuda.core.utils import FileStreamProgramCache

    device = Device()
    device.set_current()
    start = time.perf_counter()
    cache = FileStreamProgramCache(os.environ["BENCH_CUDA_CORE_CACHE"])
    program = Program(source.read_text(), "c++", ProgramOptions(arch=f"sm_{device.arch}"))
    program.compile("cubin", cache=cache).get_kernel("axpy")
elif side == "tvm-ffi":
    from tvm_ffi.cpp import load_inline

    # It compiles with nvcc, and calls a host function.
    launcher = "void run() { axpy<<<1, 1>>>(nullptr, nullptr, 0, 0); }"
    start = time.perf_counter()
    assert load_inline("axpy", cuda_sources=source.read_text() + launcher, functions="run").run
else:
    import cupy
    import opreg

    cupy.empty(1)
    start = time.perf_counter()
    if side == "cupy":
        cupy.RawKernel(source.read_text(), "axpy").compile()
    else:
        opreg.load_op("axpy").kernel("axpy")
print(time.perf_counter() - start)
