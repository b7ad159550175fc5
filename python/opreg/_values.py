"""From the many ways that Python says a thing to the one that the extension takes."""

from __future__ import annotations

from ._errors import InvalidError
from ._frameworks import is_a, plain_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from os import PathLike
    from typing import Any

    Path = str | PathLike[str]
    Paths = Path | Iterable[Path]
    Archs = str | Iterable[str]


def setting(name: str, value: object) -> str | int:
    if isinstance(value, str):
        return value
    if isinstance(number := plain_number(value), int):
        return int(number)
    if is_a(type(value), "torch", "dtype") or is_a(type(value), "numpy", "dtype"):
        return str(value).removeprefix("torch.")
    if isinstance(value, type):  # such as numpy.float16
        return value.__name__
    raise InvalidError(f"{name} must be an integer, a bool, a str or a dtype, and is {value!r}")


def settings(variant: Mapping[str, object]) -> dict[str, str | int]:
    return {
        name: value if type(value) is int else setting(name, value)
        for name, value in variant.items()
    }


def assignments(variants: Mapping[str, Any] | None) -> list[str]:
    """As the command takes them: tile=32,64."""
    words = []
    for name, given in (variants or {}).items():
        values = given if isinstance(given, list | tuple | set | range) else [given]
        words.append(f"{name}=" + ",".join(str(setting(name, value)) for value in values))
    return words


def op_name(name: Path) -> str:
    if isinstance(name, str):
        return name
    if not hasattr(name, "__fspath__"):
        raise InvalidError(f"an op is named by a str or a path, not by {name!r}")
    # A Path drops the "./" that tells a folder from a name.
    path = name.__fspath__()
    return path if "/" in path else f"./{path}"


def device_name(device: Any) -> str | None:
    if device is None or isinstance(device, str):
        return device
    return str(device.id if is_a(type(device), "cupy.cuda", "Device") else device)


def listed(values: Paths) -> list[Any]:
    """One text stands for a list of one, and not for its letters."""
    if isinstance(values, str) or hasattr(values, "__fspath__"):
        return [values]
    return list(values)


def arch_list(archs: Archs) -> str:
    """A float will do for an arch, as YAML makes one of 9.0."""
    return " ".join(map(str, [archs] if isinstance(archs, float | int) else listed(archs)))
