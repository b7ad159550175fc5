"""pack.py BUILD PACK: copies what was built, with its libraries, so that it runs from any path.

PACK/build mirrors the build folder, less the LLVM worker. PACK/lib has the libraries.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

SIZE_LIMIT_MB = 50
LEFT_OUT = ("opreg-llvm", "toolkits")
# The C library cannot be carried, and the system's C++ runtime must also serve the driver.
OF_THE_SYSTEM = re.compile(r"(/usr)?/lib.*/lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def linked_files(build: Path) -> list[Path]:
    targets = json.loads((build / "meson-info/intro-targets.json").read_text())
    return [
        Path(target["filename"][0])
        for target in targets
        if target["type"] in ("executable", "shared library", "shared module")
        and target["name"] not in LEFT_OUT
    ]


def libraries_of(file: Path) -> list[Path]:
    paths = re.findall(r"=> (/.*) \(0x", output_of("ldd", file))
    return [Path(path) for path in paths if not OF_THE_SYSTEM.match(path)]


def copy(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def main(build: Path, pack: Path) -> None:
    shutil.rmtree(pack, ignore_errors=True)
    mirror = pack / "build"
    home = "registry/opreg"
    shutil.copytree(build / home, mirror / home, ignore=shutil.ignore_patterns(*LEFT_OUT))
    for name in ("opreg", "meson-info/intro-buildoptions.json"):
        copy(build / name, mirror / name)

    binaries = {mirror / "opreg"}
    for file in linked_files(build):
        # A worker or the command is found by a link to it, whose copy is already there.
        if (build / "opreg").samefile(file):
            pass
        elif (mirror / home / file.name).is_file():
            binaries.add(mirror / home / file.name)
        else:
            binaries.add(copy(file, mirror / file.relative_to(build)))
        for library in libraries_of(file):
            if not library.name.startswith("libopreg"):
                binaries.add(copy(library, pack / "lib" / library.name))
    for link in build.glob("registry/libopreg.so*"):
        if link.is_symlink():
            shutil.copy(link, mirror / "registry", follow_symlinks=False)

    for binary in binaries:
        folders = (os.path.relpath(to, binary.parent) for to in (mirror / "registry", pack / "lib"))
        output_of("patchelf", "--set-rpath", ":".join(f"$ORIGIN/{to}" for to in folders), binary)
    (pack / "commit").write_text(output_of("git", "describe", "--always", "--dirty"))

    size_mb = sum(path.lstat().st_size for path in pack.rglob("*")) / 1e6
    if size_mb > SIZE_LIMIT_MB:
        sys.exit(f"{pack} has {size_mb:.0f} MB; the limit is {SIZE_LIMIT_MB}")
    print(f"Packed {size_mb:.0f} MB into {pack}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
