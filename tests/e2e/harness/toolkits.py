"""Toolkits for a test, made from the installed wheels."""

import contextlib
import itertools
import os
import shlex
import shutil
from pathlib import Path

from .programs import output_of


def library_in(site_packages):
    (library,) = site_packages.glob("nvidia/*/lib/libnvrtc.so.??")
    return library


def builtins_in(site_packages):
    (builtins,) = site_packages.glob("nvidia/*/lib/libnvrtc-builtins.so.*")
    return builtins


def clone(source, destination):
    """A copy that is quick where it can be a hard link, so never write to it."""
    Path(destination).parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(Path(source).resolve(), destination)
    except OSError:
        shutil.copy(source, destination)


def install(site_packages, libraries, headers=None):
    """Lays the wheels' libraries and headers out in these folders, and returns libnvrtc's path."""
    for file in (library_in(site_packages), builtins_in(site_packages)):
        clone(file, libraries / file.name)
    if headers:
        headers.mkdir(parents=True)
        for entry in site_packages.glob("nvidia/*/include/*"):
            if not (headers / entry.name).exists():
                (headers / entry.name).symlink_to(entry)
    return libraries / library_in(site_packages).name


class WrappedNvrtc:
    """A real NVRTC as another build of itself, whose compiles can be counted and held."""

    def __init__(self, folder, site_packages, version):
        real = library_in(site_packages)
        self.folder = folder
        self.library = folder / "lib" / real.name
        self.library.parent.mkdir(parents=True)
        builtins = self.library.with_name(f"libnvrtc-builtins.so.{version}")
        builtins.symlink_to(builtins_in(site_packages))
        major, minor = version.split(".")
        macros = {"FOLDER": f'"{folder}"', "MAJOR": major, "MINOR": minor}
        output_of(
            *shlex.split(os.environ.get("CXX", "g++")),
            *(f"-DWRAPPER_{name}={value}" for name, value in macros.items()),
            Path(__file__).with_name("nvrtc_wrapper.cc"),
            *["-shared", "-fPIC", "-o", self.library, "-ldl"],
            f"-Wl,--build-id,--no-as-needed,-rpath,{real.parent}",
            real,
        )

    def workers(self, event="start"):
        """The process of each compile that has come to its "start", or its "end".

        "load" gives those that have opened the library, to compile or only to describe it.
        """
        log = self.folder / "log"
        lines = log.read_text().splitlines() if log.exists() else []
        return [int(line.split()[1]) for line in lines if line.startswith(event)]

    def most_at_once(self):
        """The most compiles that have been between their start and their end together."""
        events = (self.folder / "log").read_text().split()[::2]
        return max(itertools.accumulate({"start": 1, "end": -1}.get(each, 0) for each in events))

    @contextlib.contextmanager
    def held(self, event="start", busy=False):
        """Compiles wait at their "start", or their "end", until the block is left."""
        if busy:
            (self.folder / "busy").touch()
        gate = self.folder / f"hold-{event}"
        gate.touch()
        try:
            yield
        finally:
            gate.unlink()
