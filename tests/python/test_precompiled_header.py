"""The header that extensions share. CPATH puts a light one in the place of torch's, which says so
whenever it is read as text."""

import pytest
import torch
from harness.caches import litter
from harness.extensions import MODULE, SpyCompiler
from harness.ops import write_files
from harness.waiting import wait_until
from opreg import cache
from opreg.cpp_extension import load, load_inline

HEADER = """\
#pragma once
#pragma message "read as text"
#include <Python.h>
#include <inner.h>
#ifdef SETTING
#define VALUE SETTING
#else
#define VALUE INNER
#endif
"""
OPENING = "#include <torch/extension.h>\n"


class Project:
    def __init__(self, folder, capfd):
        self.folder, self.cache, self.capfd = folder, folder / "cache", capfd

    def build(self, opening=OPENING, files=None, **options):
        """Gives the value, and whether the precompiled header served."""
        source = self.folder / "source.cpp"
        unique = f"// {len(list(self.cache.rglob('*.entry')))}"
        write_files(self.folder, {source.name: opening + MODULE + unique} | (files or {}))
        value = load("shares", source, verbose=True, **options).value
        return value, "read as text" not in self.capfd.readouterr().err

    def headers(self):
        return list(self.cache.glob("v1/precompiled/*.gch"))

    def wait_for_header(self, unlike=()):
        wait_until(lambda: set(self.headers()) - set(unlike) and not litter(self), seconds=280)


@pytest.fixture
def empty(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("OPREG_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("CXX", "g++")
    return Project(tmp_path, capfd)


@pytest.fixture
def project(empty, monkeypatch):
    files = {"torch/extension.h": HEADER, "inner.h": '#define INNER "inner"'}
    monkeypatch.setenv("CPATH", str(write_files(empty.folder / "light", files)))
    spy = SpyCompiler(empty.folder / "spy")
    monkeypatch.setenv("CXX", str(spy.path))
    with spy.holding("shared-extension.h"):  # the first build does not wait for it
        assert empty.build() == ("inner", False)
    empty.wait_for_header()
    return empty


def test_it_serves_the_usual_openings(project, monkeypatch):
    assert project.build(extra_cflags=["-Wall", "-DUNRELATED"]) == ("inner", True)
    opening = '\ufeff/* A */\r\n#include <vector> // B\r\n# include "torch/extension.h"\r\n'
    assert project.build(opening) == ("inner", True)
    own = {"own.h": f"#ifndef OWN_H\n#define OWN_H\n{OPENING}#endif"}
    assert project.build('#include "own.h"\n', own) == ("inner", True)
    assert len(project.headers()) == 1

    monkeypatch.setenv("OPREG_PRECOMPILE", "off")
    assert project.build() == ("inner", False)


def test_it_never_changes_a_meaning(project):
    assert project.build('#define SETTING "source"\n' + OPENING) == ("source", False)
    assert project.build(extra_cflags=['-DSETTING=\\"option\\"']) == ("option", False)
    setting = {"setting.h": '#define SETTING "header"'}
    assert project.build('#include "setting.h"\n' + OPENING, setting) == ("header", False)
    shadow = {"mine/inner.h": '#define INNER "mine"'}
    mine = [project.folder / "mine"]
    assert project.build(files=shadow, extra_include_paths=mine) == ("mine", False)

    before = project.headers()
    assert project.build(files={"light/inner.h": '#define INNER "new"'}) == ("new", False)
    project.wait_for_header(unlike=before)


def test_an_object_that_it_served_is_kept_and_tracks_its_headers(project):
    assert project.build() == ("inner", True)
    source = project.folder / "source.cpp"
    load("shares", source, extra_ldflags=["-lm"], verbose=True)
    assert "sources," not in project.capfd.readouterr().err

    before = project.headers()
    write_files(project.folder, {"light/inner.h": '#define INNER "new"'})
    assert load("shares", source).value == "new"
    project.wait_for_header(unlike=before)


def test_a_damaged_one_is_made_anew_and_the_cache_clears_it(project):
    (header,) = project.headers()
    with header.open("r+b") as file:
        file.truncate(header.stat().st_size // 2)
    damaged = header.stat().st_size
    assert project.build() == ("inner", False)
    wait_until(lambda: any(each.stat().st_size > damaged for each in project.headers()))
    project.wait_for_header()
    assert project.build() == ("inner", True)
    cache.clear()
    assert not project.headers()


@pytest.mark.matrix
@pytest.mark.timeout(900)
def test_torchs_own_header_is_shared(empty):
    def build(name):
        source = f"torch::Tensor f(torch::Tensor x) {{ return x + {len(name)}; }}"
        flags = ["-Werror=invalid-pch"]
        return load_inline(name, source, functions="f", extra_cflags=flags, verbose=True)

    build("first")
    empty.wait_for_header()
    assert build("second").f(torch.zeros(1)).item() == len("second")
    assert "with a precompiled header" in empty.capfd.readouterr().err
