"""`opreg new` and `opreg test`, and the tutorial that uses them."""

import re

import pytest
from harness.ops import write_files
from harness.paths import BUILD, ROOT

HAS_EMU = (BUILD / "registry/opreg/opreg-emu.so").exists()


@pytest.fixture
def mine(opreg, sandbox):
    opreg("new", "mine")
    return sandbox.folder / "mine"


def write_tests(folder, text, name="test.cc"):
    write_files(folder, {name: "#include <opreg/test.h>\n" + text})


def outcomes(document):
    return {(each["device"], each["outcome"]) for each in document["results"]}


def test_a_new_op_passes_and_says_what_was_skipped(opreg, mine):
    document = opreg.json("test", "mine")
    emu = ("emu:checked", "passed" if HAS_EMU else "skipped")
    assert outcomes(document) == {emu, ("cpu", "passed"), ("cuda", "skipped")}
    assert all(each["reason"] for each in document["results"] if each["outcome"] == "skipped")
    assert HAS_EMU or "emu needs LLVM" in opreg("test", "mine").stdout


def test_new_refuses_a_bad_name_and_a_folder_in_use(opreg, mine):
    (mine / "kernel.cu").write_text("my work")
    assert "there already" in opreg("new", "mine", status=2).stderr
    assert (mine / "kernel.cu").read_text() == "my work"
    assert "letters, digits" in opreg("new", 'a"b', status=2).stderr
    assert opreg.json("new", "deep/er/my-op/")["op"] == "my-op"
    opreg("info", "deep/er/my-op")


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        (
            "float*, const float*, float, int",
            "argument 4 for scale has 8 bytes, and the kernel takes int",
        ),
        ("float*, const float*, float", "the count of arguments for scale is 4, and must be 3"),
    ],
)
def test_a_launch_that_does_not_suit_its_kernel_says_how(llvm, opreg, mine, parameters, words):
    (mine / "kernel.cu").write_text(f"__global__ void scale({parameters}) {{}}")
    assert words in opreg("test", "mine", "--device", "emu", status=1).stdout


def test_failures_give_their_line_and_the_other_tests_go_on(opreg, mine):
    write_tests(
        mine,
        """OPREG_TEST(number) {
          const auto y = test.filled<float>({2, 3}, [](long i) { return i; });
          test.call("forward", y, y, op::arg("factor", 0.5));
          test.expect_near(y, [](long i) { return i < 4 ? i / 2.0 : 9; }, 0.01);
        }
        OPREG_TEST(not_a_number) { test.expect_near(__builtin_nan(""), 1, 1); }
        OPREG_TEST(bad_call) { test.call("forward", test.zeros<op::half>(1), test.zeros<int>(1)); }
        OPREG_TEST(misspelt) { test.expect(test.refuses("froward")); }
        OPREG_TEST(raw) { test.launch("scale", {}); }""",
    )
    write_tests(mine, "OPREG_TEST(in_another_file) { test.expect(!test.on_gpu()); }", "tests/b.cc")
    results = opreg.json("test", "mine", "--device", "cpu", status=1)["results"]
    expected = [
        ("failed", "test.cc:5: element 4 is 2, and should be within 0.09 of 9"),
        ("failed", "test.cc:7: the value is nan"),
        ("failed", "y is float16"),
        ("failed", 'did you mean "forward"'),
        ("skipped", "it launches a kernel"),
        ("passed", ""),
    ]
    for result, (outcome, reason) in zip(results, expected, strict=True):
        assert result["outcome"] == outcome
        assert reason in result["reason"]
    opreg("test", "mine", "--device", "cpu", "--filter", "another")
    opreg("test", "mine", "--device", "cpu", "--filter", "raw", status=3)
    assert '"zzz" in its name' in opreg("test", "mine", "--filter", "zzz", status=2).stderr


@pytest.mark.parametrize(
    ("body", "reason"),
    [("__builtin_trap();", "crashed"), ("for (volatile bool on = true; on;);", "took over 1 s")],
)
def test_a_crash_or_a_hang_fails_and_keeps_the_earlier_results(opreg, mine, body, reason):
    write_tests(mine, f'OPREG_TEST(a) {{ test.expect(false, "clue"); }} OPREG_TEST(b) {{ {body} }}')
    first, last = opreg.json("test", "mine", "--device=cpu", "--timeout=1", status=1)["results"]
    assert "clue" in first["reason"]
    assert (last["test"], last["outcome"]) == ("b", "failed")
    assert reason in last["reason"]


def test_an_endless_kernel_meets_the_limit(opreg, mine, llvm):
    kernel = mine / "kernel.cu"
    kernel.write_text(kernel.read_text().replace("if (i < n)", "while (i < n)"))
    assert "took over 1 s" in opreg("test", "mine", "--timeout=1", status=1).stdout


def test_missing_and_broken_tests(opreg, mine):
    write_tests(mine, "OPREG_TEST(broken) { nonsense; }")
    assert "test.cc:2" in opreg("test", "mine", "--device", "cpu", status=1).stderr
    (mine / "test.cc").unlink()
    assert "mine has no tests" in opreg("test", "mine", status=2).stderr


def test_tests_build_with_the_systems_compiler_too(opreg, mine):
    opreg("test", "mine", "--device", "cpu", OPREG_HOST_BUILDER="cxx")


def test_an_edit_rebuilds_only_its_part_and_needs_no_compiler_on_the_path(opreg, mine, llvm):
    opreg("test", "mine", PATH="/nowhere")
    kernel = mine / "kernel.cu"
    kernel.write_text(kernel.read_text().replace("y[i] =", 'printf("hello"), y[i] ='))
    again = opreg("test", "mine", "--json", OPREG_LOG=1)
    assert ("emu:checked", "passed") in outcomes(again.json)
    assert again.stderr.count("compiling") == 1
    assert "hello" in again.stderr


def test_a_kernel_that_emu_refuses_is_skipped_and_one_that_is_wrong_fails(opreg, mine, llvm):
    kernel = mine / "kernel.cu"
    text = kernel.read_text()
    kernel.write_text(text.replace("if (i", 'asm("membar.gl;"); if (i'))
    assert re.search(r"skipped +emu.*inline PTX", opreg("test", "mine").stdout, re.S)
    opreg("test", "mine", "--device", "emu", status=3)
    kernel.write_text(text.replace("if (i", "nonsense; if (i"))
    assert "kernel.cu:3" in opreg("test", "mine", status=1).stdout


def test_arrays_travel_to_each_gpu_and_back(opreg, mine, driver):
    driver.use("8.6", "9.0")
    write_tests(
        mine,
        """OPREG_TEST(raw) {
          const auto x = test.filled<float>(5, [](long i) { return i; });
          test.launch("scale", {.block = 5}, x, x, 1.0, 5);
          test.expect_near(x, [](long i) { return i; }, 0);
        }""",
    )
    assert {("cuda:0", "passed"), ("cuda:1", "passed")} <= outcomes(opreg.json("test", "mine"))
    assert [call["arch"] for call in driver.calls("cuLaunchKernel")] == ["sm_86", "sm_90"]
    assert [call["bytes"] for call in driver.calls("cuMemcpyHtoD", "cuMemcpyDtoH")] == [20] * 4


EXAMPLES = [
    ["axpy"],
    ["leaky_relu"],
    ["matmul"],
    ["matmul", "--set=dtype=float32", "--set=tile=32"],
]


@pytest.mark.parametrize("example", EXAMPLES, ids=" ".join)
def test_the_examples_pass_on_emu(opreg, llvm, example):
    document = opreg.json("test", *example, OPREG_PATH=ROOT / "examples/ops")
    assert ("emu:checked", "passed") in outcomes(document)


@pytest.mark.parametrize("example", EXAMPLES, ids=" ".join)
def test_the_examples_pass_on_a_gpu(opreg, real_gpu, example):
    opreg("test", *example, "--device", "0", OPREG_PATH=ROOT / "examples/ops")


def test_the_tutorial_runs_as_written(sandbox, llvm):
    """Each block is a file to write, or commands with some of the lines that they print."""
    page = (ROOT / "docs/tutorial.md").read_text()
    sandbox.env["PATH"] = f"{BUILD}:{sandbox.env['PATH']}"
    for name, kind, text in re.findall(r"(?:`(\S+)`:\n\n)?```(\w+)\n(.*?)```", page, re.S):
        if kind != "console":
            write_files(sandbox.folder, {name: text})
            continue
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M):
            fails = re.search(r"^failed", shown, re.M)
            printed = sandbox.run("bash", "-c", command, status=1 if fails else 0).stdout
            pattern = ".*".join(map(re.escape, shown.replace("…\n", "…").split("…")))
            assert re.fullmatch(pattern, printed, re.S), printed
    assert len(list(sandbox.folder.glob("cubins/*.cubin"))) == 3
