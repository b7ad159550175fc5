import io
import os
import re
import shutil
import struct
import subprocess
import zipfile
from collections import Counter

import pytest
from harness.paths import ROOT

SAMPLES = ROOT / "tests/image/samples"
SM_80 = (SAMPLES / "nvrtc12.4-sm_80.cubin").read_bytes()
SM_90 = (SAMPLES / "ptxas13.0-sm_90-from-compute_80.cubin").read_bytes()
LIBRARY = (SAMPLES / "nvcc13.0-sm_80.so").read_bytes()
MULTI = (SAMPLES / "nvcc13.0-multi.fatbin").read_bytes()


def fatbin(number, image, kind=2):
    entry = struct.pack("<HHIQ12xI32x", kind, 0x101, 64, len(image), number) + image
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def archs(file):
    return [image["arch"] for image in file["images"]]


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / "files" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return write


@pytest.fixture
def host_code(write):
    """Links the given sections as the CUDA compiler would."""

    def host_code(name, sections, *options):
        source = "".join(
            f'asm(R"(.section {section},"a"\n.incbin "{write(f"{name}{section}", content)}"\n)");\n'
            for section, content in sections.items()
        )
        path = write(name, b"")
        command = [os.environ.get("CXX", "c++"), "-xc++", "-", "-o", path, *options]
        subprocess.run(command, input=source + 'asm(".text"); int main() {}', text=True, check=True)
        return path

    return host_code


@pytest.fixture
def inspect(opreg):
    def inspect(*arguments, status=0):
        (file,) = opreg.json("inspect", *arguments, status=status)["files"]
        return file

    return inspect


def test_a_file_is_known_by_content_and_not_by_name(inspect, write):
    ptx = (SAMPLES / "nvrtc12.4-compute_80.ptx").read_bytes()
    lto = (SAMPLES / "nvcc13.0-lto_80.fatbin").read_bytes()
    for content, image in [
        (SM_80, {"kind": "cubin", "arch": "sm_80"}),
        (LIBRARY, {"kind": "cubin", "arch": "sm_80"}),
        (ptx, {"kind": "ptx", "arch": "compute_80", "ptx_isa": "8.4"}),
        (lto, {"kind": "lto", "arch": "lto_80"}),
    ]:
        assert inspect(write("notes.txt", content))["images"] == [image]


@pytest.mark.parametrize("options", [["-c"], ["-shared", "-fPIC"], ["-s"]])
def test_objects_libraries_and_executables_are_read(inspect, host_code, options):
    file = inspect(host_code("code", {".nv_fatbin": MULTI}, *options), "--arch", "10.3")
    assert archs(file) == ["sm_80", "sm_90a", "sm_100f", "sm_120", "compute_80"]
    assert (file["runs"], file["partial"], file["reason"]) == (True, False, "")
    assert file["verdicts"][0]["chosen"] == ["sm_100f"]


def test_a_static_library_is_one_file_and_is_read_only_when_named(inspect, host_code, tmp_path):
    objects = [
        host_code("a.o", {".nv_fatbin": fatbin(80, SM_80)}, "-c"),
        host_code("b.o", {".nv_fatbin": fatbin(90, SM_90)}, "-c"),
    ]
    library = tmp_path / "lib/both.a"
    library.parent.mkdir()
    subprocess.run(["ar", "rc", library, *objects], check=True)
    assert archs(inspect(library)) == ["sm_80", "sm_90"]
    assert archs(inspect(library.parent)) == []


def test_a_misfit_exits_3_with_the_reason(opreg, inspect, write):
    path = write("ext.so", LIBRARY)
    file = inspect(path, "--arch", "sm_90", status=3)
    assert (file["runs"], file["partial"]) == (False, False)
    assert file["reason"] == "on sm_90, found sm_80: a cubin runs only within its major version"
    assert "refused on sm_90" in opreg("inspect", path, "--arch", "HOPPER", status=3).stdout


def test_every_named_gpu_must_fit(inspect, write):
    file = inspect(write("ext.so", LIBRARY), "--arch", "8.6;9.0", status=3)
    assert [(v["arch"], v["runs"]) for v in file["verdicts"]] == [("sm_86", True), ("sm_90", False)]


def test_the_live_device_and_driver_are_the_default(inspect, write, driver):
    path = write("ext.so", LIBRARY)
    driver.use("8.6", version="13.0")
    assert inspect(path)["runs"] is True
    assert "12.4" in inspect(path, "--driver", "12.4", status=3)["reason"]
    driver.use("8.6", version="12.8")
    assert re.search(r"CUDA 13\.0.*CUDA 12\.8", inspect(path, status=3)["reason"])
    assert inspect(path, "--arch", "sm_80")["runs"] is True


def test_with_no_gpu_it_only_lists(opreg, write):
    result = opreg("inspect", write("ext.so", LIBRARY), "--json")
    assert result.json["files"][0]["runs"] is None
    assert "--arch" in result.stderr
    assert "--arch" in opreg("inspect", SAMPLES, "--driver", "12.4", status=2).stderr


def test_ptx_serves_where_the_driver_knows_it(inspect, write):
    path = write("k.fatbin", MULTI)
    assert inspect(path, "--arch", "11.0")["verdicts"][0]["chosen"] == ["compute_80"]
    assert "PTX 9.0" in inspect(path, "--arch", "11.0", "--driver", "12.9", status=3)["reason"]


def test_a_file_of_which_some_fatbins_fit_is_partial(inspect, host_code):
    fatbins = fatbin(80, SM_80) * 2 + bytes(8) + fatbin(90, SM_90)
    file = inspect(host_code("mixed", {".nv_fatbin": fatbins}), "--arch", "sm_90")
    assert (file["runs"], file["partial"], file["fatbins"]) == (True, True, 3)
    assert "1 of 3 fatbins fit" in file["reason"]


def test_fatbins_among_a_librarys_data_save_it_from_refusal(inspect, host_code):
    data = b"\x50\xed\x55\xba by chance" + bytes((1 << 20) - 16) + fatbin(90, SM_90)
    path = host_code("fft", {".nv_fatbin": fatbin(80, SM_80), ".kernels": data})
    file = inspect(path, "--arch", "sm_90")
    assert (file["partial"], archs(file)) == (True, ["sm_80"])
    assert "1 more among its data" in file["reason"]
    inspect(path, "--arch", "sm_120", status=3)


def test_a_library_with_no_kernels_is_not_refused(inspect, host_code):
    empty = fatbin(90, b".version 8.0\n.target sm_90\n", kind=1)
    file = inspect(host_code("wrapper", {".nv_fatbin": empty}), "--arch", "sm_80")
    assert file["partial"] is True
    assert "no kernels" in file["reason"]


def test_code_that_was_never_device_linked_is_refused(inspect, host_code):
    unlinked = {"__nv_relfatbin": fatbin(80, SM_80)}
    assert (
        "linked" in inspect(host_code("a.o", unlinked, "-c"), "--arch", "8.0", status=3)["reason"]
    )
    linked = host_code("b", {**unlinked, ".nv_fatbin": fatbin(80, SM_80)})
    assert archs(inspect(linked, "--arch", "8.0")) == ["sm_80"]


@pytest.mark.parametrize(
    ("last", "gpu", "reason"),
    [
        ("nvcc13.0-multi-zstd.fatbin", ["9.0", "12.4"], "from CUDA 13.0"),
        ("nvcc13.0-lz4.fatbin", ["8.0", "12.4"], "from CUDA 13.0"),
        ("nvrtc12.4-sm_80-bigparam.cubin", ["8.0", "12.0"], "20008 bytes"),
        ("nvrtc13.0-sm_80-rdc.cubin", ["8.0", "13.0"], "must be linked"),
    ],
)
def test_what_only_an_image_tells_is_found_deep_in_a_large_file(inspect, write, last, gpu, reason):
    content = (SAMPLES / last).read_bytes()
    padding = fatbin(100, (SAMPLES / "nvrtc12.9-sm_100a.cubin").read_bytes()) * 500
    path = write("large", padding + (content if last.endswith("fatbin") else fatbin(80, content)))
    assert reason in inspect(path, "--arch", gpu[0], "--driver", gpu[1], status=3)["reason"]


def test_thousands_of_images_take_a_few_lines(opreg, inspect, write):
    path = write("many", MULTI * 1000)
    lines = opreg("inspect", path, "--arch", "sm_90").stdout.splitlines()
    assert lines[0].endswith("5000 images in 1000 fatbins, from CUDA 13.0")
    assert len(lines) == 7
    assert set(Counter(archs(inspect(path))).values()) == {1000}


def test_a_folder_shows_the_one_extension_that_lacks_an_arch(opreg, write):
    folder = write("good/kernels.bin", MULTI).parent.parent
    write("bad/_C.so", LIBRARY)
    write("good/__init__.py", b"# .version 8.4\n")
    write("good/empty", b"")
    shutil.copy(shutil.which("true"), folder / "plain")
    os.mkfifo(folder / "pipe")
    files = opreg.json("inspect", folder, "--arch", "sm_90", status=3)["files"]
    assert {f["path"]: f["runs"] for f in files} == {
        f"{folder}/bad/_C.so": False,
        f"{folder}/good/kernels.bin": True,
    }
    lines = opreg("inspect", folder, "--arch", "sm_90", status=3).stdout.splitlines()
    assert lines[2].split() == ["refused", "bad/_C.so:", "sm_80"]
    assert lines[-1] == "2 files with GPU code; on sm_90: 1 run, 0 partial, 1 refused"


def test_links_are_followed_out_of_a_folder_but_never_twice_or_upward(opreg, write):
    folder = write("site/lib.so.1", LIBRARY).parent
    store = write("store/other.so", LIBRARY).parent
    write("beside.so", LIBRARY)
    links = {"lib.so": "lib.so.1", "loop": ".", "up": "..", "gone": "nowhere", "package": store}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    (store / "again").symlink_to(store)
    paths = [file["path"] for file in opreg.json("inspect", folder)["files"]]
    assert paths == [f"{folder}/lib.so.1", f"{folder}/package/other.so"]


def test_a_wheel_is_read_like_a_folder_and_leaves_nothing_behind(opreg, write, tmp_path):
    members = {"p/é.so": LIBRARY, "p/x.py": b"pass", "p/inner.zip": zipped({"k": MULTI})}
    wheel = write("p.whl", zipped(members))
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    files = opreg.json("inspect", wheel, "--arch", "sm_90", status=3, TMPDIR=str(scratch))["files"]
    assert [(f["path"], f["runs"]) for f in files] == [
        (f"{wheel}/p/é.so", False),
        (f"{wheel}/p/inner.zip/k", True),
    ]
    assert not list(scratch.iterdir())
    assert "$TMPDIR" in opreg("inspect", wheel, status=1, TMPDIR=str(scratch / "gone")).stderr


def test_a_program_with_no_gpu_code_is_not_refused(inspect):
    file = inspect(shutil.which("true"), "--arch", "sm_90")
    assert (file["runs"], file["reason"], file["images"]) == (True, "no GPU code", [])


@pytest.mark.parametrize(
    "content", [SM_80, LIBRARY, MULTI, zipped({"k": MULTI})], ids=["cubin", "so", "fatbin", "zip"]
)
def test_a_cut_file_is_named_and_spoils_no_other(opreg, write, content):
    cut = write("a", content[: len(content) * 3 // 4])
    write("b", MULTI)
    result = opreg("inspect", cut.parent, "--arch", "sm_80", "--json", status=1)
    assert f"{cut}: cut or damaged" in result.stderr
    assert [(f["runs"], f["unreadable"]) for f in result.json["files"]] == [
        (False, True),
        (True, False),
    ]


def test_bad_arguments_are_named(opreg, write):
    source = write("k.cu", b"__global__ void k() {}")
    assert "not a cubin, PTX" in opreg("inspect", source, status=1).stderr
    assert "not a cubin, PTX" in opreg("inspect", write("empty", b""), status=1).stderr
    assert "No such file" in opreg("inspect", source.with_name("gone"), status=2).stderr
    assert "banana" in opreg("inspect", source, "--arch", "banana", status=2).stderr
    assert "550.54" in opreg("inspect", source, "--driver", "550.54", status=2).stderr


def test_a_bomb_is_refused_by_its_declared_size(opreg, write):
    bomb = bytearray(zipped({"k": SM_80 + bytes(1 << 20)}))
    struct.pack_into("<I", bomb, 22, 3 << 30)
    struct.pack_into("<I", bomb, bomb.rindex(b"PK\1\2") + 24, 3 << 30)
    assert "more than 256 MiB" in opreg("inspect", write("bomb", bomb), status=1).stderr


def test_archives_nest_four_deep_and_no_deeper(opreg, inspect, write):
    content = SM_80
    for _ in range(4):
        content = zipped({"x": content})
    assert archs(inspect(write("four", content))) == ["sm_80"]
    five = write("five", zipped({"x": content}))
    assert "the limit is 4" in opreg("inspect", five, status=1).stderr


def test_a_name_cannot_steer_the_terminal(opreg, write):
    wheel = write("p.whl", zipped({"\x1b[2Jk": SM_80}))
    assert "?[2Jk" in opreg("inspect", wheel).stdout


@pytest.mark.skipif(not shutil.which("cuobjdump"), reason="cuobjdump is not on PATH")
def test_it_lists_what_cuobjdump_does(opreg):
    files = opreg.json("inspect", SAMPLES)["files"]
    binaries = [file for file in files if not file["path"].endswith(".ptx")]
    assert len(binaries) > 10
    for file in binaries:
        command = ["cuobjdump", "--list-elf", "--list-ptx", file["path"]]
        listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        # It leaves out LTO code and, for a cubin, the suffix f.
        theirs = re.findall(r"\.sm_(\d+a?)f?\.(cubin|ptx)$", listed, re.MULTILINE)
        ours = [(i["arch"].split("_")[1].rstrip("f"), i["kind"]) for i in file["images"]]
        assert sorted(theirs) == sorted(image for image in ours if image[1] != "lto"), file["path"]
