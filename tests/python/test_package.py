"""Importing opreg, and using it in the processes that launchers make."""

import ast
import inspect
import re
from pathlib import Path

from harness.ops import write_files
from opreg import _core


def test_an_import_brings_nothing_with_it(python, driver):
    python("""
        import os, sys
        before = set(sys.modules), dict(os.environ)
        import opreg
        added = {name.partition(".")[0] for name in sys.modules.keys() - before[0]}
        assert added <= {"opreg", "__future__", "atexit"}, added
        opreg.list_ops()
        assert os.environ == before[1] and len(os.listdir("/proc/self/task")) == 1
        with open("/proc/self/maps") as maps:
            assert not [line for line in maps if "libcuda" in line or "libnvrtc" in line]
    """)
    assert driver.calls() == []


def test_the_package_shows_its_api_and_its_release(python, opreg):
    script = """
        import opreg
        assert [name for name in dir(opreg) if name[0] != "_"] == sorted(opreg.__all__)
        print("opreg", opreg.__version__)
    """
    assert python(script).stdout == opreg("--version").stdout


def test_a_process_that_is_given_a_gpu_later_loads_for_it(python, driver):
    driver.use("8.0", "9.0")
    script = """
        import os, opreg
        print(opreg.load_op("fused_adam").device, len(opreg.machine().gpus))
        os.environ["CUDA_VISIBLE_DEVICES"] = "1"
        op = opreg.load_op("fused_adam")
        print(op.device, op.target)
    """
    assert python(script, CUDA_VISIBLE_DEVICES="").stdout == "cpu 0\ncuda:0 sm_90\n"


def test_a_child_forked_after_listing_and_building_can_use_cuda(python, driver, write_op):
    write_op()
    python("""
        import os, numpy as np, opreg
        def step():
            p, g, m, v = (np.full(1 << 20, value, "f") for value in (1, 1, 0, 0))
            on_cpu.step([p], [g], [m], [v], 1, lr=0.5)
            assert np.allclose(p, 0.5)
        opreg.list_ops(), opreg.report(), opreg.build("axpy"), opreg.explain("axpy")
        on_cpu = opreg.load_op("fused_adam", "cpu")
        step()
        if os.fork() == 0:
            op = opreg.load_op("axpy")
            assert op.outcome == "cached"
            op.kernel("axpy").launch(None, None, 2, 3, grid=1, block=32)
            step()
            os._exit(0)
        assert os.wait()[1] == 0
    """)
    assert [call["result"] for call in driver.calls("cuLaunchKernel")] == [0]


COUNTER = {
    "op.toml": """
        [op]
        name = "counter"
        [variants]
        step = { values = [1, 2], default = 1 }
        wide = { default = false }
        [host]
        sources = ["count.cc"]
        [functions.count]
        arguments = [{ name = "total", kind = "tensor", dtypes = ["int64"], written = true }]
    """,
    "count.cc": """
        static op::int64 total = 0;
        void count(op::Call&, const count_args& args) {
          *args.total.data<op::int64>() = total += STEP;
        }
    """,
}


def test_a_handle_from_before_a_fork_does_not_change_the_childs_defaults(python, sandbox):
    write_files(sandbox.ops / "counter", COUNTER)
    python("""
        import os, opreg
        op = opreg.load_op("counter", step=2)
        if os.fork() == 0:
            assert op.with_variant(wide=True).variant == {"step": "2", "wide": "true"}
            assert opreg.load_op("counter").variant == {"step": "1", "wide": "false"}
            os._exit(0)
        assert os.wait()[1] == 0
    """)


def test_a_process_loads_more_ops_than_it_may_open_files(python, sandbox):
    for copy in range(300):
        write_files(sandbox.folder / f"copy-{copy}", COUNTER)
    python("""
        import resource, numpy as np, opreg
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
        total = np.zeros(1, np.int64)
        for copy in range(300):
            opreg.load_op(f"./copy-{copy}").count(total)
            assert total[0] == 1, "it got an earlier library"
    """)


def test_ops_pickle_by_name_and_load_for_the_gpu_where_they_arrive(python, driver, write_op):
    write_op(cuda="[variants]\ntile = { values = [32, 64], default = 32 }")
    python("""
        import copy, pathlib, pickle, opreg
        kept = [
            opreg.load_op("axpy", tile=64).kernel("axpy"),
            opreg.load_op(pathlib.Path("ops/axpy")),
            opreg.load_source("__global__ void k() {}", "k"),
            opreg.load_op("fused_adam", device="cpu").step,
        ]
        assert copy.deepcopy(kept) == kept
        pathlib.Path("kept").write_bytes(pickle.dumps(kept))
        assert b"ELF" not in pickle.dumps(kept)
    """)
    driver.use("8.6")
    script = """
        import os, pathlib, pickle
        kept = pathlib.Path("kept").read_bytes()
        os.chdir("home")
        kernel, by_path, by_text, step = pickle.loads(kept)
        print(kernel.op.variant, kernel.op.target, by_path.target, by_text.target, step.op.device)
    """
    assert python(script).stdout == "{'tile': '64'} sm_86 sm_86 sm_86 cpu\n"


def test_python_exits_while_a_daemon_thread_is_in_a_call(python):
    python("""
        import threading, time, numpy as np, opreg
        step = opreg.load_op("fused_adam", "cpu").step
        def train():
            tensors = [[np.ones(1 << 14, "f")] for _ in range(4)]
            while True:
                step(*tensors, 1)
        threading.Thread(target=train, daemon=True).start()
        time.sleep(0.05)
    """)


def parameters_of(definition):
    given = definition.args
    by_position = [each for each in given.posonlyargs if each.arg != "self"]
    by_name = [each.arg for each in given.args + given.kwonlyargs if each.arg != "self"]
    return len(by_position), by_name, given.vararg is not None


def check_stub(definitions, runtime):
    """mypy's stubtest takes nanobind's functions for plain objects."""
    declared = {each.name: each for each in definitions if hasattr(each, "name")}
    assert {name for name in declared if "__" not in name} == {
        name for name in vars(runtime) if "__" not in name
    }
    for name, definition in declared.items():
        found = vars(runtime).get(name)
        if isinstance(definition, ast.ClassDef):
            check_stub(definition.body, found)
        elif "property" in map(ast.unparse, definition.decorator_list):
            assert isinstance(found, property), name
        elif "__" not in name:
            if hasattr(found, "__nb_signature__"):
                text = re.sub(r"= ?\\=?\d+", "= ...", found.__nb_signature__[0][0])
            else:
                text = f"def {name}{inspect.signature(found)}"
            assert parameters_of(definition) == parameters_of(ast.parse(f"{text}: ...").body[0])


def test_the_stubs_agree_with_the_module():
    check_stub(ast.parse(Path(_core.__file__).with_name("_core.pyi").read_text()).body, _core)
