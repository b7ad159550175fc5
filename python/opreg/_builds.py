"""Building ahead of time: into the cache, a bundle or a remote. None of it starts CUDA."""

from __future__ import annotations

from . import _core
from ._errors import InvalidError
from ._values import arch_list, assignments, listed, op_name, settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from typing import TypedDict, Unpack

    from ._values import Archs, Path, Paths
    from .results import BuildInfo, BuildResult, BundleReport, Push

    class Options(TypedDict, total=False):
        variants: Mapping[str, object] | None
        all_variants: bool
        records: Paths
        jobs: int
        on_compile: Callable[[BuildResult], object] | None
        on_result: Callable[[BuildResult], object] | None


def request(
    ops: Paths,
    archs: Archs,
    variants: Mapping[str, object] | None = None,
    all_variants: bool = False,
    records: Iterable[Path] | Path = (),
    jobs: int = 0,
    on_compile: object = None,
    on_result: object = None,
    **unknown: object,
) -> dict[str, object]:
    if unknown:
        raise InvalidError(
            f"there is no option {', '.join(unknown)}; a build takes ops, archs, variants, "
            "all_variants, records, jobs, on_compile and on_result"
        )
    if not isinstance(jobs, int) or not 0 <= jobs < 2**31:
        raise InvalidError(f"jobs must be a count, or 0 for one on each core, and is {jobs!r}")
    return {
        "ops": [op_name(op) for op in listed(ops)],
        "archs": arch_list(archs),
        "variants": assignments(variants),
        "all_variants": bool(all_variants),
        "records": listed(records),
        "jobs": jobs,
        "on_compile": on_compile,
        "on_result": on_result,
    }


def build(
    ops: Paths = (), archs: Archs = "auto", **options: Unpack[Options]
) -> tuple[BuildResult, ...]:
    """Fills the cache with these ops, or all. One op's failure is in its result and stops no other.

    archs: GPU archs in any spelling, CPU levels, and "auto" for the visible GPUs and this CPU
    variants: for each parameter a value, several, or "all"; others keep their default
    all_variants: others take every value
    records: files that OPREG_RECORD wrote
    jobs: compilers at a time; 0 for one on each core
    on_compile, on_result: are told of progress, one call at a time, from any thread
    """
    return _core.build(request(ops, archs, **options))


def create_bundle(
    file: Path, ops: Paths = (), archs: Archs = "auto", **options: Unpack[Options]
) -> tuple[BuildResult, ...]:
    """As build, into one file. Where any result has an error, the file is left as it was."""
    return _core.create_bundle(file, request(ops, archs, **options))


def merge_bundles(file: Path, places: Paths) -> None:
    """Writes all that these files, and the bundles in these folders, hold into one."""
    _core.merge_bundles(file, listed(places))


def examine_bundles(places: Paths = ()) -> tuple[BundleReport, ...]:
    """Checks every byte of these files and folders, or of those in OPREG_BUNDLES."""
    return _core.examine_bundles(listed(places))


def push(ops: Paths = (), archs: Archs = "auto", **options: Unpack[Options]) -> Push:
    """As build, then signs with OPREG_REMOTE_KEY and uploads to OPREG_REMOTE."""
    return _core.push(request(ops, archs, **options))


def make_signing_key(file: Path) -> str:
    """Writes a new key to a private file, and gives its public half for OPREG_REMOTE_TRUST."""
    return _core.make_signing_key(file)


def cached_builds(name: Path, /) -> tuple[BuildInfo, ...]:
    """Those in the cache and in bundles, of any variant, that match the sources as they are now."""
    return _core.cached_builds(op_name(name))


def builds_for(name: Path, /, archs: Archs = "auto", **variant: object) -> tuple[BuildInfo, ...]:
    """The registers and memory that each kernel uses. It builds what is not yet built."""
    return _core.builds_for(op_name(name), settings(variant), arch_list(archs))


def dump(name: Path, /, archs: Archs = "auto", **variant: object) -> dict[str, bytes]:
    """By file name: each target's cubin, PTX and compiler log, and the host library."""
    return dict(_core.dump(op_name(name), settings(variant), arch_list(archs)))


def editor_files(
    name: Path, folder: Path, /, archs: Archs = "auto", **variant: object
) -> dict[str, bytes]:
    """By file name: compile_commands.json and what it names, as they must be to lie in `folder`."""
    return dict(_core.editor_files(op_name(name), settings(variant), arch_list(archs), folder))
