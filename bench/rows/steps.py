"""A step and a launch on a GPU from C++, in a process that is already running."""

from machine import AXPY, Machine
from measure import Row, Word, output_of

TENSORS = 16
SIZES: dict[str, Word] = {"BENCH_TENSORS": str(TENSORS), "BENCH_ELEMENTS": str(4 << 20)}
WORK = f"fp32 AdamW step, {TENSORS} tensors of 4 Mi elements"


def gpu_adam(machine: Machine) -> Row:
    env = machine.gpu_env | SIZES
    sides = [
        machine.call("fused_adam", "gpu_adam", env),
        machine.call("a device copy that moves as many bytes", "gpu_copy", env),
    ]
    # torch's CUDA runtime needs more of a driver than the test driver has.
    if not machine.rehearsal:
        machine.peer_file("torch")
        sides.append(machine.peer("torch's fused AdamW", "adam_steps.py", env=env))
    return Row(f"GPU {WORK}", sides, note="Each run is a mean over steps, to the GPU's finish.")


def gpu_launch(machine: Machine) -> Row:
    cubin = machine.scratch / "axpy.cubin"
    env = machine.gpu_env | {"BENCH_CUBIN": cubin}
    output_of(machine.bare_nvrtc(AXPY, machine.gpus(env)[0]["arch"], cubin), env)
    return Row(
        "Launch of a small kernel",
        [
            machine.call("`Kernel::launch`, checked", "checked_launch", env),
            machine.call("bare `cuLaunchKernel`", "bare_launch", env),
        ],
        note="Each run is a mean over batches of 500 launches and one wait.",
    )
