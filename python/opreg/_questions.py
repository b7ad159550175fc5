"""Questions about ops, this machine and any binary."""

from __future__ import annotations

from . import _core
from ._values import arch_list, assignments, device_name, op_name, settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._values import Archs, Path
    from .results import (
        Diagnosis,
        Explanation,
        GpuFacts,
        InspectedFile,
        Machine,
        Manifest,
        Report,
        Toolkit,
    )


def list_ops() -> list[str]:
    """The names of the ops that load_op would find, sorted."""
    return list(_core.list_ops())


def find_op(name: Path, /, **variant: object) -> Manifest:
    """Reads an op's manifest, and builds and loads nothing."""
    return _core.find_op(op_name(name), settings(variant))


def list_variants(name: Path, /, **values: object) -> list[dict[str, str]]:
    """Every combination. A parameter takes a value, several, or "all"; others keep the default."""
    return _core.list_variants(op_name(name), assignments(values))


def parse_archs(archs: Archs) -> tuple[str, ...]:
    """From our spellings and torch's: "9.0a;8.0+PTX" gives sm_80, sm_90a and compute_80."""
    return _core.parse_archs(arch_list(archs))


def report() -> Report:
    """Whether each op is built and can run here. It compiles nothing and starts no CUDA.

    Where DeepSpeed is installed, the first report imports it in a worker, which takes seconds.
    """
    return _core.report()


def machine() -> Machine:
    """The GPUs, the driver and the CPU's level. A worker asks, so this process can still fork."""
    return _core.machine()


def toolkits() -> tuple[Toolkit, ...]:
    """Every NVRTC that opreg finds, in the order of choice."""
    return _core.toolkits()


def explain(name: Path, /, archs: Archs = "auto", **variant: object) -> tuple[Explanation, ...]:
    """What a load would decide, step by step. It compiles nothing and starts no CUDA."""
    return _core.explain(op_name(name), settings(variant), arch_list(archs))


def inspect(path: Path, archs: Archs = "auto", driver: str = "") -> tuple[InspectedFile, ...]:
    """The GPU code in a binary, wheel or folder, and whether it runs on these or the visible GPUs.

    `driver` is the CUDA release that the driver supports, such as "12.4".
    """
    return _core.inspect(path, arch_list(archs), str(driver))


def doctor() -> Diagnosis:
    """Compiles a kernel and, where there is a GPU, runs it, which starts CUDA in this process."""
    return _core.doctor()


def gpu_facts(device: object = "cuda") -> GpuFacts:
    """The sizes that a launch is planned by. It starts CUDA in this process."""
    return _core.gpu_facts(device_name(device) or "cuda")
