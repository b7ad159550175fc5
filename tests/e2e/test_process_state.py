"""The library inside a program that forks, starts threads and has GPUs of its own."""

import pytest
from harness.answers import assert_mentions, status_of
from harness.paths import TEST_DRIVER


@pytest.fixture(autouse=True)
def _axpy(write_op):
    write_op()


def launches(driver):
    return [(call["device"], call["result"]) for call in driver.calls("cuLaunchKernel")]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_each_of_mixed_gpus_gets_its_own_image(driver, steps, order):
    driver.use("12.0", "8.6")
    assert steps(*(f"launch axpy {device}" for device in order)) == ["ok", "ok"]
    used = {call["device"]: call["arch"] for call in driver.calls("cuLaunchKernel")}
    assert used == {0: "sm_120", 1: "sm_86"}


def test_gpus_that_become_visible_later_are_found(driver, steps):
    before = ["list", "report", "load fused_adam"]
    answers = steps(
        *before, "set CUDA_VISIBLE_DEVICES 0", "load fused_adam", CUDA_VISIBLE_DEVICES=""
    )
    assert answers[2].startswith("cpu ")
    assert answers[4] == "cuda:0 sm_90 compiled"
    assert len(driver.calls("cuInit")) == 1


def test_a_child_forked_after_listing_reporting_and_building_can_use_cuda(driver, steps):
    before = ["list", "report", "build axpy", "adam cpu"]
    assert steps(*before, "fork", "launch axpy", "adam cpu") == ["ok"] * 7
    assert launches(driver) == [(0, 0)]


def test_a_child_forked_after_a_load_gets_a_clear_error(driver, steps):
    *_, load, launch, cpu = steps("keep axpy", "fork", "load axpy", "launch-kept", "adam cpu")
    assert_mentions(load, "error 3", "forked", "spawn")
    assert_mentions(launch, "error 3", "forked", "spawn")
    assert cpu == "ok"


def test_a_kernel_launches_from_a_fresh_thread(driver, steps):
    assert steps("keep axpy", "threads launch-kept", "current") == ["ok", "ok", "none"]
    assert launches(driver) == [(0, 0)]
    assert len(driver.calls("cuCtxPushCurrent")) == len(driver.calls("cuCtxPopCurrent"))


def test_the_current_gpu_is_the_default_and_stays_current(driver, steps):
    driver.use("8.6", "9.0")
    answers = steps("use 1", "load axpy", "launch axpy 0", "current")
    assert answers == ["ok", "cuda:1 sm_90 compiled", "ok", "1"]
    assert launches(driver) == [(0, 0)]


def test_threads_share_one_compile_and_one_load_for_each_gpu(driver, steps, wrapped_nvrtc):
    driver.use("9.0", "9.0")
    work = " , ".join(f"launch axpy {thread % 2}" for thread in range(8))
    assert steps(f"threads {work}") == [" , ".join(["ok"] * 8)]
    assert len(wrapped_nvrtc.workers()) == 1
    assert len(driver.loaded()) == 2
    assert sorted(launches(driver)) == [(0, 0)] * 4 + [(1, 0)] * 4


def test_a_launch_error_reaches_the_thread_that_launched(driver, steps):
    driver.use("9.0", "9.0")
    driver.fail(cuLaunchKernel=719)
    threads, current = steps("threads launch axpy 0 , launch axpy 1", "current")
    for device, answer in enumerate(threads.split(" , ")):
        assert_mentions(answer, "error 1", "kernel axpy", f"cuda:{device}", "LAUNCH_FAILED")
    assert current == "none"


def test_a_launch_is_one_call_on_the_callers_stream(driver, steps):
    steps("use 0", "keep axpy", "launch-kept", "launch-kept")
    calls = [call for call in driver.calls() if not call["call"].startswith("cuCtxGet")]
    for launch in calls[-2:]:
        assert (launch["call"], launch["stream"]) == ("cuLaunchKernel", 64)
        assert (launch["grid"], launch["block"]) == ([3, 1, 1], [32, 1, 1])
        # The int 2 and the long 7, as the kernel's float and int.
        assert launch["parameters"][2:] == ["00000040", "07000000"]
    assert driver.calls("cuStreamSynchronize", "cuCtxSynchronize") == []


RANKS = {
    "named": lambda rank: ([f"adam {rank}"], {}),
    "current": lambda rank: ([f"use {rank}", "adam"], {}),
    "visible": lambda rank: (["adam"], {"CUDA_VISIBLE_DEVICES": rank}),
}


def test_eight_ranks_each_make_a_context_only_on_their_own_gpu(driver, steps):
    driver.use(*["9.0"] * 8)
    for way, start in RANKS.items():
        for rank in range(8):
            driver.forget()
            words, settings = start(rank)
            assert set(steps("report", *words, **settings)) == {"ok"}
            retained = {call["device"] for call in driver.calls("cuDevicePrimaryCtxRetain")}
            assert (way, retained, launches(driver)) == (way, {rank}, [(rank, 0)])


@pytest.mark.parametrize("call", ["cuLibraryLoadData", "cuKernelGetFunction"])
def test_what_the_driver_rejects_fails_at_load_and_can_be_tried_again(driver, steps, call):
    driver.fail(**{call: 2})
    failed, _, loaded = steps("load axpy", "set TEST_DRIVER_FAIL cuMemFree=1", "load axpy")
    assert_mentions(failed, "error 1", "sm_90", "out of memory")
    assert loaded == "cuda:0 sm_90 cached"


def test_the_versioned_driver_library_is_enough(opreg, sandbox, driver):
    (sandbox.home / "libcuda.so.1").symlink_to(TEST_DRIVER)
    assert opreg.json("load", "axpy", LD_LIBRARY_PATH=sandbox.home)["target"] == "sm_90"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"TEST_DRIVER_FAIL": "*=34"}, ["stub", TEST_DRIVER, "LD_LIBRARY_PATH"]),
        ({"TEST_DRIVER_FAIL": "cuInit=803"}, ["SYSTEM_DRIVER_MISMATCH", "reboot"]),
        ({"TEST_DRIVER_FAIL": "cuInit=12345"}, ["12345"]),
        ({"TEST_DRIVER_VERSION": "11.8"}, ["11.8", "525"]),
    ],
)
def test_a_broken_driver_is_a_refusal_and_never_means_the_cpu(opreg, driver, settings, words):
    assert_mentions(opreg("load", "fused_adam", status=3, **settings).stderr, *words)
    assert_mentions(opreg("build", "fused_adam", status=3, **settings).stderr, *words)
    assert_mentions(status_of(opreg, "fused_adam", **settings)["reason"], *words)
    opreg("load", "fused_adam", "--device", "cpu", **settings)


@pytest.mark.parametrize("visible", ["", "-1", "7"])
def test_with_every_gpu_hidden_the_cpu_is_the_default(opreg, driver, visible):
    assert opreg.json("load", "fused_adam", CUDA_VISIBLE_DEVICES=visible)["device"] == "cpu"
    refusal = opreg("load", "fused_adam", "--device", 0, CUDA_VISIBLE_DEVICES=visible, status=3)
    assert "CUDA_VISIBLE_DEVICES" in refusal.stderr


def test_a_host_op_ignores_cuda(opreg, write_op, driver):
    manifest = '[op]\nname = "host"\n[host]\nsources = ["f.cc"]\n[functions.f]'
    write_op("host", {"op.toml": manifest, "f.cc": "void f(op::Call&, const f_args&) {}"})
    driver.stub()
    assert opreg.json("load", "host", OPREG_NVRTC="/absent")["device"] == "cpu"
    assert driver.calls() == []
    assert status_of(opreg, "host")["installed"]
    opreg("build", "host")
