"""The same DeepSpeed code, with opreg behind its builders and without."""

import os

from machine import Machine
from measure import Environment, Row, Side

SCRIPT = "deepspeed_work.py"


def both(machine: Machine, work: str, env: Environment, goal: float) -> list[Side]:
    machine.peer_file("deepspeed")
    env = {**env, "PYTHONPATH": machine.build / "python"}
    return [
        machine.peer("with opreg", SCRIPT, "opreg", work, env=env),
        machine.peer("stock DeepSpeed", SCRIPT, "stock", work, env=env, goal=goal),
    ]


def first_step(machine: Machine) -> Row:
    ours, stock = both(machine, "first-step", machine.peer_env(machine.env, "cpu"), 1 / 100)
    ours.cold, ours.repeats, stock.cold = "OPREG_CACHE_DIR", 3, "TORCH_EXTENSIONS_DIR"
    return Row(
        "From a cold cache to the first DeepSpeedCPUAdam step",
        [ours, stock],
        rounds=1,
        note="The constructor and one step are timed, and no import.",
    )


def cached_load(machine: Machine) -> Row:
    return Row(
        "Cached load of DeepSpeed's `utils`, new process",
        both(machine, "UtilsBuilder", machine.peer_env(machine.test_driver_env, "cuda"), 1 / 20),
        rounds=3,
        note="The builder's `load` is timed, with what it imports. This op is the best case for"
        " stock DeepSpeed, which for others also runs nvcc, py-cpuinfo or a test program.",
    )


def step(machine: Machine, tensors: int, elements: int) -> Row:
    threads = len(os.sched_getaffinity(0))
    sizes = {"BENCH_TENSORS": tensors, "BENCH_ELEMENTS": elements, "OMP_NUM_THREADS": threads}
    env = machine.env | {name: str(value) for name, value in sizes.items()}
    return Row(
        f"DeepSpeedCPUAdam.step, {tensors} tensors of {elements:,} elements",
        both(machine, "step", machine.peer_env(env, "cpu"), 1),
        rounds=9,
        note=f"Each run is the median of 21 steps in fp32, on {threads} threads.",
    )
