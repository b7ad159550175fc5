"""Listing the images in real binaries, which are in the page cache."""

from pathlib import Path

from machine import ARCH, Machine
from measure import Row, Side, Word, output_of

CUBLAS = "nvidia/*/lib/libcublasLt.so.*"


def inspect(machine: Machine, path: Path) -> Side:
    command: list[Word] = [machine.opreg, "inspect", path, "--arch", ARCH, "--driver", "13.0"]
    # Status 3 is an answer: something there does not run on that arch.
    return Side("`opreg inspect`", command, machine.env, statuses=(0, 3))


def against_cuobjdump(machine: Machine, what: str, path: Path) -> Row:
    command: list[Word] = [machine.peer_file("nvidia/*/bin/cuobjdump"), "--list-elf", "--list-ptx"]
    peer = Side("`cuobjdump --list-elf --list-ptx`", [*command, path], machine.env, goal=1 / 5)
    title = f"Inspect {what}, {path.stat().st_size / 1e6:.0f} MB"
    return Row(title, [inspect(machine, path), peer], memory_goal_mb=100)


def cublas(machine: Machine) -> Row:
    return against_cuobjdump(machine, "libcublasLt", machine.peer_file(CUBLAS))


def torch(machine: Machine) -> Row:
    return against_cuobjdump(machine, "libtorch_cuda", machine.peer_file("torch/lib/*h_cuda.so"))


def gigabyte(machine: Machine) -> Row:
    path = machine.scratch / "large.fatbin"
    section = ["-O", "binary", "--only-section=.nv_fatbin"]
    output_of(["objcopy", *section, machine.peer_file(CUBLAS), path], machine.env)
    fatbins = path.read_bytes()
    with path.open("ab") as file:
        while file.tell() < 1e9:
            file.write(fatbins)
    return Row(
        f"Inspect one file of {path.stat().st_size / 1e6:.0f} MB",
        [inspect(machine, path)],
        memory_goal_mb=100,
        note="The file is libcublasLt's fatbins, repeated.",
    )


def folder(machine: Machine) -> Row:
    sizes = [path.stat().st_size for path in machine.site_packages.rglob("*") if path.is_file()]
    title = f"Inspect a site-packages folder: {len(sizes)} files, {sum(sizes) / 1e9:.1f} GB"
    return Row(title, [inspect(machine, machine.site_packages)], rounds=3, memory_goal_mb=100)
