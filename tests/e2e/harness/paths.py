import json
import os
import shlex
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = (ROOT / os.environ.get("OPREG_TEST_BUILD", "build")).resolve()
COMMAND = BUILD / "opreg"
TEST_DRIVER = BUILD / "tests/driver/libcuda.so.1"

# The site-packages folder of each NVRTC release that tools/test has installed, by "12.4".
NVRTC_RELEASES = {
    stamp.parent.name: stamp.parent for stamp in sorted(ROOT.glob(".deps/nvrtc/*/.installed"))
}


def build_option(name):
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    return next(option["value"] for option in options if option["name"] == name)


def user_compiler():
    """The system's compiler or, for a sanitized library, the one whose runtime it needs."""
    chosen = build_option("b_sanitize")
    sanitizers = ",".join(chosen) if isinstance(chosen, list) else chosen
    if sanitizers in ("", "none"):
        return shlex.split(os.environ.get("CXX", "g++"))
    command = json.loads((BUILD / "compile_commands.json").read_text())[0]["command"]
    compiler = next(word for word in shlex.split(command) if not word.endswith("ccache"))
    return [compiler, f"-fsanitize={sanitizers}"]


def is_sanitized():
    return any(word.startswith("-fsanitize") for word in user_compiler())
