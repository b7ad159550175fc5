"""Builds, caches and loads GPU and CPU ops. docs/python.md is the manual."""

from ._builds import (
    build,
    builds_for,
    cached_builds,
    create_bundle,
    dump,
    editor_files,
    examine_bundles,
    make_signing_key,
    merge_bundles,
    push,
)
from ._core import __version__ as __version__
from ._errors import Error, FailedError, InvalidError, UnfitError
from ._ops import Function, Kernel, Op, Symbol, load_op, load_source, tensor_map
from ._questions import (
    doctor,
    explain,
    find_op,
    gpu_facts,
    inspect,
    list_ops,
    list_variants,
    machine,
    parse_archs,
    report,
    toolkits,
)

__all__ = [
    "Error",
    "FailedError",
    "Function",
    "InvalidError",
    "Kernel",
    "Op",
    "Symbol",
    "UnfitError",
    "build",
    "builds_for",
    "cached_builds",
    "create_bundle",
    "doctor",
    "dump",
    "editor_files",
    "examine_bundles",
    "explain",
    "find_op",
    "gpu_facts",
    "inspect",
    "list_ops",
    "list_variants",
    "load_op",
    "load_source",
    "machine",
    "make_signing_key",
    "merge_bundles",
    "parse_archs",
    "push",
    "report",
    "tensor_map",
    "toolkits",
]

# Importing typing would take longer than all the rest.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import cache as cache
    from . import cpp_extension as cpp_extension
    from . import deepspeed as deepspeed
    from . import optim as optim
    from . import ray as ray
    from . import torch as torch
else:

    def __getattr__(name: str) -> object:
        """Imports a submodule at its first use, since some bring torch or Ray with them."""
        module = f"{__name__}.{name}"
        try:
            if name.isidentifier() and not name.startswith("__"):
                return __import__(module, fromlist=["__name__"])
        except ModuleNotFoundError as error:
            if error.name != module:
                raise
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


del TYPE_CHECKING
