import json
import os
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


def sanitizer_flags():
    """What a program needs in order to link against this build's library."""
    chosen = build_option("b_sanitize")
    names = ",".join(chosen) if isinstance(chosen, list) else chosen
    return [] if names in ("", "none") else [f"-fsanitize={names}"]
