"""The real DeepSpeed, with sources put in that build in a second."""

import re

import pytest
from harness.deepspeed import SITE, nvcc_library, ops_in

pytestmark = pytest.mark.slow

MODULE = """
    #include <Python.h>
    #include <initializer_list>
    #define TEXT_OF(word) #word
    #define TEXT(word) TEXT_OF(word)
    #define JOINED(first, second) first##second
    #define ENTRY(name) JOINED(PyInit_, name)
    #ifdef __CUDACC__
    __global__ void kernel(int* value) { *value = 1; }
    #endif
    static PyObject* tell(PyObject* name, PyObject* arguments) {
      PySys_FormatStdout("%S %S\\n", name, arguments);
      Py_RETURN_NONE;
    }
    static PyMethodDef function = {"function", tell, METH_VARARGS};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, TEXT(TORCH_EXTENSION_NAME)};
    PyMODINIT_FUNC ENTRY(TORCH_EXTENSION_NAME)() {
      PyObject* module = PyModule_Create(&definition);
      for (const char* name : {"create_adam", "destroy_adam", "adam_rollback"}) {
        PyModule_AddObject(module, name, PyCFunction_New(&function, PyUnicode_FromString(name)));
      }
      return module;
    }
"""

SMALL_CPU_ADAM = {"ops/csrc/adam/cpu_adam.cpp": MODULE, "ops/csrc/adam/cpu_adam_impl.cpp": ""}
SMALL_FUSED_GLU = {"ops/csrc/module_inject/fused_glu.cu": MODULE}
LOAD_GLU = "from deepspeed.ops.op_builder import *; print(FusedGLUBuilder().load().__name__)"


def test_a_function_that_we_lack_falls_through_when_first_needed(env):
    env.alter_deepspeed(SMALL_CPU_ADAM)
    script = """
        import os, torch, opreg
        from deepspeed.ops.op_builder import CPUAdamBuilder
        adam = CPUAdamBuilder().load()
        adam.create_adam(1, 0.5)
        adam.create_adam(2, 0.25)
        adam.destroy_adam(1)
        os.environ["OPREG_JIT"] = "off"
        try:
            adam.adam_rollback
        except opreg.UnfitError:
            print("refused")
        del os.environ["OPREG_JIT"]
        adam.adam_rollback(2)
        adam.create_adam(3)
        adam.destroy_adam(2)
    """
    result = env.run(script)
    assert result.stdout.splitlines()[-5:] == [
        "refused",
        "create_adam (2, 0.25)",
        "adam_rollback (2,)",
        "create_adam (3,)",
        "destroy_adam (2,)",
    ]
    assert result.stderr.count("building cpu_adam from DeepSpeed's sources") == 1


def test_a_bundle_serves_nodes_that_have_no_compiler(env, sandbox, driver, nvcc, no_compilers):
    env.alter_deepspeed(SMALL_CPU_ADAM | SMALL_FUSED_GLU)
    bundle = sandbox.folder / "job.bundle"
    words = ["fused_glu", "cpu_adam", "--from-sources", "--arch", "7.5,8.0", "--arch=x86-64-v2"]
    made = env.module(
        "opreg.deepspeed", "bundle", bundle, *words, DS_ACCELERATOR=None, CUDA_VISIBLE_DEVICES=""
    )
    assert made.stdout.endswith(f"wrote {bundle}\n")

    driver.use("8.6")
    script = f"""
        {LOAD_GLU}
        CPUAdamBuilder().load().adam_rollback()
        print(FusedGLUBuilder().is_compatible(), QuantizerBuilder().is_compatible())
    """
    node = {"OPREG_CACHE_DIR": sandbox.folder / "other", "OPREG_CPU_LEVEL": "x86-64-v2"}
    result = env.run(script, DS_ACCELERATOR="cuda", OPREG_BUNDLES=bundle, **node, **no_compilers)
    assert result.stdout.splitlines()[-3:] == ["fused_glu", "adam_rollback ()", "True False"]


@pytest.fixture
def prebuilt_for_sm_80(env, sandbox, driver, nvcc, torch):
    package = env.alter_deepspeed(SMALL_FUSED_GLU)
    env.claim_prebuilt("fused_adam", "fused_glu", torch=torch)
    options = "-gencode=arch=compute_80,code=sm_80", "-DTORCH_EXTENSION_NAME=fused_glu_op"
    source = package / next(iter(SMALL_FUSED_GLU))
    library = nvcc_library(source, package / "ops/fused_glu_op.so", *options)
    (package / "ops/adam/fused_adam_op.so").symlink_to(library)
    sandbox.env["DS_ACCELERATOR"] = "cuda"


def test_a_prebuilt_op_is_loaded_where_it_fits(env, driver, prebuilt_for_sm_80):
    driver.use("8.6")
    assert env.run(LOAD_GLU, OPREG_JIT="off").stdout.endswith("deepspeed.ops.fused_glu_op\n")


def test_ops_prebuilt_for_an_a100_meet_an_h100(env, opreg, driver, prebuilt_for_sm_80):
    driver.use("9.0:NVIDIA H100")
    before = ops_in(opreg.json("report"))
    for name, served_by in ("fused_adam", "opreg"), ("fused_glu", "sources"):
        op = before[name]
        assert (op["installed"], op["compatible"], op["served_by"]) == (False, True, served_by)
        assert re.match(f"DeepSpeed's prebuilt {name} does not run on sm_90: .*sm_80", op["note"])
    assert not ops_in(opreg.json("report", OPREG_JIT="off"))["fused_glu"]["compatible"]

    script = f"""
        import os, sys, opreg
        from deepspeed.ops.op_builder import *
        os.environ["OPREG_JIT"] = "off"
        for builder in FusedAdamBuilder, FusedGLUBuilder:
            try:
                builder().load()
            except opreg.UnfitError as refusal:
                print(refusal)
        del os.environ["OPREG_JIT"]
        print(FusedAdamBuilder().load())
        {LOAD_GLU}
        assert not [name for name in sys.modules if name.endswith(("_adam_op", "_glu_op"))]
    """
    printed = env.run(script).stdout
    assert printed.count("OPREG_JIT=off") == 2
    assert "DeepSpeed's prebuilt fused_glu does not run on sm_90" in printed
    assert printed.endswith("(served by opreg's fused_adam)>\nfused_glu\n")
    assert driver.loaded() == ["sm_90"]
    after = ops_in(opreg.json("report"))
    assert after["fused_adam"]["installed"]
    assert after["fused_glu"]["targets"] == ["x86-64-sm_90"]


def test_an_unknown_seam_is_left_alone_with_one_message(env):
    builders = (SITE / "deepspeed/ops/op_builder/builder.py").read_text()
    env.alter_deepspeed({"ops/op_builder/builder.py": builders.replace("_loaded_ops", "_kept")})
    result = env.run("from deepspeed.ops.op_builder import *; print(OpBuilder.load.__module__)")
    assert result.stdout.endswith("deepspeed.ops.op_builder.builder\n")
    [message] = (line for line in result.stderr.splitlines() if "opreg" in line)
    assert message.endswith("build its own ops: its builders have no OpBuilder._loaded_ops")


def test_on_a_gpu_the_fused_optimizers_launch_on_torchs_stream(env, driver, runtime, no_compilers):
    script = """
        import torch
        from deepspeed.ops.op_builder import *
        torch.cuda.set_device(1)
        adam, lamb = FusedAdamBuilder().load(), FusedLambBuilder().load()
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            g, p, m, v = (torch.empty(100, device="cuda") for _ in range(4))
            rates = 0.1, 0.9, 0.999
            adam.multi_tensor_adam(65536, None, [[g], [p], [m], [v]], *rates, 1e-8, 1, 1, 1, 0.0)
            trust = lamb.lamb(p, torch.tensor([]), m, v, g, *rates, 10, 0.01, 1e-8, 1, 1, 1, 1, 0)
        print(trust.device, stream.cuda_stream)
    """
    driver.use("8.0", "9.0")
    device, stream = env.run(script, DS_ACCELERATOR="cuda", **no_compilers).stdout.split()[-2:]
    launches = [call for call in driver.calls() if "grid" in call]
    kernels = ["adam", "lamb_moments", "finish_sums", "lamb_update"]
    assert [(call["kernel"], call["stream"]) for call in launches] == [
        (k, int(stream)) for k in kernels
    ]
    assert (device, driver.loaded()) == ("cuda:1", ["sm_90", "sm_90"])
