"""Runs the recipes of docs/deployment.md, as they stand on the page."""

import re
import shutil

import pytest
from harness.paths import COMMAND, ROOT

PAGE = (ROOT / "docs/deployment.md").read_text()
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
NO_COMPILERS = {"OPREG_NVRTC": "/nowhere", "OPREG_HOST_BUILDER": "cxx", "CXX": "/nowhere"}


def recipes(heading):
    """The `sh` blocks under this heading."""
    (section,) = [part for part in PAGE.split("\n## ") if part.startswith(heading + "\n")]
    return re.findall(r"^```sh\n(.*?)^```", section, re.DOTALL | re.MULTILINE)


@pytest.fixture
def shell(sandbox):
    """Runs a recipe as a user would: with `opreg` on PATH, and no opreg variable set."""
    for name in ("axpy", "leaky_relu"):
        shutil.copytree(ROOT / "examples/ops" / name, sandbox.ops / name)
    del sandbox.env["OPREG_PATH"], sandbox.env["OPREG_CACHE_DIR"]
    sandbox.env["PATH"] = f"{COMMAND.parent}:{sandbox.env['PATH']}"
    return lambda recipe, **options: sandbox.run("sh", "-ec", recipe, **options)


def test_every_recipe_has_a_test():
    with_recipes = [part for part in PAGE.split("\n## ") if "```sh" in part]
    for heading in (part.splitlines()[0] for part in with_recipes):
        assert "test_" + heading.lower().replace(" ", "_") in globals()


def test_an_image_build_with_no_gpu(shell, sandbox, driver):
    build, run = recipes("An image build with no GPU")
    shell(build, **NO_GPU)
    shutil.rmtree(sandbox.home)
    for device, target in {"8.6": "sm_80", "9.0": "sm_90", "12.0": "compute_90"}.items():
        driver.use(device)
        driver.forget()
        assert shell(run).stdout.count("fetched") == 2
        assert driver.loaded() == [target] * 2


def test_a_shared_home(shell, sandbox, driver):
    ranks, login_node = recipes("A shared home")
    output = shell(ranks).stdout
    assert (output.count("compiled"), output.count("cached")) == (1, 7)
    assert (sandbox.home / ".cache/opreg").is_dir()
    shell(login_node, **NO_GPU)
    assert "cached" in shell("opreg load leaky_relu", OPREG_PATH=sandbox.ops).stdout


def test_a_node_with_no_toolkit(shell, sandbox, driver):
    build, node = recipes("A node with no toolkit")
    shell(build, **NO_GPU)
    shutil.rmtree(sandbox.ops)
    result = shell(node, HOME="/dev/null", **NO_COMPILERS)
    assert "fetched" in result.stdout
    assert result.stderr == ""
    assert driver.loaded() == ["sm_90"]


def test_ci_that_fills_a_remote(shell, sandbox, driver, mock_remote):
    keygen, ci, node = recipes("CI that fills a remote")
    shell(keygen)
    shell(ci, OPREG_REMOTE_KEY=(sandbox.folder / "ci.key").read_text(), **NO_GPU)
    shutil.rmtree(sandbox.home / ".cache")
    assert shell(node, **NO_COMPILERS).stdout.count("fetched") == 2
    assert driver.loaded() == ["sm_90"] * 2


def test_record_and_replay(shell, sandbox, driver):
    record, build, production = recipes("Record and replay")
    shell(record)
    assert "axpy" not in shell(build, **NO_GPU).stdout
    shutil.rmtree(sandbox.home)
    driver.use("10.0")
    driver.forget()
    assert shell(production).stdout.count("fetched") == 2
    assert driver.loaded() == ["sm_100"] * 2
