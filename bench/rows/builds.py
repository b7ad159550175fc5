"""First builds: every run has an empty cache."""

from pathlib import Path

from machine import ARCH, AXPY, BENCH, Machine
from measure import Row, Side, Word

SHIPPED = BENCH.parent / "ops"


def first_build(machine: Machine, op: str, repeats: int = 1) -> Side:
    command = [str(machine.opreg), "build", op, "--arch", ARCH]
    env = machine.test_driver_env
    return Side("`opreg build`", command, env, cold="OPREG_CACHE_DIR", repeats=repeats)


def bare(machine: Machine, op: Path, repeats: int = 1) -> Side:
    command = machine.bare_nvrtc(op, ARCH, "op.cubin")
    return Side("a bare NVRTC program", command, machine.test_driver_env, repeats=repeats, goal=1.1)


def beside_bare(machine: Machine, title: str, ours: Side, op: Path) -> Row:
    note = f"Both use NVRTC {machine.toolkit['version']}, for {ARCH}."
    return Row(title, [ours, bare(machine, op)], rounds=30, note=note)


def one_file(machine: Machine) -> Row:
    title = "First build of a one-file op, whole command"
    return beside_bare(machine, title, first_build(machine, "axpy"), AXPY)


def from_cpp(machine: Machine) -> Row:
    command: list[Word] = [machine.program("load-once"), "axpy"]
    ours = Side("`load_op`", command, machine.test_driver_env, cold="OPREG_CACHE_DIR")
    return beside_bare(machine, "First load of a one-file op, whole C++ program", ours, AXPY)


def shipped(machine: Machine, op: str) -> Row:
    title = f"First build of {op}, whole command"
    return beside_bare(machine, title, first_build(machine, op), SHIPPED / op)


def fused_adam(machine: Machine) -> Row:
    return Row(
        "First build of fused_adam for one arch",
        [
            first_build(machine, "fused_adam", repeats=5),
            machine.deepspeed_load(
                "DeepSpeed's builder", "deepspeed", cold="TORCH_EXTENSIONS_DIR", goal=1 / 200
            ),
            bare(machine, SHIPPED / "fused_adam", repeats=5),
        ],
        rounds=3,
        memory_goal_mb=300,
        note="opreg's whole command, whose host code ships prebuilt, against the builder's `load`"
        f" alone, without Python's start and imports. For {ARCH}; both have the test driver.",
    )
