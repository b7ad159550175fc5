"""Prints the mean seconds of one step of torch's fused AdamW, in fp32 on the GPU."""

import os
import time

import torch

size = int(os.environ["BENCH_ELEMENTS"])
parameters = [torch.rand(size, device="cuda") for _ in range(int(os.environ["BENCH_TENSORS"]))]
for parameter in parameters:
    parameter.grad = torch.rand_like(parameter)
optimizer = torch.optim.AdamW(parameters, weight_decay=0.01, fused=True)


def seconds_per_step(steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        optimizer.step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps


seconds_per_step(3)
print(seconds_per_step(200))
