"""On a real cluster of two nodes, which share no cache, toolkit or op, nor does the driver.

The head has an A100 and NVRTC 12.4, the other an H100 and NVRTC 13.0.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from textwrap import dedent

import pytest
from harness.ops import write_files
from harness.paths import BUILD, NVRTC_RELEASES, ROOT, TEST_DRIVER

pytest.importorskip("ray")

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("ray")]

NODES = [("12.4", "8.0:NVIDIA A100"), ("13.0", "9.0:NVIDIA H100")]
RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Keeps every address on the loopback interface, on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": os.urandom(16).hex(),
}


@pytest.fixture(scope="module")
def nodes():
    """The address of the cluster, and each node's cache."""
    if not all(release in NVRTC_RELEASES for release, _ in NODES):
        pytest.skip("NVRTC 12.4 and 13.0 are not installed")
    # Short, as Ray keeps sockets in it.
    with tempfile.TemporaryDirectory(prefix="ray") as folder:
        caches = [Path(folder, f"cache{place}") for place in range(len(NODES))]
        variables = [
            json.dumps(
                {
                    "OPREG_CACHE_DIR": str(cache),
                    "OPREG_NVRTC": str(NVRTC_RELEASES[release]),
                    "TEST_DRIVER_DEVICES": gpu,
                }
            )
            for cache, (release, gpu) in zip(caches, NODES, strict=True)
        ]
        shared = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "PYTHONPATH": str(BUILD / "python"),
            "LD_LIBRARY_PATH": str(TEST_DRIVER.parent),
            "OPREG_DEEPSPEED": "0",
            # So that a task which reserves no GPU sees none, in any release of Ray.
            "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",
        }
        script = ROOT / "tests/e2e/harness/ray_cluster.py"
        with subprocess.Popen(
            [sys.executable, "-P", script, folder, *variables],
            env=shared | RAY_SETTINGS,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as cluster:
            address = cluster.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield address, caches


@pytest.fixture
def on_cluster(nodes, python):
    """Runs a script that is connected, and has `ray` and `opreg`."""

    def run(script, *arguments, **options):
        __tracebackhide__ = True
        connect = f"import ray, opreg; ray.init({nodes[0]!r}, log_to_driver=False)\n"
        return python(connect + dedent(script), *arguments, **RAY_SETTINGS, **options).stdout

    return run


SCALE = {
    "op.toml": """
        [op]
        name = "scale"

        [variants]
        tile = { default = 32, values = [32, 64] }

        [cuda]
        sources = ["scale.cu"]
        kernels = ["scale"]
        include_dirs = ["../common"]
    """,
    "scale.cu": """
        #include <gain.h>
        __global__ void scale(float* x) { *x *= GAIN * TILE; }
    """,
    "../common/gain.h": "#define GAIN 2\n",
}


def test_a_matrix_becomes_one_bundle(on_cluster, nodes, sandbox, opreg, driver, write_op):
    write_files(sandbox.ops / "scale", SCALE)
    write_op("hopper", cuda='archs = ["sm_90"]')
    built = json.loads(
        on_cluster("""
            import json
            built = opreg.ray.create_bundle(
                "ops.bundle", ["scale", "hopper", "fused_adam"], "7.0;9.0 sm_120",
                variants={"tile": "all"},
            )
            print(json.dumps({str(each.cell): each.node.id for each in built}))
        """)
    )
    # Only 12.4 builds for sm_70, and only 13.0 for sm_120.
    for tile in (32, 64):
        assert built[f"scale tile={tile} for sm_70"] != built[f"scale tile={tile} for sm_120"]
    assert all(any(cache.rglob("*.entry")) for cache in nodes[1])
    assert not sandbox.cache.exists()

    [bundle] = opreg.json("bundle", "list", "ops.bundle")["bundles"]
    held = {(each["op"], each["variant"], each["target"]) for each in bundle["entries"]}
    archs = ("sm_70", "sm_90", "sm_120")
    assert {each for each in held if each[0] != "fused_adam"} == {
        ("hopper", "", "sm_90"),
        *(("scale", f"tile={tile}", arch) for tile in (32, 64) for arch in archs),
    }
    driver.use("12.0")
    offline = {"OPREG_BUNDLES": sandbox.folder / "ops.bundle", "OPREG_JIT": "off"}
    for path in (sandbox.ops, None):
        for op in (["scale", "--set", "tile=64"], ["fused_adam"]):
            loaded = opreg.json("load", *op, OPREG_PATH=path, **offline)
            assert (loaded["target"], loaded["outcome"]) == ("sm_120", "fetched")


def test_what_cannot_be_built_is_named_and_nothing_is_written(on_cluster, sandbox, write_op):
    write_op()
    write_op("broken", {"axpy.cu": "__global__ void axpy() { undeclared(); }"})
    write_op("hopper", cuda='archs = ["sm_90"]')
    answers = json.loads(
        on_cluster("""
            import json
            def refusal(*arguments, **options):
                try:
                    opreg.ray.create_bundle("ops.bundle", *arguments, **options)
                except opreg.Error as error:
                    return error.status, str(error)
            print(json.dumps([
                refusal(["axpy", "broken"], "sm_80"),
                refusal("axpy", "sm_80 sm_35"),
                refusal("hopper", "sm_80"),
                refusal("axpy", "sm_80", variants={"tile": 32}),
                refusal("axpy", "auto"),
            ]))
        """)
    )
    assert [status for status, _ in answers] == [1, 3, 3, 2, 2]
    broken, no_toolkit, ruled_out, *_ = (message for _, message in answers)
    assert "broken for sm_80, on " in broken
    assert "undeclared" in broken
    assert "axpy for" not in broken
    assert "axpy for sm_35, on " in no_toolkit
    assert "hopper for sm_80, on " in ruled_out
    assert not (sandbox.folder / "ops.bundle").exists()


def test_the_report_has_a_row_for_each_node(on_cluster):
    table, late = on_cluster("""
        print(opreg.ray.report(), "\\n---", opreg.ray.report(timeout=0))
    """).split("---")
    heading, *rows = (re.split(r"  +", line.strip()) for line in table.splitlines()[:3])
    assert heading == ["node", "GPUs", "driver", "NVRTC", "installed", "compatible"]
    assert sorted(row[1:4] for row in rows) == [
        ["1 x NVIDIA A100, sm_80", "13.0", "12.4"],
        ["1 x NVIDIA H100, sm_90", "13.0", "13.0"],
    ]
    assert late.count("no answer in 0 s") == 2


def test_an_actor_that_imported_with_no_gpu_loads_once_it_has_one(on_cluster):
    output = on_cluster("""
        import os

        @ray.remote(num_cpus=0, resources={"node1": 1})
        class Worker:
            def device(self, visible=None):
                import opreg
                if visible is not None:
                    os.environ["CUDA_VISIBLE_DEVICES"] = visible
                op = opreg.load_op("fused_adam")
                return op.device + " " + op.target[:5]

        worker = Worker.remote()
        print(*ray.get([worker.device.remote(), worker.device.remote("0")]), sep="\\n")
    """)
    assert output.splitlines() == ["cpu x86-6", "cuda:0 sm_90"]
