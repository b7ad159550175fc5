"""adam_steps.py torch|deepspeed cpu|cuda: prints the mean seconds of one fp32 AdamW step."""

import os
import sys
import time

import torch

peer, device = sys.argv[1:]
size = int(os.environ["BENCH_ELEMENTS"])
parameters = [torch.rand(size, device=device) for _ in range(int(os.environ["BENCH_TENSORS"]))]
for parameter in parameters:
    parameter.grad = torch.rand_like(parameter)

if peer == "torch":
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.01, fused=True)
else:
    from deepspeed.ops.adam import DeepSpeedCPUAdam

    optimizer = DeepSpeedCPUAdam(parameters, weight_decay=0.01, adamw_mode=True)


def seconds_per_step(steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        optimizer.step()
    if device == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps


seconds_per_step(3)
print(seconds_per_step(200 if device == "cuda" else 20))
