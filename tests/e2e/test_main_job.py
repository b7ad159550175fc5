"""A job that was built for one GPU meets another: build, report and load must agree."""

import pytest
from harness.answers import assert_mentions, built, status_of
from harness.ops import AXPY


def test_fused_adam_moves_from_a100s_to_h100s(opreg, driver, steps):
    outcomes = built(opreg, "fused_adam", "--arch", "sm_80,sm_86")
    assert outcomes["sm_80"] == outcomes["sm_86"] == "compiled"
    driver.use("9.0:NVIDIA H100")

    status = status_of(opreg, "fused_adam")
    assert (status["installed"], status["compatible"]) == (False, True)
    assert_mentions(status["reason"], "NVIDIA H100", "sm_80", "sm_86", "major version")

    refusal = opreg("load", "fused_adam", status=3, OPREG_JIT="off").stderr
    assert_mentions(refusal, "NVIDIA H100", "sm_80", "sm_86", "OPREG_JIT=off")
    assert_mentions(refusal, "opreg build fused_adam --arch sm_90")
    assert driver.loaded() == []

    assert steps("load fused_adam", "adam") == ["cuda:0 sm_90 compiled", "ok"]
    assert driver.loaded() == ["sm_90"]
    assert [call["result"] for call in driver.calls("cuLaunchKernel")] == [0]
    assert status_of(opreg, "fused_adam")["installed"]
    assert opreg.json("load", "fused_adam", OPREG_JIT="off")["outcome"] == "cached"


@pytest.mark.parametrize(
    ("archs", "device"), [("", "8.6"), ('archs = ["sm_90a"]', "9.0"), ('archs = ["8.0"]', "8.9")]
)
def test_the_command_in_a_refusal_mends_it(opreg, write_op, driver, archs, device):
    write_op(cuda=archs)
    driver.use(device)
    refusal = opreg("load", "axpy", status=3, OPREG_JIT="off").stderr
    opreg(*refusal.split("fix     opreg ")[1].split(), OPREG_JIT="off")
    assert opreg.json("load", "axpy", OPREG_JIT="off")["outcome"] == "cached"


def test_auto_builds_once_for_each_distinct_gpu(opreg, write_op, driver):
    write_op()
    driver.use("8.6", "9.0", "8.6:Another name", "9.0")
    results = opreg.json("build", "axpy", "--arch", "auto")["results"]
    assert [result["target"] for result in results] == ["sm_86", "sm_90"]
    for device in range(4):
        opreg("load", "axpy", "--device", device, OPREG_JIT="off")
    assert driver.loaded() == ["sm_86", "sm_90", "sm_86", "sm_90"]


def test_auto_leaves_out_hidden_gpus(opreg, write_op, driver):
    write_op()
    driver.use("8.6", "9.0")
    assert built(opreg, "axpy", CUDA_VISIBLE_DEVICES=1) == {"sm_90": "compiled"}


def test_with_no_gpu_auto_builds_for_the_cpu_and_says_how_to_name_archs(opreg):
    done = opreg("build", "--arch", "auto")
    assert_mentions(done.stdout, "fused_adam", "x86-64", "--arch sm_80")
    assert opreg.json("load", "fused_adam")["device"] == "cpu"


def test_with_no_gpu_a_gpu_op_needs_named_archs(opreg, write_op):
    write_op()
    assert "--arch" in opreg("build", "axpy", status=3).stderr
    assert "--arch" in opreg("load", "axpy", status=3).stderr
    assert built(opreg, "axpy", "--arch", "sm_90") == {"sm_90": "compiled"}


def test_named_archs_need_no_working_driver(opreg, write_op, driver):
    write_op()
    driver.stub()
    assert built(opreg, "axpy", "--arch", "sm_80") == {"sm_80": "compiled"}
    assert driver.calls("cuInit") == []


def test_a_lesser_cubin_serves_only_where_nothing_can_be_compiled(opreg, write_op, driver):
    write_op()
    opreg("build", "axpy", "--arch", "8.0+PTX")
    driver.use("8.9")
    assert opreg.json("load", "axpy", OPREG_JIT="off")["target"] == "sm_80"
    assert opreg.json("load", "axpy")["target"] == "sm_89"
    driver.use("9.0")
    assert opreg.json("load", "axpy", OPREG_JIT="off")["target"] == "compute_80"


def test_installed_holds_for_every_visible_gpu(opreg, write_op, driver):
    write_op()
    driver.use("9.0", "8.6:The small one")
    opreg("build", "axpy", "--arch", "sm_90")
    status = status_of(opreg)
    assert not status["installed"]
    assert "The small one" in status["reason"]
    assert status_of(opreg, CUDA_VISIBLE_DEVICES=0)["installed"]


def spoil_entries(sandbox):
    for entry in sandbox.cache.rglob("*.entry"):
        entry.write_bytes(entry.read_bytes()[:-1] + b"?")


UPSETS = {
    "nothing": lambda sandbox, driver: None,
    "source": lambda sandbox, driver: (sandbox.ops / "axpy/axpy.cu").write_text(AXPY),
    "header": lambda sandbox, driver: (sandbox.ops / "axpy/a.h").write_text("// edited"),
    "entry": lambda sandbox, driver: spoil_entries(sandbox),
    "gpu": lambda sandbox, driver: driver.use("8.0"),
    "older driver": lambda sandbox, driver: driver.use("9.0", version="12.4"),
    "broken driver": lambda sandbox, driver: driver.fail(cuInit=803),
    "toolkit": lambda sandbox, driver: sandbox.env.update(OPREG_NVRTC=sandbox.home),
}


@pytest.mark.parametrize("upset", UPSETS)
def test_report_foretells_what_a_load_does(opreg, write_op, sandbox, driver, nvrtc_prefix, upset):
    sandbox.env["OPREG_NVRTC"] = nvrtc_prefix("13.0")
    write_op(files={"axpy.cu": '#include "a.h"\n' + AXPY, "a.h": ""})
    opreg("build", "axpy")
    UPSETS[upset](sandbox, driver)

    status = status_of(opreg)
    assert status["installed"] == (upset in ("nothing", "toolkit"))
    assert status["compatible"] == ("driver" not in upset)
    assert bool(status["reason"]) != status["installed"]
    opreg("load", "axpy", OPREG_JIT="off", status=0 if status["installed"] else 3)
    opreg("load", "axpy", status=0 if status["compatible"] else 3)


def test_report_gives_a_reason_for_each_no(opreg, write_op, driver):
    write_op()
    write_op("hopper_only", cuda='archs = ["sm_90a"]')
    driver.use("8.0")
    for name, settings, words in [
        ("hopper_only", {}, ["sm_90a", "sm_80"]),
        ("axpy", {"OPREG_JIT": "off"}, ["OPREG_JIT=off", "opreg build axpy"]),
        ("axpy", {"OPREG_NVRTC": "/absent"}, ["/absent", "pip install"]),
        ("axpy", {"CUDA_VISIBLE_DEVICES": ""}, ["only CUDA code", "CUDA_VISIBLE_DEVICES"]),
    ]:
        status = status_of(opreg, name, **settings)
        assert (status["installed"], status["compatible"]) == (False, False)
        assert_mentions(status["reason"], *words)


def test_report_compiles_and_loads_nothing(opreg, write_op, driver, wrapped_nvrtc):
    write_op()
    assert status_of(opreg)["compatible"]
    assert wrapped_nvrtc.workers() == []
    assert driver.calls("cuLibraryLoadData", "cuDevicePrimaryCtxRetain") == []
