"""Finding NVRTC as people install it, and choosing among several."""

import shutil

import pytest
from harness.answers import assert_mentions, built
from harness.ops import AXPY, write_files
from harness.toolkits import WrappedNvrtc, builtins_in, clone, install, library_in

NEEDS_HEADERS = "#include <cuda_fp16.h>\n#include <cuda/std/cstddef>\n" + AXPY
SITE = "lib/python3.12/site-packages"


@pytest.fixture(params=["12.4", "13.0"])
def wheels(request, nvrtc_prefix):
    """A site-packages folder in each of the two wheel layouts."""
    return nvrtc_prefix(request.param)


def link_wheels(wheels, site_packages):
    site_packages.mkdir(parents=True)
    (site_packages / "nvidia").symlink_to(wheels / "nvidia")


def toolkit_used(opreg, **options):
    """Loads the op, and gives what the log says of its target and toolkit."""
    log = opreg("load", "axpy", OPREG_LOG=1, **options).stderr.splitlines()
    return [line for line in log if ": target " in line][-1]


@pytest.mark.parametrize(
    ("variable", "libraries", "headers"),
    [
        ("CUDA_HOME", "lib64", "include"),
        ("CUDA_PATH", "targets/x86_64-linux/lib", "targets/x86_64-linux/include"),
        ("CUDA_HOME", "lib/x86_64-linux-gnu", "include"),
        ("CONDA_PREFIX", "lib", "include"),
        ("CONDA_PREFIX", "lib", "targets/x86_64-linux/include"),
    ],
    ids=["installer", "targets", "debian", "older conda", "conda"],
)
def test_a_prefix_is_found_with_its_headers(
    opreg, write_op, sandbox, wheels, variable, libraries, headers
):
    prefix = sandbox.folder / "my cuda [1]"
    library = install(wheels, prefix / libraries, prefix / headers)
    sandbox.env[variable] = prefix
    first = opreg.json("report")["toolkits"][0]
    assert (first["path"], first["include_dirs"][0]) == (str(library), str(prefix / headers))
    write_op(files={"axpy.cu": NEEDS_HEADERS})
    assert built(opreg, "axpy", "--arch", "compute_80") == {"compute_80": "compiled"}


@pytest.mark.parametrize(
    ("variable", "value", "site_packages"),
    [
        ("VIRTUAL_ENV", "", SITE),
        ("CONDA_PREFIX", "", SITE),
        ("PATH", "/bin", SITE),
        ("PYTHONPATH", "/packages", "packages"),
        ("HOME", "", f".local/{SITE}"),
    ],
)
def test_wheels_are_found_with_their_headers(
    opreg, sandbox, wheels, variable, value, site_packages
):
    prefix = write_files(sandbox.folder / "env", {"bin/python3": ""})
    link_wheels(wheels, prefix / site_packages)
    toolkits = opreg.json("report", **{variable: f"{prefix}{value}"})["toolkits"]
    found = [each for each in toolkits if library_in(wheels).samefile(each["path"])]
    assert len(found) == 1
    assert found[0]["include_dirs"]
    assert found[0]["problem"] == ""


def test_wheels_whose_files_are_links_into_separate_stores(opreg, write_op, sandbox, wheels):
    site_packages = sandbox.folder / "site"
    shutil.copytree(wheels, site_packages, copy_function=lambda file, link: None)
    stored = install(
        wheels, sandbox.folder / "store" / library_in(wheels).parent.relative_to(wheels)
    )
    for file in stored.parent.iterdir():
        (site_packages / file.relative_to(sandbox.folder / "store")).symlink_to(file)
    for folder in wheels.glob("nvidia/*/include"):
        shutil.rmtree(site_packages / folder.relative_to(wheels))
        (site_packages / folder.relative_to(wheels)).symlink_to(folder)
    write_op(files={"axpy.cu": NEEDS_HEADERS})
    opreg("build", "axpy", "--arch", "compute_80", OPREG_NVRTC=site_packages)


def test_a_toolkit_is_found_through_its_nvcc_which_never_runs(opreg, sandbox, wheels):
    prefix = write_files(sandbox.folder / "cuda", {"bin/nvcc": "not a program"})
    library = install(wheels, prefix / "lib64")
    (sandbox.home / "nvcc").symlink_to(prefix / "bin/nvcc")
    assert opreg.json("report", PATH=sandbox.home)["toolkits"][0]["path"] == str(library)


def test_relative_folders_are_not_searched(opreg, sandbox, wheels):
    install(wheels, sandbox.folder / "lib")
    toolkits = opreg.json("report", CUDA_HOME=".", PYTHONPATH=":.:lib")["toolkits"]
    assert not [each for each in toolkits if str(sandbox.folder) in each["path"]]
    assert all(each["path"].startswith("/") for each in toolkits)


def test_fused_adam_builds_from_wheels_with_no_compiler_on_the_path(
    opreg, sandbox, wheels, driver, steps
):
    link_wheels(wheels, sandbox.folder / "env" / SITE)
    sandbox.env.update(VIRTUAL_ENV=sandbox.folder / "env", PATH="/absent", CXX="false")
    assert steps("load fused_adam", "adam") == ["cuda:0 sm_90 compiled", "ok"]
    (build,) = opreg.json("info", "fused_adam")["builds"]
    assert build["compiler"].startswith(f"NVRTC {wheels.name} ")


def test_a_failing_compiler_on_the_path_does_not_matter(opreg, write_op, sandbox, wheels):
    for name in ["nvcc", "gcc", "g++", "c++", "ptxas"]:
        script = (
            write_files(sandbox.home, {name: f"#!/bin/sh\n: >{sandbox.home}/ran; exit 1"}) / name
        )
        script.chmod(0o755)
    write_op()
    opreg("build", "axpy", "--arch", "sm_90", PATH=sandbox.home, CUDA_HOME=wheels)
    assert not (sandbox.home / "ran").exists()


@pytest.mark.parametrize(
    ("first", "device", "version", "target", "chosen"),
    [
        ("13.0", "9.0", "13.0", "sm_90", "13.0"),
        ("12.4", "9.0", "13.0", "sm_90", "12.4"),
        ("13.0", "9.0", "12.2", "sm_90", "12.4"),
        ("13.0", "7.0", "13.0", "sm_70", "12.4"),
        ("12.4", "12.0", "13.0", "sm_120", "13.0"),
    ],
)
def test_the_first_toolkit_that_gives_the_best_target_is_chosen(
    opreg, write_op, sandbox, driver, nvrtc_prefix, first, device, version, target, chosen
):
    write_op()
    driver.use(device, version=version)
    order = [nvrtc_prefix(release) for release in (first, "12.4", "13.0")]
    sandbox.env["PYTHONPATH"] = ":".join(map(str, order))
    assert f"{target} cubin, by NVRTC {chosen}" in toolkit_used(opreg)
    assert opreg.json("load", "axpy")["outcome"] == "cached"


def test_a_named_arch_prefers_a_toolkit_that_suits_this_driver(
    opreg, write_op, sandbox, driver, nvrtc_prefix
):
    write_op()
    driver.use("9.0", version="12.4")
    sandbox.env["PYTHONPATH"] = f"{nvrtc_prefix('13.0')}:{nvrtc_prefix('12.4')}"
    assert set(built(opreg, "axpy", "--arch", "sm_90,sm_120").values()) == {"compiled"}
    assert opreg.json("load", "axpy")["outcome"] == "cached"


def test_mixed_gpus_may_each_need_another_toolkit(opreg, write_op, driver, nvrtc_prefix):
    write_op()
    driver.use("7.0", "12.0")
    both = f"{nvrtc_prefix('12.4')}:{nvrtc_prefix('13.0')}"
    assert built(opreg, "axpy", PYTHONPATH=both) == {"sm_70": "compiled", "sm_120": "compiled"}


def test_an_old_toolkit_serves_blackwell_through_ptx(opreg, write_op, driver, nvrtc_prefix):
    write_op()
    driver.use("12.0", version="12.8")
    assert opreg.json("load", "axpy", OPREG_NVRTC=nvrtc_prefix("12.4"))["target"] == "compute_90"


@pytest.mark.parametrize(
    ("release", "device", "version", "archs", "words"),
    [
        ("13.0", "9.0", "12.4", "", ["NVRTC 13.0", "CUDA 12.4", "nvidia-cuda-nvrtc-cu12==12.*"]),
        ("13.0", "7.0", "13.0", "", ["NVRTC 13.0", "sm_70", "nvidia-cuda-nvrtc-cu12==12.*"]),
        ("12.4", "10.0", "13.0", "sm_100a", ["NVRTC 12.4", "sm_100a", "nvidia-cuda-nvrtc==13.*"]),
        ("12.4", "9.0", "12.2", "compute_80", ["CUDA 12.4", "CUDA 12.2", "nvrtc-cu12==12.2.*"]),
        (
            "13.0",
            "11.0",
            "12.9",
            "sm_110",
            ["NVRTC 13.0", "CUDA 12.9", "upgrade the NVIDIA driver"],
        ),
    ],
)
def test_where_none_suits_the_refusal_has_both_versions_and_the_remedy(
    opreg, write_op, sandbox, driver, nvrtc_prefix, release, device, version, archs, words
):
    write_op(cuda=archs and f'archs = ["{archs}"]')
    driver.use(device, version=version)
    sandbox.env["OPREG_NVRTC"] = nvrtc_prefix(release)
    for subcommand in ("load", "build"):
        assert_mentions(opreg(subcommand, "axpy", status=3).stderr, *words)
    assert driver.loaded() == []


@pytest.mark.parametrize(
    ("arch", "words"), [("sm_85", "if there is such a GPU"), ("sm_35", "sm_50 or later")]
)
def test_no_package_is_promised_for_an_arch_that_none_has(opreg, write_op, arch, words):
    write_op()
    assert words in opreg("build", "axpy", "--arch", arch, status=3).stderr


def test_opreg_nvrtc_allows_no_other_toolkit(opreg, write_op, sandbox, wheels):
    write_op()
    sandbox.env["CUDA_HOME"] = wheels
    refusal = opreg("build", "axpy", "--arch", "sm_80", OPREG_NVRTC=sandbox.home, status=3).stderr
    assert_mentions(refusal, f"OPREG_NVRTC={sandbox.home}", "pip install")
    (only,) = opreg.json("report", OPREG_NVRTC=library_in(wheels))["toolkits"]
    assert only["path"] == str(library_in(wheels))


def test_a_broken_toolkit_is_reported_and_passed_over(opreg, write_op, sandbox, driver, wheels):
    write_op()
    broken = write_files(sandbox.folder / "broken", {"lib/libnvrtc.so.13": "cut short"})
    sandbox.env.update(CUDA_HOME=broken, PYTHONPATH=wheels)
    assert "libnvrtc.so.13" in opreg.json("report")["toolkits"][0]["problem"]
    assert str(wheels) in toolkit_used(opreg)


def test_builtins_are_taken_from_beside_the_library_or_named(opreg, write_op, sandbox, wheels):
    write_op()
    library = sandbox.folder / "private/libnvrtc.so"
    builtins = library.with_name(builtins_in(wheels).name)
    clone(library_in(wheels), library)
    sandbox.env["OPREG_NVRTC"] = library
    assert str(builtins) in opreg("build", "axpy", "--arch", "sm_80", status=3).stderr
    clone(builtins_in(wheels), builtins)
    assert built(opreg, "axpy", "--arch", "sm_80") == {"sm_80": "compiled"}


@pytest.mark.parametrize(
    ("header", "remedy"),
    [
        ("cuda_fp16.h", "nvidia-cuda-runtime-cu12==12.4.*"),
        ("cuda/std/type_traits", "nvidia-cuda-cccl-cu12==12.4.*"),
        ("crt/mma.h", "nvidia-cuda-nvcc-cu12==12.4.*"),
        ("type_traits", "nvidia-cuda-cccl-cu12==12.4.*"),
        ("fstream", "#ifndef __CUDACC_RTC__"),
    ],
)
def test_a_missing_header_comes_with_the_places_searched_and_the_remedy(
    opreg, write_op, sandbox, nvrtc_prefix, header, remedy
):
    site_packages = sandbox.folder / "site"
    install(nvrtc_prefix("12.4"), site_packages / "nvidia/cuda_nvrtc/lib")
    write_op(files={"axpy.cu": f"#include <{header}>\n{AXPY}"})
    done = opreg("build", "axpy", "--arch", "sm_80", OPREG_NVRTC=site_packages, status=1)
    assert_mentions(done.stderr, header, site_packages / "nvidia/cuda_runtime/include", remedy)


def test_headers_of_another_major_release_are_not_used(opreg, sandbox, nvrtc_prefix):
    prefix = sandbox.folder / "mixed"
    install(nvrtc_prefix("12.4"), prefix / "lib")
    (prefix / "include").symlink_to(nvrtc_prefix("13.0") / "nvidia/cu13/include")
    (toolkit,) = opreg.json("report", OPREG_NVRTC=prefix)["toolkits"]
    assert toolkit["include_dirs"] == []


def test_the_same_toolkit_at_another_place_shares_its_builds(opreg, write_op, sandbox, wheels):
    write_op()
    first, second = (install(wheels, sandbox.folder / name / "lib") for name in "ab")
    assert built(opreg, "axpy", "--arch", "sm_80", OPREG_NVRTC=first) == {"sm_80": "compiled"}
    assert built(opreg, "axpy", "--arch", "sm_80", OPREG_NVRTC=second) == {"sm_80": "cached"}


def test_a_toolkit_installed_after_a_refusal_is_found(opreg, write_op, sandbox, driver, wheels):
    write_op()
    sandbox.env["OPREG_NVRTC"] = sandbox.home
    opreg("load", "axpy", status=3)
    link_wheels(wheels, sandbox.home / SITE)
    assert opreg.json("load", "axpy")["outcome"] == "compiled"


def test_minor_releases_that_opreg_does_not_know_work(
    opreg, write_op, sandbox, driver, nvrtc_prefix
):
    write_op()
    future = WrappedNvrtc(sandbox.folder / "future", nvrtc_prefix("13.0"), "13.99")
    assert "sm_90 cubin, by NVRTC 13.99" in toolkit_used(opreg, OPREG_NVRTC=future.library)
    driver.use("9.0", version="12.9")
    assert "sm_90 cubin, by NVRTC 12.4" in toolkit_used(opreg, OPREG_NVRTC=nvrtc_prefix("12.4"))


def test_a_build_that_this_driver_cannot_load_says_so(opreg, write_op, driver, nvrtc_prefix):
    write_op()
    driver.use("9.0", version="12.4")
    result = opreg("build", "axpy", "--arch", "sm_90", OPREG_NVRTC=nvrtc_prefix("13.0"))
    assert_mentions(result.stderr, "will not load on this machine", "nvidia-cuda-nvrtc-cu12")
