"""Cached loads of an op that reads hundreds of CUB's headers, by each way to name a library."""

import hashlib
import shutil
import time
from pathlib import Path

from machine import BENCH, Machine
from measure import Environment, Row, Side, UnavailableError, Word, last_number

# opreg reads a file at each load until it is this old, since its times could still hide an edit.
SETTLING_SECONDS = 3.1


def installed_copy(machine: Machine) -> Path:
    """A site-packages folder with the toolkit's CCCL as a package, so all rows read equal files."""
    site = machine.scratch / "site-packages"
    if site.exists():
        return site
    folders = [Path(folder) for folder in machine.toolkit["include_dirs"]]
    cccl = next((folder for folder in folders if (folder / "cub").is_dir()), None)
    if not cccl:
        raise UnavailableError("it needs a toolkit with CUB")
    for library in ("cub", "cuda", "thrust"):
        shutil.copytree(cccl / library, site / "cccl" / library)
    record = "".join(
        f"{path.relative_to(site)},sha256={hashlib.sha256(path.read_bytes()).hexdigest()},\n"
        for path in sorted(site.rglob("*"))
        if path.is_file()
    )
    (site / "cccl-1.dist-info").mkdir()
    (site / "cccl-1.dist-info/RECORD").write_text(record)
    return site


def cached_load(machine: Machine, way: str, include_dirs: list[str], settings: Environment) -> Row:
    ops = machine.scratch / way
    shutil.copytree(BENCH / "ops/axpy", ops / "axpy")
    folder = shutil.copytree(BENCH / "cub_ops/block_sum", ops / "block_sum")
    with (folder / "op.toml").open("a") as manifest:
        manifest.write(f"include_dirs = {include_dirs}\n")
    time.sleep(SETTLING_SECONDS)
    env = {**machine.test_driver_env, **settings, "OPREG_PATH": ops}

    def load(name: str, op: str, goal: float | None = None) -> Side:
        command: list[Word] = [machine.program("load-once"), op]
        return Side(name, command, env, last_number, repeats=20, goal=goal)

    return Row(
        f"Cached load, CUB {way}",
        [load("`load_op` of a block reduction", "block_sum"), load("a one-file op's", "axpy", 2)],
    )


def in_toolkit(machine: Machine) -> Row:
    return cached_load(machine, "in the toolkit", [], {})


def in_package(machine: Machine) -> Row:
    settings = {"PYTHONPATH": installed_copy(machine)}
    return cached_load(machine, "in a package", ["package:cccl/cccl"], settings)


def by_variable(machine: Machine) -> Row:
    settings = {"LIBRARIES": installed_copy(machine)}
    return cached_load(machine, "through a variable", ["$LIBRARIES/cccl"], settings)
