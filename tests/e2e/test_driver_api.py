"""opreg declares the driver's interface itself. Here the compiler holds it against cuda.h."""

import re
from pathlib import Path

import pytest
from harness.paths import NVRTC_RELEASES, ROOT, user_compiler
from harness.programs import output_of

CUDA = ROOT / "registry/cuda"
HEADERS = {
    release: header
    for release, prefix in NVRTC_RELEASES.items()
    for header in prefix.glob("nvidia/*/include/cuda.h")
} | {"system": Path("/usr/local/cuda/include/cuda.h")}

PREFIXES = {
    "DeviceAttribute": "CU_DEVICE_ATTRIBUTE_",
    "KernelAttribute": "CU_FUNC_ATTRIBUTE_",
    "LaunchAttributeId": "CU_LAUNCH_ATTRIBUTE_",
    "MapDataType": "CU_TENSOR_MAP_DATA_TYPE_",
    "MapInterleave": "CU_TENSOR_MAP_INTERLEAVE_",
    "MapSwizzle": "CU_TENSOR_MAP_SWIZZLE_",
    "MapPromotion": "CU_TENSOR_MAP_L2_PROMOTION_",
    "MapFill": "CU_TENSOR_MAP_FLOAT_OOB_FILL_",
}

PRELUDE = """
#include <cuda.h>
#include <opreg/gpu.h>
#include <opreg/tensor_map.h>
#include "registry/cuda/driver.h"
using namespace opreg::cuda;

// Whether the first type may stand for the second.
template <class A, class B> constexpr bool fits = std::is_same_v<A, B>;
template <class A, class B> constexpr bool fits<A*, B*> =
    std::is_void_v<A> || fits<std::remove_const_t<A>, std::remove_const_t<B>>;
template <> constexpr bool fits<void*, CUdeviceptr> = sizeof(void*) == sizeof(CUdeviceptr);
template <> constexpr bool fits<const void*, CUdeviceptr> = fits<void*, CUdeviceptr>;
template <> constexpr bool fits<const void*, void*> = true;
#define SAME(A, B) template <> constexpr bool fits<A, B> = sizeof(A) == sizeof(B);
SAME(Context, CUcontext) SAME(Library, CUlibrary) SAME(FunctionHandle, CUfunction)
SAME(KernelHandle, CUkernel) SAME(KernelHandle, CUfunction) SAME(ExtendedLaunch, CUlaunchConfig)
SAME(DeviceAttribute, CUdevice_attribute) SAME(KernelAttribute, CUfunction_attribute)
SAME(MapDataType, CUtensorMapDataType) SAME(MapInterleave, CUtensorMapInterleave)
SAME(MapSwizzle, CUtensorMapSwizzle) SAME(MapPromotion, CUtensorMapL2promotion)
SAME(MapFill, CUtensorMapFloatOOBfill)
template <class... A, class... B>
constexpr bool fits<Call<A...>, CUresult(B...)> = (fits<A, B> && ...);
static_assert(!fits<Call<int*, int>, decltype(cuDevicePrimaryCtxRetain)>);

#define AT(A, a, B, b) static_assert(offsetof(A, a) == offsetof(B, b));
AT(ExtendedLaunch, grid, CUlaunchConfig, gridDimX)
AT(ExtendedLaunch, block, CUlaunchConfig, blockDimX)
AT(ExtendedLaunch, shared_bytes, CUlaunchConfig, sharedMemBytes)
AT(ExtendedLaunch, stream, CUlaunchConfig, hStream)
AT(ExtendedLaunch, attributes, CUlaunchConfig, attrs)
AT(ExtendedLaunch, attribute_count, CUlaunchConfig, numAttrs)
AT(LaunchAttribute, id, CUlaunchAttribute, id)
AT(LaunchAttribute, value, CUlaunchAttribute, value.clusterDim.x)
static_assert(sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute));
static_assert(sizeof(opreg::TensorMap) == sizeof(CUtensorMap));
static_assert(alignof(opreg::TensorMap) >= alignof(CUtensorMap));
static_assert(sizeof(op::TensorMap) == sizeof(CUtensorMap));
"""


def checks_of_calls():
    text = (CUDA / "driver.h").read_text()
    calls = re.findall(r'(\w+)\{\s*so,\s*"(\w+)"\}', text)
    assert len(calls) == text.count('"cu')
    for member, name in calls:
        yield f"#ifdef {name}\n#error cuda.h means a later version of {name}\n#endif"
        yield f"static_assert(fits<decltype(Driver::{member}), decltype({name})>);"


def checks_of_constants(header):
    enums = re.findall(r"enum class (\w+) \{(.*?)\}", (CUDA / "api.h").read_text(), re.DOTALL)
    assert {enum for enum, _ in enums} == set(PREFIXES)
    for enum, body in enums:
        for name in re.findall(r"(\w+) =", body):
            theirs = PREFIXES[enum] + name.removeprefix("of_").upper()
            yield f"static_assert(int({enum}::{name}) == {theirs});"
    codes = re.findall(r'\{(\w+), "([A-Z_]+)",', (CUDA / "errors.cc").read_text())
    assert codes
    for code, name in codes:
        if name != "CALL_REQUIRES_NEWER_DRIVER" or name in header:  # not in CUDA 12.4's
            yield f"static_assert({code} == CUDA_ERROR_{name});"


@pytest.mark.parametrize("toolkit", HEADERS)
def test_our_declarations_agree_with_the_real_header(toolkit, tmp_path):
    if not HEADERS[toolkit].exists():
        pytest.skip(f"there is no {HEADERS[toolkit]}")
    source = tmp_path / "checks.cc"
    checks = [*checks_of_calls(), *checks_of_constants(HEADERS[toolkit].read_text())]
    source.write_text("\n".join([PRELUDE, *checks]))
    folders = [ROOT, *(ROOT / part / "include" for part in ("support", "registry", "ops"))]
    includes = [f"-I{folder}" for folder in (*folders, HEADERS[toolkit].parent)]
    output_of(*user_compiler(), "-std=c++20", "-fsyntax-only", *includes, source)
