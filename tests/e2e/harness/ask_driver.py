"""ask_driver.py IMAGE...: prints, as JSON, the driver's result for each image's axpy on GPU 0."""

import json
import sys
from ctypes import CDLL, byref, c_void_p
from pathlib import Path

cuda = CDLL("libcuda.so.1")
context = c_void_p()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0


def result_for(image):
    library, kernel, function = c_void_p(), c_void_p(), c_void_p()
    return (
        cuda.cuLibraryLoadData(byref(library), image, None, None, 0, None, None, 0)
        or cuda.cuLibraryGetKernel(byref(kernel), library, b"axpy")
        or cuda.cuKernelGetFunction(byref(function), kernel)
    )


print(json.dumps({path: result_for(Path(path).read_bytes()) for path in sys.argv[1:]}))
