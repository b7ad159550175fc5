import shutil

import pytest
from harness.ops import write_files


def findings(opreg, topic, **options):
    listed = opreg.json("doctor", status=None, **options)["findings"]
    assert all(each["fix"] for each in listed if each["level"] != "ok")
    return [each for each in listed if each["topic"] == topic]


def test_with_no_gpu_it_compiles_a_kernel_each_time(opreg, no_driver, sandbox):
    page = opreg("doctor").stdout
    assert all(word in page for word in ("toolkit", "cpu", "limits", "open files", "MiB free"))
    [compiled] = findings(opreg, "compile")
    assert (compiled["level"], compiled["text"].split()[0]) == ("ok", "sm_80")
    assert not list(sandbox.cache.rglob("*.entry"))


def test_it_runs_a_kernel_on_each_kind_of_gpu_and_checks_the_answer(opreg, driver):
    driver.use("8.6", "9.0", "9.0")
    runs = findings(opreg, "run")
    assert [call["device"] for call in driver.calls("cuLaunchKernel")] == [0, 1]
    # The test driver runs nothing, and the doctor must not say that it did.
    assert [(run["level"], "gave 0 for 1 squared" in run["text"]) for run in runs] == [
        ("problem", True)
    ] * 2


def test_a_real_gpu_passes(opreg, real_gpu):
    assert findings(opreg, "run")[0]["level"] == "ok"


@pytest.mark.parametrize(
    ("failure", "text", "fix"),
    [({"*": 34}, "stub", "LD_LIBRARY_PATH"), ({"cuInit": 803}, "differ in version", "reboot")],
)
def test_a_driver_that_does_not_start_is_a_problem(opreg, driver, failure, text, fix):
    driver.fail(**failure)
    [finding] = findings(opreg, "driver")
    assert text in finding["text"]
    assert fix in finding["fix"]
    opreg("doctor", status=1)


@pytest.mark.parametrize("visible", ["", "-1", "7", "0,7,1"])
def test_hidden_devices_are_pointed_out(opreg, driver, visible):
    driver.use("9.0", "9.0")
    [finding] = findings(opreg, "devices", CUDA_VISIBLE_DEVICES=visible)
    assert finding["level"] == "warning"
    assert "CUDA_VISIBLE_DEVICES" in finding["text"]


def test_a_misspelt_variable_is_pointed_out_without_its_value(opreg, no_driver):
    settings = {"OPREG_REMOTE_TOKN": "hush", "OPREG_SOMEBODY_ELSES": "1", "OPREG_JIT": "on"}
    [finding] = findings(opreg, "settings", **settings)
    assert finding["level"] == "warning"
    assert 'did you mean "OPREG_REMOTE_TOKEN"' in finding["text"]
    assert "hush" not in opreg("doctor", **settings).stdout


def test_a_toolkit_too_new_for_the_driver_is_a_problem(opreg, driver, nvrtc_prefix):
    driver.use("9.0", version="12.4")
    [finding] = findings(opreg, "compile", OPREG_NVRTC=nvrtc_prefix("13.0"))
    assert finding["level"] == "problem"
    assert "12.4" in finding["text"]
    assert "nvidia-cuda-nvrtc-cu12" in finding["fix"]


def test_missing_builtins_and_headers_are_named(opreg, sandbox, nvrtc_prefix):
    real = nvrtc_prefix("12.4") / "nvidia/cuda_nvrtc/lib"
    sandbox.env["OPREG_NVRTC"] = alone = sandbox.folder / "alone/lib"
    alone.mkdir(parents=True)
    shutil.copy(real / "libnvrtc.so.12", alone)
    [finding] = findings(opreg, "toolkit")
    assert "libnvrtc-builtins.so.12.4 is missing" in finding["text"]

    shutil.copy(real / "libnvrtc-builtins.so.12.4", alone)
    assert [finding["fix"] for finding in findings(opreg, "headers")] == [
        "pip install 'nvidia-cuda-runtime-cu12==12.4.*'",
        "pip install 'nvidia-cuda-cccl-cu12==12.4.*'",
    ]


def test_a_cache_that_cannot_be_written_is_named(opreg):
    [finding] = findings(opreg, "cache", OPREG_CACHE_DIR="/dev/null/cache")
    assert "/dev/null/cache" in finding["text"]
    assert "OPREG_CACHE_DIR" in finding["fix"]


def test_a_noexec_cache_is_named_and_host_code_still_loads(opreg, sandbox, write_op):
    sandbox.cache.mkdir()
    script = 'mount -t tmpfs -o noexec none "$OPREG_CACHE_DIR" && exec "$@"'
    inside = ("unshare", "--mount", "--map-root-user", "sh", "-c", script, "sh")
    if sandbox.run(*inside, "true", status=None).status != 0:
        pytest.skip("this system allows no private mount")
    assert "mounted noexec" in sandbox.run(*inside, opreg.path, "doctor").stdout

    manifest = '[op]\nname = "idle"\n[host]\nsources = ["idle.cc"]\n[functions.idle]'
    write_op("idle", {"op.toml": manifest, "idle.cc": "void idle(op::Call&, const idle_args&) {}"})
    assert "compiled" in sandbox.run(*inside, opreg.path, "load", "idle").stdout


@pytest.mark.parametrize(("torch", "level"), [("12.4", "ok"), ("13.0", "warning")])
def test_parts_from_different_releases_are_listed(opreg, sandbox, nvrtc_prefix, torch, level):
    site = "lib/python3.12/site-packages"
    venv = write_files(
        sandbox.folder / "venv",
        {
            f"{site}/torch/version.py": f"__version__ = '2.6.0'\ncuda: Optional[str] = '{torch}'\n",
            f"{site}/nvidia_nccl_cu12-2.21.5.dist-info/RECORD": "",
            "bin/nvcc": "echo Cuda compilation tools, release 12.4, V12.4.131",
        },
    )
    env = {"VIRTUAL_ENV": venv, "PATH": venv / "bin", "OPREG_NVRTC": nvrtc_prefix("12.4")}
    [finding] = findings(opreg, "releases", **env)
    assert finding["level"] == level
    for name, release in {"torch": torch, "NCCL": "12", "NVRTC": "12.4", "nvcc": "12.4"}.items():
        assert f"{name} is for CUDA {release} " in finding["text"]


def test_it_prints_no_secret(opreg):
    secrets = {"AWS_SECRET_ACCESS_KEY": "hunter2", "OPREG_REMOTE": "https://me:hunter2@cache"}
    for flags in ((), ("--json",)):
        result = opreg("doctor", *flags, status=None, **secrets)
        assert "OPREG_CACHE_DIR" in result.stdout
        assert "hunter2" not in result.stdout + result.stderr
