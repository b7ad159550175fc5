"""What opreg's functions return. These are plain values, which compare, print and pickle.

Devices, dtypes, archs and versions are strings, spelled as the command spells them: "cuda:0",
"float32", "sm_90a", "12.4". Sizes are in bytes.
"""

from __future__ import annotations

from dataclasses import dataclass
from inspect import Parameter, Signature
from keyword import iskeyword
from typing import Literal


@dataclass(frozen=True)
class CodeSpec:
    sources: tuple[str, ...]
    include_dirs: tuple[str, ...]
    defines: tuple[str, ...]  # NAME=VALUE
    options: tuple[str, ...]


@dataclass(frozen=True)
class CudaPath:
    archs: str
    code: CodeSpec
    kernels: tuple[str, ...]
    link: str


@dataclass(frozen=True)
class CudaSpec:
    archs: str
    paths: tuple[CudaPath, ...]  # the last is [cuda] itself
    images: tuple[str, ...]


@dataclass(frozen=True)
class HostSpec:
    code: CodeSpec
    cpu: bool


@dataclass(frozen=True)
class VariantDType:
    """The dtype at `place` in an argument's dtypes follows the variant parameter at `parameter`."""

    place: int
    parameter: int
    by_choice: tuple[str, ...]


@dataclass(frozen=True)
class ArgumentSpec:
    name: str
    summary: str
    kind: Literal["tensor", "tensor[]", "int", "float", "bool"]
    written: bool
    optional: bool
    returned: bool
    layout: Literal["contiguous", "dense", "strided"]
    dtypes: tuple[str, ...]
    variant_dtypes: tuple[VariantDType, ...]
    dtype_of: int | None  # the place of an earlier argument
    shape_of: int | None  # likewise
    shape_axes: tuple[int | None, int | None]  # the slice of that argument's shape
    gradient_of: tuple[str, ...]
    saved: tuple[str, ...]
    default: bool | int | float | None
    min: float | None
    max: float | None
    below: float | None

    @property
    def takes_tensors(self) -> bool:
        return self.kind in ("tensor", "tensor[]")

    @property
    def required(self) -> bool:
        return self.default is None and not self.optional and not self.returned


@dataclass(frozen=True)
class FunctionSpec:
    name: str
    summary: str
    arguments: tuple[ArgumentSpec, ...]
    backward: str  # the function that gives its gradients, or empty

    def signature(self) -> Signature:
        parameters = [
            Parameter(
                each.name + "_" * iskeyword(each.name),
                Parameter.POSITIONAL_OR_KEYWORD,
                default=Parameter.empty if each.required else each.default,
            )
            for each in self.arguments
        ]
        if all(each.name != "stream" for each in self.arguments):
            parameters.append(Parameter("stream", Parameter.KEYWORD_ONLY, default=None))
        # A declaration may put a required argument after one with a default.
        return Signature(parameters, __validate_parameters__=False)

    def help(self) -> str:
        lines = [self.summary, ""] if self.summary else []
        for each in self.arguments:
            traits = [name for name in ("written", "optional", "returned") if getattr(each, name)]
            kind = ", ".join([each.kind, *traits])
            lines.append(f"{each.name} ({kind}): {each.summary}".removesuffix(": "))
        return "\n".join(lines)


@dataclass(frozen=True)
class VariantParameter:
    name: str
    summary: str
    macro: str
    choices: dict[str, str]  # what the macro becomes for each; none: any integer from min to max
    min: int
    max: int
    is_flag: bool
    value: str


@dataclass(frozen=True)
class Manifest:
    """What an op.toml says, with one variant's values. docs/manifest.md is the reference."""

    name: str
    version: str
    summary: str
    folder: str
    found_by_name: bool
    cuda: CudaSpec | None
    host: HostSpec | None
    functions: dict[str, FunctionSpec]
    variants: tuple[VariantParameter, ...]
    source_text: str | None
    bundled_files: dict[str, str] | None

    @property
    def runs_on_cpu(self) -> bool:
        return self.host is not None and self.host.cpu


@dataclass(frozen=True)
class KernelParameter:
    type: str  # empty in a prebuilt image
    size: int
    written: bool


@dataclass(frozen=True)
class Occupancy:
    blocks_per_multiprocessor: int
    resident_blocks: int  # on the whole GPU: the largest cooperative grid
    largest_cluster: int
    best_block: int


@dataclass(frozen=True)
class GpuFacts:
    capability: int  # 90 for sm_90
    multiprocessors: int
    threads_per_multiprocessor: int
    shared_bytes_per_multiprocessor: int
    shared_bytes_per_block: int
    l2_bytes: int
    has_clusters: bool
    has_cooperative_launch: bool


@dataclass(frozen=True)
class BuildResult:
    """One part of one op, for one target."""

    op: str
    variant: str
    target: str
    builder: str
    outcome: Literal["compiled", "cached", "fetched", "skipped", "failed"]
    reason: str  # why it was skipped or failed
    log: str  # the compiler's warnings
    seconds: float
    # Also set for a skip that leaves an op asked for by name unbuilt.
    error: Literal["failed", "invalid", "unfit"] | None


@dataclass(frozen=True)
class KernelUsage:
    name: str
    registers: int
    shared_bytes: int
    stack_bytes: int
    spill_store_bytes: int
    spill_load_bytes: int


@dataclass(frozen=True)
class BuildInfo:
    target: str
    variant: str
    compiler: str
    size: int
    kernels: tuple[KernelUsage, ...]  # none for PTX, prebuilt images and host code


@dataclass(frozen=True)
class BundleEntry:
    op: str
    variant: str
    part: str
    target: str
    compiler: str
    size: int


@dataclass(frozen=True)
class BundleReport:
    path: str
    size: int
    entries: tuple[BundleEntry, ...]  # the sound ones
    problems: tuple[str, ...]


@dataclass(frozen=True)
class PushedEntry:
    op: str
    variant: str
    target: str
    object: str


@dataclass(frozen=True)
class Push:
    remote: str
    signer: str
    results: tuple[BuildResult, ...]
    entries: tuple[PushedEntry, ...]


@dataclass(frozen=True)
class GpuDevice:
    index: int
    name: str
    arch: str


@dataclass(frozen=True)
class Machine:
    gpus: tuple[GpuDevice, ...]
    driver: str | None
    driver_path: str
    absence: str  # with no GPU and nothing wrong: why there is none
    problem: str  # with a driver that does not work: its error, and what to do
    cpu: str


@dataclass(frozen=True)
class Toolkit:
    library: str
    version: str
    identity: str
    archs: tuple[str, ...]
    include_dirs: tuple[str, ...]
    linker: str
    problem: str  # why it cannot be used, or empty


@dataclass(frozen=True)
class OpStatus:
    name: str
    installed: bool  # verified code that fits is at hand
    compatible: bool  # it is, or a load could compile it
    reason: str
    targets: tuple[str, ...]


@dataclass(frozen=True)
class DeepSpeedOp(OpStatus):
    """As it is under OPREG_DEEPSPEED=1."""

    served_by: Literal["opreg", "prebuilt", "sources", "deepspeed", "nothing"]
    op: str  # the one of ours that serves it
    note: str  # why its prebuilt module is passed over


@dataclass(frozen=True)
class DeepSpeedReport:
    version: str
    accelerator: str
    python: str
    enabled: bool  # by OPREG_DEEPSPEED
    problem: str  # why it cannot be imported, or is left to build its own ops
    ops: tuple[DeepSpeedOp, ...]


@dataclass(frozen=True)
class Report:
    ops: tuple[OpStatus, ...]
    machine: Machine
    toolkits: tuple[Toolkit, ...]
    cache: str
    deepspeed: DeepSpeedReport | None  # None where it is not installed, or OPREG_DEEPSPEED=0


@dataclass(frozen=True)
class Step:
    topic: str
    text: str


@dataclass(frozen=True)
class Explanation:
    """What a load would decide for one part of an op on one device."""

    part: str
    device: str
    steps: tuple[Step, ...]
    loads: bool


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    topic: str
    text: str
    fix: str


@dataclass(frozen=True)
class Diagnosis:
    machine: Machine
    toolkits: tuple[Toolkit, ...]
    settings: dict[str, str]
    limits: dict[str, str]
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Gpu:
    arch: str
    driver: str | None  # None: any


@dataclass(frozen=True)
class ImageGroup:
    kind: Literal["cubin", "ptx", "lto"]
    arch: str
    ptx_isa: str | None
    count: int


@dataclass(frozen=True)
class Verdict:
    gpu: Gpu
    runs: bool
    partial: bool  # it runs, but some of its fatbins do not
    fitting_fatbins: int
    chosen: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class InspectedFile:
    path: str
    images: tuple[ImageGroup, ...]
    fatbins: int
    toolkits: tuple[str, ...]
    verdicts: tuple[Verdict, ...]  # one for each GPU
    error: str  # why it could not be read; then only the path is set


@dataclass(frozen=True)
class CacheEntry:
    path: str
    op: str
    variant: str
    target: str
    builder: str
    compiler: str
    size: int
    used: int  # as time.time() counts, and right to within an hour


@dataclass(frozen=True)
class CacheStats:
    folder: str
    entries: int
    entries_size: int
    size: int  # with notes, headers, the index and the rest
    limit: int | None


@dataclass(frozen=True)
class CacheFault:
    path: str
    reason: str
    removed: bool


@dataclass(frozen=True)
class CacheVerdict:
    sound: int
    faults: tuple[CacheFault, ...]


@dataclass(frozen=True)
class CacheRemoval:
    entries: int
    leftovers: int  # locks and drafts of killed jobs
    freed: int
    left: int
    problem: str  # the first thing that could not be removed
