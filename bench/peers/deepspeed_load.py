"""Prints the seconds that DeepSpeed's builder takes to load fused_adam, its imports left out.

With `torch`, only the call of torch.utils.cpp_extension.load inside that is timed.
"""

import sys
import time
from typing import Any

import torch.utils.cpp_extension
from deepspeed.ops.op_builder import FusedAdamBuilder

seconds: dict[str, float] = {}
torch_load = torch.utils.cpp_extension.load


def timed_torch_load(*arguments: Any, **options: Any) -> Any:
    start = time.perf_counter()
    module = torch_load(*arguments, **options)
    seconds["torch"] = time.perf_counter() - start
    return module


torch.utils.cpp_extension.load = timed_torch_load
builder = FusedAdamBuilder()
start = time.perf_counter()
assert builder.load(verbose=False).multi_tensor_adam
seconds["deepspeed"] = time.perf_counter() - start
print(seconds[sys.argv[1]])
