"""opreg.cpp_extension against torch's loader. Builds take long, so they have few rounds."""

from typing import Any

from machine import ARCH, BENCH, Machine
from measure import Row, Side, run

TIMED = "The call alone is timed."
LOADERS = {
    "opreg": "`opreg.cpp_extension`",
    "torch": "torch's `cpp_extension`",
    "import": "importing the library that torch built, unchecked",
}


def side(machine: Machine, loader: str, kind: str, **rest: Any) -> Side:
    machine.peer_file("torch")
    env = machine.peer_env(machine.test_driver_env, "cuda")
    env["PYTHONPATH"] = machine.build / "python"
    if kind == "cuda":
        env["OPREG_PRECOMPILE"] = "off"  # no row would use it
    return machine.peer(LOADERS[loader], "extension_load.py", loader, kind, env=env, **rest)


def first_build(machine: Machine) -> Row:
    return Row(
        "First build of a C++ extension",
        [
            side(machine, "opreg", "cpp", cold="OPREG_CACHE_DIR"),
            side(machine, "torch", "cpp", cold="TORCH_EXTENSIONS_DIR", goal=1),
        ],
        rounds=2,
        warms_up=False,
        note=f"{TIMED} opreg also precompiles torch's header, which no build waits for.",
    )


def cached_load(machine: Machine, kind: str, language: str) -> Row:
    return Row(
        f"Cached load of a {language} extension, new process",
        [
            side(machine, "opreg", kind),
            side(machine, "torch", kind, goal=1 / 20),
            side(machine, "import", kind),
        ],
        rounds=4,
        note=TIMED,
    )


def cached_cpp(machine: Machine) -> Row:
    return cached_load(machine, "cpp", "C++")


def cached_cuda(machine: Machine) -> Row:
    machine.need_nvcc()
    return cached_load(machine, "cuda", "CUDA")


def next_build(machine: Machine) -> Row:
    run(side(machine, "opreg", "cpp"))
    return Row(
        "Build of a second C++ extension, or after an edit",
        [side(machine, "opreg", "edited"), side(machine, "torch", "edited", goal=1 / 2)],
        rounds=2,
        warms_up=False,
        note=f"{TIMED} The first round builds a new extension and the second an edit of it, after"
        " another extension has left opreg's precompiled header.",
    )


def as_op(machine: Machine) -> Row:
    machine.need_nvcc()
    op = BENCH.parent / "examples/ops/leaky_relu"
    command = [str(machine.opreg), "build", str(op), "--arch", ARCH]
    return Row(
        "First build of leaky_relu as an op, and as an extension",
        [
            Side("`opreg build`", command, machine.env, cold="OPREG_CACHE_DIR", repeats=9),
            side(machine, "torch", "cuda", cold="TORCH_EXTENSIONS_DIR", goal=1 / 100),
        ],
        rounds=1,
        warms_up=False,
        note=f"opreg's whole command, host code included, against torch's call alone. For {ARCH}.",
    )
