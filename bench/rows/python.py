"""The Python package, beside the other ways to run a kernel from Python."""

import os
import shutil
from typing import Any

from machine import BENCH, CAPABILITY, Machine
from measure import Environment, Row, Side, UnavailableError, Word

ON_THE_TEST_DRIVER = (
    "All sides have the test driver, and a stand-in for the CUDA runtime, so this tells nothing of"
    " a real driver's time."
)


def with_package(machine: Machine, env: Environment) -> dict[str, Word]:
    return {
        **{name: value for name, value in env.items() if name != "PYTHONDONTWRITEBYTECODE"},
        # The untimed round leaves bytecode for every side, as an install by pip does.
        "PYTHONPYCACHEPREFIX": machine.scratch / "bytecode",
        "PYTHONPATH": f"{machine.build / 'python'}:{BENCH.parent / 'tests/driver'}",
        "CUPY_CACHE_DIR": machine.scratch / "cupy",
        "BENCH_CUDA_CORE_CACHE": machine.scratch / "cuda-core",
        "TVM_FFI_CACHE_DIR": machine.scratch / "tvm-ffi",
    }


def with_test_runtime(machine: Machine) -> dict[str, Word]:
    machine.peer_file("cupy")
    runtime = machine.build / "tests/driver/libtest-runtime.so"
    # CuPy takes the NVRTC of its environment's packages, so opreg is given that one too.
    toolkit = {"OPREG_NVRTC": machine.site_packages}
    # The test driver searches the variables at each call, so it is given few.
    ours = ("PATH", "HOME", "OPREG_", "LD_", "TEST_DRIVER_")
    env = {name: value for name, value in machine.test_driver_env.items() if name.startswith(ours)}
    return with_package(machine, env | toolkit | {"LD_PRELOAD": runtime})


def importing(machine: Machine) -> Row:
    machine.peer_file("cupy")
    env = with_package(machine, machine.env)
    return Row(
        "Import",
        [
            machine.peer("`import opreg`", "python_import.py", "opreg", env=env, repeats=5),
            machine.peer("`import cupy`", "python_import.py", "cupy", env=env, goal=1 / 20),
        ],
        note="The statement alone is timed, in a new process.",
    )


def call(machine: Machine) -> Row:
    machine.peer_file("tvm_ffi")
    env = machine.peer_env(with_package(machine, machine.env), "cpu")
    env["OPREG_PATH"] = BENCH / "python_ops"

    def side(name: str, which: str, goal: float | None = None) -> Side:
        return machine.peer(name, "python_call.py", which, env=env, goal=goal)

    return Row(
        "Call with three torch tensors",
        [
            side("a function, checked", "opreg"),
            side("tvm-ffi, unchecked", "tvm-ffi", goal=1),
            side("the same, told to keep the GIL", "tvm-ffi-with-gil"),
        ],
        rounds=3,
        note="Both add four floats on the CPU. Each run is the best mean of 50 batches.",
    )


def launch_row(machine: Machine, env: Environment, title: str, note: str) -> Row:
    def side(name: str, which: str, goal: float | None = None) -> Side:
        return machine.peer(name, "python_launch.py", which, env=env, goal=goal)

    return Row(
        title,
        [
            side("`Kernel.launch` with CuPy's arrays, checked", "opreg"),
            side("CuPy's `RawKernel`, unchecked", "cupy", goal=1 / 2),
            side("`Kernel.launch` with torch's tensors", "opreg-torch"),
        ],
        rounds=3,
        note=f"Each run is the best mean of 400 batches. {note}".strip(),
    )


def launch(machine: Machine) -> Row:
    env = with_test_runtime(machine)
    return launch_row(machine, env, "Host time of a launch from Python", ON_THE_TEST_DRIVER)


def gpu_launch(machine: Machine) -> Row:
    machine.peer_file("cupy")
    env = with_package(machine, machine.gpu_env)
    if machine.rehearsal:
        env = with_test_runtime(machine)
    return launch_row(machine, env, "Host time of a launch from Python, on a GPU", "")


def loaders(machine: Machine, goal: float, is_cold: bool) -> list[Side]:
    machine.peer_file("cuda/core")
    env = with_test_runtime(machine) | {"TVM_FFI_CUDA_ARCH_LIST": CAPABILITY}

    def side(name: str, which: str, cache: str, goal: float | None = None) -> Side:
        cold = cache if is_cold else None
        return machine.peer(name, "python_load.py", which, env=env, cold=cold, goal=goal)

    sides = [
        side("`load_op`", "opreg", "OPREG_CACHE_DIR"),
        side("CuPy's `RawKernel.compile`", "cupy", "CUPY_CACHE_DIR", goal),
        side("cuda-core's `Program.compile`", "cuda-core", "BENCH_CUDA_CORE_CACHE", goal),
    ]
    if shutil.which("nvcc"):
        sides.append(side("tvm-ffi's `load_inline`", "tvm-ffi", "TVM_FFI_CACHE_DIR", goal))
    return sides


def first_load(machine: Machine) -> Row:
    return Row(
        "First load of a one-file op from Python",
        loaders(machine, goal=1, is_cold=True),
        note=f"Imports and the start of CUDA are left out. {ON_THE_TEST_DRIVER}",
    )


def cached_load(machine: Machine) -> Row:
    return Row(
        "Cached load of a one-file op from Python, new process",
        loaders(machine, goal=1 / 5, is_cold=False),
        rounds=10,
        note=f"Imports and the start of CUDA are left out. {ON_THE_TEST_DRIVER}",
    )


def eight_builds(machine: Machine) -> Row:
    if len(os.sched_getaffinity(0)) < 2:
        raise UnavailableError("it needs two cores")
    env = with_test_runtime(machine) | {"OPREG_PATH": BENCH / "cub_ops"}

    def side(name: str, which: str, **rest: Any) -> Side:
        return machine.peer(name, "python_variants.py", which, env=env, **rest)

    return Row(
        "First build and load of eight variants from Python",
        [
            side("`opreg.build`, then `load_op`", "opreg", cold="OPREG_CACHE_DIR"),
            side("CuPy's `RawKernel.compile`", "cupy", cold="CUPY_CACHE_DIR", goal=1 / 1.8),
            side("the same from two threads", "cupy-threads", cold="CUPY_CACHE_DIR"),
        ],
        rounds=3,
        note="CUB's block radix sort, with one NVRTC; CuPy has its own copy of CUB. "
        + ON_THE_TEST_DRIVER,
    )
