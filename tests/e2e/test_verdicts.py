"""`opreg inspect` and a driver must agree on which images run."""

import sys

import pytest
from harness.paths import ROOT

# Those with the kernel axpy. A driver may link LTO IR as it loads; opreg never counts on that.
IMAGES = sorted(
    path
    for path in ROOT.glob("tests/*/samples/*")
    if path.suffix in (".cubin", ".ptx", ".fatbin")
    and not any(word in path.name for word in ("bigparam", "lto", "rdc"))
)


def check_agreement(sandbox, opreg):
    ask_driver = ROOT / "tests/e2e/harness/ask_driver.py"
    results = sandbox.run(sys.executable, ask_driver, *IMAGES).json
    files = opreg.json("inspect", *IMAGES, status=None)["files"]
    for file in files:
        name = file["path"].rpartition("/")[2]
        print(f"{name:42} driver {results[file['path']]:3}  opreg {file['reason'] or 'runs'}")
    verdicts = {file["path"]: file["runs"] for file in files}
    assert verdicts == {path: result == 0 for path, result in results.items()}


@pytest.mark.parametrize("version", ["12.4", "13.0"])
@pytest.mark.parametrize("device", ["7.5", "8.0", "8.6", "8.7", "9.0", "10.0", "10.3", "12.0"])
def test_verdicts_are_the_test_drivers(sandbox, opreg, driver, device, version):
    driver.use(device, version=version)
    check_agreement(sandbox, opreg)


def test_verdicts_are_the_real_drivers(sandbox, opreg, real_gpu):
    visible = sandbox.env["CUDA_VISIBLE_DEVICES"] or "0"
    sandbox.env["CUDA_VISIBLE_DEVICES"] = visible.split(",")[0]
    check_agreement(sandbox, opreg)
