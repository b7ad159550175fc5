"""Which code goes to which GPU, whether it was compiled here or came prebuilt."""

import pytest
from harness.answers import assert_mentions, built, status_of
from harness.ops import AXPY
from harness.paths import ROOT

SAMPLES = ROOT / "tests/image/samples"


@pytest.fixture(autouse=True)
def _known_toolkit(sandbox, nvrtc_prefix):
    sandbox.env["OPREG_NVRTC"] = nvrtc_prefix("13.0")


def test_torchs_arch_list_is_built_in_numeric_order(opreg, write_op):
    write_op()
    targets = built(opreg, "axpy", "--arch", "12.0+PTX;10.0 8.6,9.0")
    assert list(targets) == ["sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.mark.parametrize("junk", ["sm_1.", "12.0+", "sm_12", "90", "8.6a", "native"])
def test_junk_among_archs_is_named_before_anything_is_built(opreg, write_op, sandbox, junk):
    write_op()
    assert f'"{junk}"' in opreg("build", "axpy", "--arch", f"8.0;{junk}", status=2).stderr
    assert not list(sandbox.cache.rglob("*.entry"))


def test_a_suffix_reaches_the_compiler_and_the_key(opreg, write_op):
    write_op(files={"axpy.cu": "#ifndef __CUDA_ARCH_FAMILY_SPECIFIC__\n#error\n#endif\n" + AXPY})
    targets = built(opreg, "axpy", "--arch", "9.0a+PTX 10.0F")
    assert targets == {"sm_90a": "compiled", "sm_100f": "compiled", "compute_90a": "compiled"}
    assert built(opreg, "axpy", "--arch", "9.0 10.0", status=1) == dict.fromkeys(
        ["sm_90", "sm_100"], "failed"
    )


@pytest.mark.parametrize(
    ("archs", "device", "target"),
    [
        ('["9.0a", ">=8.0"]', "9.0", "sm_90a"),
        ('["9.0a", ">=8.0"]', "10.0", "sm_100"),
        ('["10.0f", ">=8.0"]', "10.3", "sm_100f"),
        ('["8.0", "8.6"]', "8.9", "sm_86"),
        ('["8.0+PTX"]', "8.7", "compute_80"),
        ('[">=7.5"]', "10.7", "sm_103"),
    ],
)
def test_the_best_target_within_the_ops_archs_is_loaded(
    opreg, write_op, driver, archs, device, target
):
    write_op(cuda=f"archs = {archs}")
    driver.use(device)
    assert opreg.json("load", "axpy")["target"] == target


def test_a_gpu_outside_the_ops_archs_is_refused_even_with_code_at_hand(opreg, write_op, driver):
    write_op()
    opreg("load", "axpy")
    write_op(cuda='archs = [">=sm_100"]')
    driver.forget()
    assert_mentions(opreg("load", "axpy", status=3).stderr, ">=sm_100", "sm_90", "op.toml")
    assert driver.loaded() == []


@pytest.mark.parametrize(
    ("arch", "reach"),
    [
        ("sm_100a", ["10.0"]),
        ("sm_100f", ["10.0", "10.3", "10.7"]),
        ("sm_100", ["10.0", "10.3", "10.7"]),
        ("compute_100f", ["10.0", "10.3", "10.7"]),
        ("compute_100", ["10.0", "10.3", "10.7", "11.0", "12.0"]),
    ],
)
def test_an_image_reaches_only_the_gpus_that_can_run_it(opreg, write_op, driver, arch, reach):
    write_op()
    opreg("build", "axpy", "--arch", arch)
    for device in ["9.0", "10.0", "10.3", "10.7", "11.0", "12.0"]:
        driver.use(device)
        opreg("load", "axpy", OPREG_JIT="off", status=0 if device in reach else 3)
    assert len(driver.loaded()) == len(reach)


def test_an_older_driver_takes_a_cubin_but_no_newer_ptx(
    opreg, write_op, sandbox, driver, nvrtc_prefix
):
    write_op()
    sandbox.env["OPREG_NVRTC"] = nvrtc_prefix("12.4")
    driver.use("9.0", version="12.2")
    opreg("build", "axpy", "--arch", "compute_90")
    refusal = opreg("load", "axpy", OPREG_JIT="off", status=3).stderr
    assert_mentions(refusal, "PTX 8.4", "CUDA 12.4", "CUDA 12.2")
    opreg("load", "axpy")
    assert driver.loaded() == ["sm_90"]


@pytest.fixture
def write_prebuilt(write_op, sandbox):
    """An op of sample images, under names that say nothing, on a machine with no toolkit."""
    sandbox.env["OPREG_NVRTC"] = "/absent"

    def write(*samples, kernels=("axpy",)):
        files = {f"{n}.bin": (SAMPLES / name).read_bytes() for n, name in enumerate(samples)}
        cuda = f"[cuda]\nimages = {list(files)}\nkernels = {list(kernels)}"
        return write_op(files=files | {"op.toml": f'[op]\nname = "axpy"\n{cuda}'})

    return write


LOOSE = ["nvrtc12.4-compute_80.ptx", "nvrtc12.4-sm_80.cubin", "nvrtc13.0-sm_90a.cubin"]


@pytest.mark.parametrize(
    ("samples", "device", "version", "target"),
    [
        (LOOSE, "8.6", "13.0", "sm_80"),
        (LOOSE, "9.0", "13.0", "sm_90a"),
        (LOOSE, "9.0", "12.4", "compute_80"),
        (LOOSE, "12.0", "13.0", "compute_80"),
        (["nvrtc13.0-sm_90a.cubin", "nvrtc12.4-sm_90a.cubin"], "9.0", "12.4", "sm_90a"),
        (["nvcc13.0-multi-zstd.fatbin"], "8.0", "13.0", "sm_80"),
    ],
)
def test_the_best_prebuilt_image_that_fits_is_loaded(
    opreg, write_prebuilt, driver, samples, device, version, target
):
    write_prebuilt(*samples)
    driver.use(device, version=version)
    assert status_of(opreg)["targets"] == [target]
    assert built(opreg, "axpy") == {target: "cached"}
    opreg("load", "axpy")
    assert driver.loaded() == [target]


@pytest.mark.parametrize(
    ("sample", "device", "version", "words"),
    [
        ("nvrtc12.4-sm_80.cubin", "9.0", "13.0", ["sm_80", "major version", "`images`"]),
        ("nvrtc12.4-sm_80.cubin", "8.7", "13.0", ["Tegra"]),
        ("nvrtc13.0-sm_90a.cubin", "9.0", "12.8", ["CUDA 13.0", "CUDA 12.8"]),
        ("nvrtc12.4-compute_80.ptx", "9.0", "12.2", ["CUDA 12.4", "CUDA 12.2"]),
        ("nvrtc13.0-sm_80-rdc.cubin", "8.0", "13.0", ["linked"]),
        ("nvcc13.0-lto_80.fatbin", "8.0", "13.0", ["linked"]),
    ],
)
def test_a_prebuilt_image_that_does_not_fit_never_reaches_the_driver(
    opreg, write_prebuilt, driver, sample, device, version, words
):
    write_prebuilt(sample)
    driver.use(device, version=version)
    assert_mentions(opreg("load", "axpy", status=3).stderr, *words)
    assert not status_of(opreg)["compatible"]
    assert driver.loaded() == []


def test_a_prebuilt_kernel_is_launched_by_the_sizes_of_its_parameters(
    write_prebuilt, driver, steps
):
    write_prebuilt("nvrtc13.0-sm_90a.cubin")
    (refusal,) = steps("launch axpy")
    assert_mentions(refusal, "error 2", "argument 4", "4 bytes")


def test_a_prebuilt_image_must_have_the_listed_kernels(opreg, write_prebuilt, driver):
    write_prebuilt("nvrtc13.0-sm_90a.cubin", kernels=["axpy", "absent"])
    assert "no kernel absent" in opreg("load", "axpy", status=3).stderr


@pytest.mark.parametrize("kept", [0, 10, 1000])
def test_a_cut_prebuilt_image_is_named(opreg, write_prebuilt, driver, kept):
    image = write_prebuilt("nvrtc13.0-sm_90a.cubin") / "0.bin"
    image.write_bytes(image.read_bytes()[:kept])
    assert str(image) in opreg("load", "axpy", status=1).stderr
    assert driver.loaded() == []
