"""time_steps.py WORK MODEL DEVICE SIDE...: prints the seconds of each side's steps, as JSON.

The sides share a process, as importing torch takes longer than measuring. They take many short
turns, since a virtual machine's bandwidth can halve from one second to the next.
"""

import json
import sys
import time

import torch
from models import parameters
from sides import SIDES, Step

ROUNDS = 16
SECONDS = 0.05  # for each turn of a side

work, model, device, *names = sys.argv[1:]
square = torch.ones(256, 256, device=device)


def finish() -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def seconds_of(step: Step) -> float:
    # As after a backward pass, torch's threads have just worked and are still spinning.
    torch.mm(square, square)
    finish()
    start = time.perf_counter()
    step()
    finish()
    return time.perf_counter() - start


def turn_of(step: Step) -> list[float]:
    times: list[float] = []
    while sum(times) < SECONDS:
        times.append(seconds_of(step))
    return times


torch.set_grad_enabled(False)
dtype = torch.bfloat16 if work == "mixed" else torch.float32
steps = {name: SIDES[name](work, parameters(model, dtype, device)) for name in names}
for step in steps.values():
    step()  # makes the state
seconds: dict[str, list[float]] = {name: [] for name in names}
for number in range(ROUNDS):
    for name in names[::-1] if number % 2 else names:
        seconds[name] += turn_of(steps[name])
print(json.dumps(list(seconds.values())))
