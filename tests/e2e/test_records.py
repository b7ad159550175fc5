"""OPREG_RECORD, and building from what it wrote."""

import fcntl
import json
from pathlib import Path

import pytest
from harness.answers import assert_mentions

SAMPLE = Path(__file__).parent / "samples/format-1.record"
TILES = "[variants]\ntile = { default = 64, values = [32, 64, 128] }"
KERNEL = "__global__ void k(float* y) { *y *= GAIN; }"
LINE = '{"format":1,"op":"axpy"}'


@pytest.fixture
def record(sandbox):
    sandbox.env["OPREG_RECORD"] = sandbox.folder / "job.record"
    return sandbox.env["OPREG_RECORD"]


def replayed(opreg, *arguments):
    results = opreg.json("build", "--arch", "sm_80", "--from", *arguments)["results"]
    return [(each["op"], each["variant"]) for each in results]


def test_many_ranks_leave_one_line_for_each_variant(opreg, write_op, driver, record):
    write_op(cuda=TILES)
    write_op("unused")
    ranks = [opreg.start("load", "axpy", "--set", f"tile={tile}") for tile in [32, 128] * 12]
    assert [(rank.communicate()[1], rank.returncode) for rank in ranks] == [("", 0)] * 24
    assert len(record.read_text().splitlines()) == 2
    assert sorted(replayed(opreg, record)) == [("axpy", "tile=128"), ("axpy", "tile=32")]
    driver.use("8.0")
    opreg("load", "axpy", "--set", "tile=32", OPREG_JIT="off")
    opreg("load", "axpy", OPREG_JIT="off", status=3)
    assert len(record.read_text().splitlines()) == 2


def test_ops_from_strings_are_replayed(opreg, steps, driver, record, sandbox):
    latin_1 = "/* \udce9 */"
    loads = [
        f"source GAIN=2 {KERNEL}",
        f"source GAIN=3 {KERNEL}",
        f"source GAIN=2 {latin_1}{KERNEL}",
    ]
    assert steps(*loads) == ["sm_90 compiled"] * 3
    assert replayed(opreg, record) == [("made", "")] * 3
    opreg("bundle", "create", "job.bundle", "--from", record, "--arch", "sm_86")
    sandbox.env["OPREG_JIT"] = "off"
    driver.use("8.6")
    assert steps(*loads) == ["sm_86 cached"] * 3
    *known, unknown = steps(
        *loads, f"source GAIN=4 {KERNEL}", OPREG_BUNDLES="job.bundle", OPREG_CACHE_DIR="empty"
    )
    assert known == ["sm_86 fetched"] * 3
    assert_mentions(unknown, "error 3", "OPREG_RECORD")


def test_an_op_loaded_by_its_path_is_found_again(opreg, write_op, driver, record, sandbox):
    folder = write_op().rename(sandbox.folder / "aside")
    opreg("load", "./aside")
    assert json.loads(record.read_text())["folder"] == str(folder)
    assert replayed(opreg, record) == [("axpy", "")]


def test_a_record_that_cannot_be_written_does_not_stop_the_run(opreg, write_op, driver):
    write_op()
    (warning,) = opreg("load", "axpy", OPREG_RECORD="no/folder").stderr.splitlines()
    assert_mentions(warning, "OPREG_RECORD", "no/folder", "No such file")


def test_a_working_directory_that_is_gone_costs_only_the_record(opreg, sandbox):
    script = 'mkdir gone && cd gone && rmdir ../gone && exec "$@"'
    load = ("sh", "-c", script, "sh", opreg.path, "load", "fused_adam")
    warning = sandbox.run(*load, OPREG_RECORD="record").stderr
    assert_mentions(warning, "OPREG_RECORD", "working directory")
    assert_mentions(sandbox.run(*load, status=2, OPREG_PATH="ops").stderr, "relative path")


def test_a_held_lock_and_a_torn_line_spoil_no_other_line(opreg, write_op, driver, record):
    write_op()
    record.write_text('{"format":1,"o')
    with record.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        opreg("load", "axpy")
    assert record.read_text().splitlines()[1:] == [LINE]
    assert f"{record}:1: " in opreg("build", "--from", record, status=2).stderr


def test_a_record_survives_an_editor_and_joining(opreg, write_op, record):
    write_op()
    record.write_bytes(f"\ufeff{LINE}\r\n\r\n {LINE.replace(',', ', ')}".encode())
    assert replayed(opreg, record, "--from", record, "axpy") == [("axpy", "")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "there is no record"),
        ("\n", "names no op"),
        (LINE + "\n" + LINE.replace("1", "2"), ":2: its format is 2"),
        (LINE.replace("axpy", "gone"), ':1: unknown op "gone"'),
        ('{"format":1,"op":"axpy","variant":{"tile":"7"}}', 'tile cannot be "7"'),
        ('{"format":1,"op":7}', "no line of a record"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_record_is_explained(opreg, write_op, record, text, words):
    write_op(cuda=TILES)
    if text:
        record.write_text(text)
    assert words in opreg("build", "--from", record, "--arch", "sm_80", status=2).stderr


def test_the_stored_sample_builds(opreg, write_op):
    write_op(cuda=TILES)
    assert replayed(opreg, SAMPLE) == [("axpy", "tile=32"), ("made", "")]
