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


def meson_info(topic):
    return json.loads((BUILD / f"meson-info/intro-{topic}.json").read_text())


def build_option(name):
    return next(option["value"] for option in meson_info("buildoptions") if option["name"] == name)


def user_compiler():
    """The system's compiler or, for a sanitized library, the one whose runtime it needs."""
    chosen = build_option("b_sanitize")
    sanitizers = ",".join(chosen) if isinstance(chosen, list) else chosen
    if sanitizers in ("", "none"):
        return shlex.split(os.environ.get("CXX", "g++"))
    compiler = meson_info("compilers")["host"]["cpp"]["exelist"][-1]
    return [compiler, f"-fsanitize={sanitizers}"]
