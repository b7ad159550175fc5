"""The Ninja builder, through ops with an [extension] table: keys, words, jobs and crowds."""

import os
import random
import shutil
import signal
import subprocess

import pytest
from harness.answers import assert_mentions
from harness.caches import entries, outputs_of
from harness.extensions import (
    SpyCompiler,
    announced,
    announcing,
    needs_nvcc,
    write_extension,
)
from harness.ops import write_files
from harness.paths import is_sanitized
from harness.waiting import is_alive, open_locks, wait_until

TWO_SOURCES = {"a.cc": announcing("other()", "int other();"), "b.cc": "int other() { return 2; }"}


@pytest.fixture
def spy(sandbox):
    compiler = SpyCompiler(sandbox.folder / "spy")
    sandbox.env["CXX"] = compiler.path
    return compiler


@pytest.fixture
def value(opreg):
    return lambda op="probe", **options: announced(opreg("load", op, **options))


def test_an_edit_compiles_only_the_sources_that_read_it(sandbox, spy, value):
    files = TWO_SOURCES | {
        "b.cc": "#include <outer.h>\nint other() { return VALUE; }",
        "first/unrelated.h": "",
        "second/outer.h": '#include "inner.h"',
        "second/inner.h": "#define VALUE 2",
    }
    folder = write_extension(sandbox.ops, files, include_dirs=["first", "second"])
    assert (value(), spy.take_sources()) == ("2", ["a.cc", "b.cc"])

    times = (folder / "second/inner.h").stat()
    write_files(folder, {"second/inner.h": "#define VALUE 3"})
    os.utime(folder / "second/inner.h", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert (value(), spy.take_sources()) == ("3", ["b.cc"])

    write_files(folder, {"first/outer.h": "#define VALUE 4"})
    assert (value(), spy.take_sources()) == ("4", ["b.cc"])

    write_files(folder, {"first/unrelated.h": "#error"})
    moved = shutil.move(folder, sandbox.folder / "moved")
    assert (value(moved), spy.take_sources()) == ("4", [])


def test_an_edit_during_a_compile_is_not_lost(opreg, sandbox, spy, value):
    files = {"a.cc": announcing("VALUE", '#include "value.h"'), "value.h": "#define VALUE 1"}
    folder = write_extension(sandbox.ops, files)
    with spy.holding("a.cc", after_reading=True):
        load = opreg.start("load", "probe")
        wait_until(lambda: spy.sources("read"))
        write_files(folder, {"value.h": "#define VALUE 2"})
    outputs_of([load])
    assert value() == "2"


def test_a_changed_static_library_is_linked_anew(sandbox, spy, value):
    files = {"a.cc": TWO_SOURCES["a.cc"]}
    folder = write_extension(sandbox.ops, files, link_options=["-L.", "-lother"])
    for number in "56":
        write_files(folder, {"other.cc": f"int other() {{ return {number}; }}"})
        subprocess.run(["g++", "-c", "-fPIC", "other.cc"], cwd=folder, check=True)
        subprocess.run(["ar", "rcs", "libother.a", "other.o"], cwd=folder, check=True)
        assert value() == number
    assert spy.sources() == ["a.cc"]


def test_another_compiler_has_entries_of_its_own(sandbox, value):
    write_extension(sandbox.ops, {"a.cc": announcing("VALUE")})
    assert [value(CXX=f"g++ -DVALUE={number}") for number in "12"] == ["1", "2"]
    kept = entries(sandbox)
    assert value(CXX="g++ -DVALUE=1") == "1"
    assert entries(sandbox) == kept


@pytest.mark.parametrize("ending", ["cc", pytest.param("cu", marks=needs_nvcc)])
def test_odd_paths_and_macros_stay_text(opreg, sandbox, driver, value, ending):
    odd = "a b 'c' $HOME $(touch run) `touch run` #;&"
    letters = random.Random(7).choices([*" '$`,;&|*#(){}<>=%x", "$x", "$(touch run)"], k=60)
    text = odd + "".join(letters)
    source = f"my $x 'source'.{ending}"
    files = {source: announcing("TEXT", '#include "odd.h"'), f"{odd}/odd.h": ""}
    folder = write_extension(
        sandbox.folder / f'"{odd}"', files, include_dirs=[odd], defines={"TEXT": f'"{text}"'}
    )
    scratch = sandbox.folder / "my scratch"
    scratch.mkdir()
    sandbox.env["TMPDIR"] = scratch
    assert value(folder) == text
    assert opreg.json("load", folder)["outcome"] == "cached"

    write_files(folder, {f"{odd}/odd.h": "#error edited"})
    assert_mentions(opreg("load", folder, status=1).stderr, f"{folder}/{odd}/odd.h:1", "edited")
    assert not list(sandbox.folder.rglob("run"))
    assert not list(scratch.iterdir())


def test_jobs_follow_max_jobs_and_progress_is_told(opreg, sandbox, spy):
    names = ["b.cc", "c.cc", "d.cc", "e.cc"]
    write_extension(sandbox.ops, dict.fromkeys(names, "") | {"f.cc": announcing()})
    with spy.holding(*names, "f.cc"):
        load = opreg.start("load", "probe", MAX_JOBS=3, OPREG_LOG=1)
        wait_until(lambda: len(spy.sources()) >= 3)
    ((_, log),) = outputs_of([load])
    assert spy.most_at_once() == 3
    assert_mentions(log, "5 of 5 sources, 3 at a time", "[1/5]", "[5/5]", "f.cc")


def test_several_extensions_share_the_jobs(opreg, sandbox, spy):
    for name in "pq":
        write_extension(sandbox.ops, TWO_SOURCES, name, defines={"NAME": name})
    opreg("build", "p", "q", "-j", "2")
    assert len(spy.sources()) == 4
    assert spy.most_at_once() <= 2


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer's library must be loaded first")
def test_jobs_are_capped_by_free_memory(opreg, sandbox):
    shim = """
        #include <dlfcn.h>
        #include <string.h>
        void* fopen64(const char* path, const char* mode) {
          void* (*real)(const char*, const char*) = dlsym(RTLD_NEXT, "fopen64");
          return real(strcmp(path, "/proc/meminfo") ? path : MEMINFO, mode);
        }
        // conda-forge's libstdc++ calls this one.
        void* fopen(const char* path, const char* mode) { return fopen64(path, mode); }
    """
    write_files(sandbox.folder, {"shim.c": shim, "meminfo": f"MemAvailable: {4 << 20} kB"})
    named = f'-DMEMINFO="{sandbox.folder}/meminfo"'
    sandbox.run("gcc", "-D_GNU_SOURCE", named, "-shared", "-fPIC", "shim.c", "-o", "shim.so")
    write_extension(sandbox.ops, TWO_SOURCES)
    told = opreg("build", "probe", "-j", "8", OPREG_LOG=1, LD_PRELOAD=sandbox.folder / "shim.so")
    assert "2 sources, 1 at a time" in told.stderr


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_build_hangs_nobody_and_keeps_its_objects(opreg, sandbox, spy, how):
    write_extension(sandbox.ops, TWO_SOURCES)
    scratch = sandbox.folder / "scratch"
    scratch.mkdir()
    with spy.holding("b.cc"):
        first = opreg.start("load", "probe", MAX_JOBS=2, TMPDIR=scratch)
        wait_until(lambda: entries(sandbox) and "b.cc" in spy.sources())
        ((*_, held),) = [event for event in spy.events("start") if event[1] == "b.cc"]
        waiter = opreg.start("load", "probe", OPREG_LOCK_TIMEOUT=3600)
        first.send_signal(how)
        first.communicate()
        wait_until(lambda: not is_alive(held) and not list(scratch.iterdir()))
    assert "opened <2>" in outputs_of([waiter])[0][1]
    assert spy.sources() == ["a.cc", "b.cc", "b.cc"]


def test_a_crowd_compiles_once(opreg, sandbox, spy):
    write_extension(sandbox.ops, TWO_SOURCES)
    outputs = outputs_of([opreg.start("load", "probe") for _ in range(6)])
    assert all("opened <2>" in told for _, told in outputs)
    assert spy.sources() == ["a.cc", "b.cc"]


def test_waiting_ranks_get_the_compilers_error(opreg, sandbox, spy, value):
    folder = write_extension(sandbox.ops, {"a.cc": "\nint x = no_such_name;"})
    with spy.holding("a.cc"):
        crowd = [opreg.start("load", "probe") for _ in range(4)]
        wait_until(lambda: spy.sources() and all(open_locks(each) for each in crowd))
    for rank in crowd:
        assert_mentions(rank.communicate()[1], f"{folder}/a.cc:2", "no_such_name")
        assert rank.returncode == 1
    assert spy.sources() == ["a.cc"]

    write_files(folder, {"a.cc": announcing()})
    assert value() == "1"


def test_a_cache_that_cannot_be_written_only_costs_time(opreg, sandbox):
    write_extension(sandbox.ops, TWO_SOURCES)
    (sandbox.folder / "file").touch()
    result = opreg("load", "probe", OPREG_CACHE_DIR=sandbox.folder / "file/cache")
    assert announced(result) == "2"
    assert "compiled anew in each process" in result.stderr


@pytest.mark.parametrize(
    ("files", "table", "env", "status", "words"),
    [
        ({}, {}, {"MAX_JOBS": "many"}, 2, ["MAX_JOBS", '"many"']),
        ({}, {}, {"CXX": "no-such-c++"}, 3, ["CXX=no-such-c++ names no program"]),
        ({"k.cu": ""}, {}, {"CUDA_HOME": "/absent"}, 3, ["/absent/bin/nvcc", "CUDA_HOME"]),
        ({"a.cc": ""}, {"link_options": ["-labsent"]}, {}, 1, ["-labsent"]),
        ({"a.cc": ""}, {}, {}, 1, ["undefined reference", "answer"]),
        ({"b.txt": ""}, {"sources": ["a.cc", "b.txt"]}, {}, 1, ["no object of", "probe/b.txt"]),
        ({"k.cu": ""}, {"nvcc_options": ["-arch=sm_80"]}, {}, 2, ["nvcc_options", "archs"]),
        ({"k.cu": ""}, {"cuda": False}, {}, 2, ["cuda", ".cu source"]),
        ({}, {"archs": ["sm_80"]}, {}, 2, ["archs", "without CUDA"]),
        ({}, {"kernels": ["k"]}, {}, 2, ["kernels"]),
    ],
)
def test_a_fault_is_named(opreg, sandbox, driver, files, table, env, status, words):
    write_extension(sandbox.ops, {"a.cc": announcing()} | files, **table)
    assert_mentions(opreg("load", "probe", status=status, **env).stderr, *words)
