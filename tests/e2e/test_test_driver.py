"""The test driver is the judge in many other tests, so its own rules are checked here."""

import struct
import sys
from textwrap import dedent

import pytest
from harness.paths import ROOT

SAMPLES = ROOT / "tests/driver/samples"

PRELUDE = """
import os, sys, threading
from ctypes import *
cu = CDLL("libcuda.so.1")
context, library, kernel, function = (c_void_p() for _ in range(4))
def enter(device=0):
    assert cu.cuInit(0) == 0 and cu.cuDevicePrimaryCtxRetain(byref(context), device) == 0
    assert cu.cuCtxPushCurrent_v2(context) == 0
def load(name=b"axpy"):
    image = open(sys.argv[1], "rb").read()
    assert cu.cuLibraryLoadData(byref(library), image, None, None, 0, None, None, 0) == 0
    assert cu.cuLibraryGetKernel(byref(kernel), library, name) == 0
def launch(block=256, shared=0):
    values = c_uint64(1), c_uint64(2), c_float(0.5), c_int(7)
    pointers = (c_void_p * 4)(*map(addressof, values))
    return cu.cuLaunchKernel(kernel, 3, 2, 1, block, 1, 1, shared, c_void_p(77), pointers, None)
"""


@pytest.fixture
def answers(sandbox, driver):
    """Runs Python against the driver, and gives the numbers that it printed."""

    def run(script, image="", **env):
        code = PRELUDE + dedent(script)
        printed = sandbox.run(sys.executable, "-c", code, SAMPLES / image, **env).stdout
        return [int(word) for word in printed.split()]

    return run


@pytest.mark.parametrize(
    ("image", "device", "version", "result"),
    [
        ("nvrtc12.4-sm_80.cubin", "8.6", "12.0", 0),
        ("nvrtc12.4-sm_80.cubin", "7.5", "13.0", 209),
        ("nvrtc12.4-sm_80.cubin", "8.7", "13.0", 209),
        ("nvrtc12.4-sm_80.cubin", "9.0", "13.0", 209),
        ("nvrtc13.0-sm_100a.cubin", "10.0", "13.0", 0),
        ("nvrtc13.0-sm_100a.cubin", "10.3", "13.0", 209),
        ("nvrtc13.0-sm_100a.cubin", "10.0", "12.9", 200),
        ("nvrtc12.9-compute_100f.ptx", "10.3", "12.9", 0),
        ("nvrtc12.9-compute_100f.ptx", "12.0", "12.9", 218),
        ("nvrtc12.9-compute_100f.ptx", "10.0", "12.8", 222),
        ("nvcc13.0-multi-zstd.fatbin", "9.0", "13.0", 0),
        ("nvcc13.0-multi-zstd.fatbin", "12.0", "13.0", 0),
        ("nvcc13.0-multi-zstd.fatbin", "7.5", "13.0", 209),
    ],
)
def test_an_image_is_judged_only_when_it_is_needed(answers, driver, image, device, version, result):
    driver.use(device, version=version)
    script = "enter(); load(); print(cu.cuKernelGetFunction(byref(function), kernel), launch())"
    assert answers(script, image) == [result, result]


@pytest.mark.parametrize("image", ["nvrtc13.0-sm_100a.cubin", "nvrtc12.9-compute_100f.ptx"])
def test_a_launch_is_logged_with_its_device_and_parameter_bytes(answers, driver, image):
    driver.use("8.0", "10.0")
    assert answers("enter(); load(); print(launch())", image, CUDA_VISIBLE_DEVICES="1,9,0") == [0]
    (launch,) = driver.calls("cuLaunchKernel")
    assert (launch["device"], launch["kernel"], launch["stream"]) == (1, "axpy", 77)
    assert (launch["grid"], launch["block"]) == ([3, 2, 1], [256, 1, 1])
    assert "".join(launch["parameters"]) == struct.pack("QQfi", 1, 2, 0.5, 7).hex()


def test_a_launch_past_a_limit_is_refused(answers, driver):
    driver.use("8.6")
    script = """
        enter(); load()
        print(launch(block=1025), launch(shared=50000))
        print(cu.cuKernelSetAttribute(8, 200000, kernel, 0))
        print(cu.cuKernelSetAttribute(8, 50000, kernel, 0), launch(shared=50000))
    """
    assert answers(script, "nvrtc12.4-sm_80.cubin") == [1, 1, 1, 0, 0]


def test_clusters_and_cooperative_grids_have_limits(answers, driver):
    driver.use("10.0")
    script = """
        import struct
        def extended(grid, attribute, *value):
            attributes = create_string_buffer(struct.pack("i4x3I52x", attribute, *value))
            config = struct.pack("7IPPI", grid, 1, 1, 1024, 1, 1, 0, 0, addressof(attributes), 1)
            zero = c_uint64()
            return cu.cuLaunchKernelEx(config, kernel, (c_void_p * 4)(*[addressof(zero)] * 4), None)
        enter(); load()
        print(extended(16, 4, 8, 1, 1), extended(12, 4, 8, 1, 1), extended(16, 4, 16, 1, 1))
        print(cu.cuKernelSetAttribute(14, 1, kernel, 0), extended(16, 4, 16, 1, 1))
        print(extended(216, 2, 1, 0, 0), extended(217, 2, 1, 0, 0))
    """
    assert answers(script, "nvrtc13.0-sm_100a.cubin") == [0, 912, 912, 0, 0, 0, 720]


def test_a_tensor_map_that_breaks_a_rule_is_refused(answers):
    script = """
        enter(); memory = c_void_p(); cu.cuMemAlloc_v2(byref(memory), c_size_t(256))
        def encode(stride=64, width=16, swizzle=0):
            wide, narrow = c_uint64 * 2, c_uint32 * 2
            layout = wide(16, 4), wide(stride), narrow(width, 2), narrow(1, 1)
            return cu.cuTensorMapEncodeTiled(memory, 7, 2, memory, *layout, 0, swizzle, 0, 0)
        print(encode(swizzle=2), encode(swizzle=1), encode(stride=72), encode(width=6))
    """
    assert answers(script) == [0, 1, 1, 1]


def test_each_thread_has_its_own_context_stack(answers):
    script = """
        ask = lambda: print(cu.cuCtxGetDevice(byref(c_int())))
        enter(); ask()
        thread = threading.Thread(target=ask); thread.start(); thread.join()
        cu.cuCtxPopCurrent_v2(None); ask()
    """
    assert answers(script) == [0, 201, 201]


@pytest.mark.parametrize(("before_fork", "result"), [("", 0), ("cu.cuInit(0)", 3)])
def test_a_child_forked_after_init_cannot_use_the_driver(answers, before_fork, result):
    script = f"{before_fork}\nos.wait() if os.fork() else print(cu.cuInit(0))"
    assert answers(script) == [result]


def test_visible_devices_are_read_once(answers):
    script = "print(cu.cuInit(0)); os.environ['CUDA_VISIBLE_DEVICES'] = '0'; print(cu.cuInit(0))"
    assert answers(script, CUDA_VISIBLE_DEVICES="") == [100, 100]


def test_a_stub_leaves_outputs_unwritten(answers, driver):
    driver.stub()
    script = "v = c_int(-1); print(cu.cuInit(0), cu.cuDriverGetVersion(byref(v)), v.value)"
    assert answers(script) == [34, 34, -1]


def test_a_copy_past_the_end_of_an_allocation_is_refused(answers):
    script = """
        enter(); memory = c_void_p(); cu.cuMemAlloc_v2(byref(memory), c_size_t(4))
        print(*(cu.cuMemcpyHtoD_v2(memory, b"12345", c_size_t(size)) for size in (4, 5)))
    """
    assert answers(script) == [0, 1]
