"""What holds for every folder of ops/."""

import pytest
from harness.paths import ROOT

pytestmark = pytest.mark.slow
OPS = sorted(path.parent.name for path in ROOT.glob("ops/*/op.toml"))


def assert_in_registers(opreg, op, archs):
    builds = opreg.json("info", op, "--arch", ",".join(archs))["builds"]
    kernels = {build["target"]: build["kernels"] for build in builds if build["target"] in archs}
    assert sorted(kernels) == sorted(archs)
    for arch, listed in kernels.items():
        assert listed
        for kernel in listed:
            # A stack means that an array, or the whole of a batch, went to local memory.
            in_memory = [kernel[f"{use}_bytes"] for use in ("spill_store", "spill_load", "stack")]
            assert in_memory == [0, 0, 0], f"{kernel['name']} for {arch}"


def archs_of_toolkit(opreg):
    archs = opreg.json("report")["toolkits"][0]["archs"]
    return archs[archs.index("sm_75") :]


def test_the_report_lists_them_all(opreg):
    assert "fused_adam" in OPS
    assert [op["name"] for op in opreg.json("report")["ops"] if op["compatible"]] == OPS


@pytest.mark.parametrize("op", OPS)
def test_it_builds_for_each_arch_without_spills_and_passes_its_own_tests(opreg, op):
    assert_in_registers(opreg, op, archs_of_toolkit(opreg))
    folder = ROOT / "ops" / op
    if (folder / "test.cc").exists() or any(folder.glob("tests/*.cc")):
        opreg("test", op)


def test_they_build_for_sm_90_without_spills_with_each_toolkit(opreg, nvrtc):
    for op in OPS:
        assert_in_registers(opreg, op, ["sm_90"])


@pytest.mark.matrix
def test_they_build_for_each_arch_without_spills_with_each_toolkit(opreg, nvrtc):
    for op in OPS:
        assert_in_registers(opreg, op, archs_of_toolkit(opreg))
