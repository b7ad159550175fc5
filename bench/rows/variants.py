"""Building the variants of a template-heavy op, and choosing among them."""

import os
from itertools import product

from machine import ARCH, BENCH, Machine
from measure import Row, Side, UnavailableError, Word

OPS = BENCH / "cub_ops"


def in_turn(machine: Machine, count: int = 8) -> list[Word]:
    variants = [
        [f"-DDTYPE={dtype}", f"-DTHREADS={threads}", f"-DITEMS={items}"]
        for dtype, threads, items in product(("float", "int"), (128, 256), (4, 8))
    ]
    return machine.bare_nvrtc(OPS / "block_sort", ARCH, "block_sort.cubin", *variants[:count])


def one_build(machine: Machine) -> Row:
    build: list[Word] = [machine.opreg, "build", "block_sort", "--arch", ARCH]
    env = machine.test_driver_env | {"OPREG_PATH": OPS}
    return Row(
        "First build of a template-heavy op, whole command",
        [
            Side("`opreg build`", build, env, cold="OPREG_CACHE_DIR"),
            Side("a bare NVRTC program", in_turn(machine, 1), env, goal=1.1),
        ],
        note=f"CUB's block radix sort, with NVRTC {machine.toolkit['version']}, for {ARCH}.",
    )


def eight_builds(machine: Machine) -> Row:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise UnavailableError("it needs two cores")
    pinned: list[Word] = ["taskset", "--cpu-list", f"{cores[0]},{cores[1]}"]
    build: list[Word] = [machine.opreg, "build", "block_sort", "--all-variants", "--arch", ARCH]
    env = machine.test_driver_env | {"OPREG_PATH": OPS}
    return Row(
        "First build of eight variants, two cores",
        [
            Side("`opreg build --all-variants`", pinned + build, env, cold="OPREG_CACHE_DIR"),
            Side("a bare NVRTC program, in turn", pinned + in_turn(machine), env, goal=1 / 1.8),
        ],
        note=f"CUB's block radix sort, with NVRTC {machine.toolkit['version']}, for {ARCH}.",
    )


def choice(machine: Machine) -> Row:
    env = machine.test_driver_env | {"OPREG_PATH": OPS}
    return Row(
        "Choosing a variant that is loaded",
        [
            machine.call("`Op::with`", "variant_by_with", env),
            machine.call("`load_op` again", "variant_by_load", env),
            machine.call("a hash map, with a key made for each call", "variant_by_map", env),
        ],
        note="The goal is no allocation and no system call, which the tests check.",
    )
