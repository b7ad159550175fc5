"""Ops with an [extension] table, and a compiler to watch and hold."""

import json
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from .ops import write_files
from .waiting import is_alive

CUDA_HOME = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parents[1]
needs_nvcc = pytest.mark.skipif(not (CUDA_HOME / "bin/nvcc").exists(), reason="it needs nvcc")

KERNEL = """
__global__ void fill(float* x) { x[threadIdx.x] = 1; }
void launch(float* x) { fill<<<1, 32>>>(x); }
"""

# A Python module that needs none of torch's headers. Its `value` is the macro VALUE.
MODULE = """
#include <Python.h>
#define JOINED(a, b) a##b
#define ENTRY(name) JOINED(PyInit_, name)
static int fill(PyObject* module) { return PyModule_AddStringConstant(module, "value", VALUE); }
static PyObject* nothing(PyObject*, PyObject*) { Py_RETURN_NONE; }
static PyMethodDef functions[] = {{"nothing", nothing, METH_NOARGS}, {}};
static PyModuleDef_Slot slots[] = {{Py_mod_exec, (void*)fill}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "", "", 0, functions, slots};
PyMODINIT_FUNC ENTRY(TORCH_EXTENSION_NAME)() { return PyModuleDef_Init(&definition); }
"""

SPY = """\
#!/bin/sh
for word; do
  case $previous in -c | c++-header) source=${{word##*/}} ;; esac
  previous=$word
done
[ -n "$source" ] || exec g++ "$@"
echo "start $source $$" >> '{folder}/log'
while [ -e '{folder}/hold-'"$source" ]; do sleep 0.01; done
g++ "$@" || exit
echo "read $source $$" >> '{folder}/log'
while [ -e '{folder}/linger-'"$source" ]; do sleep 0.01; done
echo "end $source $$" >> '{folder}/log'
"""


def announcing(value="1", before=""):
    """A source that prints a number or a string as soon as it is opened, and defines `answer`."""
    return f"""{before}
#include <stdio.h>
[[maybe_unused]] static void show(int value) {{ fprintf(stderr, "opened <%d>\\n", value); }}
[[maybe_unused]] static void show(const char* value) {{ fprintf(stderr, "opened <%s>\\n", value); }}
static const int shown = (show({value}), 0);
void answer(op::Call&, const answer_args&) {{}}
"""


def announced(result):
    """What the extension printed; None where it was never opened."""
    found = re.search("opened <(.*)>", result.stderr)
    return found and found[1]


def write_extension(parent, files, name="probe", **table):
    """The sources are the files that are not headers, unless the table lists them."""
    table.setdefault("sources", [each for each in files if each.endswith((".cc", ".cu"))])
    defines = table.pop("defines", {})
    lines = ["[op]", f'name = "{name}"', "[extension]"]
    lines += [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    lines += [f"defines.{key} = {json.dumps(value)}" for key, value in defines.items()]
    lines += ["[functions.answer]", 'arguments = [{ name = "x", kind = "tensor" }]']
    return write_files(parent / name, files | {"op.toml": "\n".join(lines)})


def without_compilers(sandbox):
    """The variables of a node that has no nvcc, g++ or Ninja."""
    return {"PATH": sandbox.folder / "absent", "CUDA_HOME": sandbox.folder / "absent", "CXX": None}


class SpyCompiler:
    """g++ behind a script, to be named in CXX."""

    def __init__(self, folder):
        self.folder = write_files(folder, {"spy++": SPY.format(folder=folder), "log": ""})
        self.path = folder / "spy++"
        self.path.chmod(0o755)

    def events(self, kind=None):
        lines = [line.split() for line in (self.folder / "log").read_text().splitlines()]
        return [line for line in lines if kind in (None, line[0])]

    def sources(self, kind="start"):
        return sorted(source for _, source, _ in self.events(kind))

    def take_sources(self):
        """Those that were compiled since this was last asked."""
        sources = self.sources()
        (self.folder / "log").write_text("")
        return sources

    def are_running(self):
        return any(is_alive(pid) for *_, pid in self.events("start"))

    def most_at_once(self):
        running = most = 0
        for kind, *_ in self.events():
            running += {"start": 1, "read": 0, "end": -1}[kind]
            most = max(most, running)
        return most

    @contextmanager
    def holding(self, *sources, after_reading=False):
        marks = [self.folder / f"{'linger' if after_reading else 'hold'}-{s}" for s in sources]
        for mark in marks:
            mark.touch()
        try:
            yield
        finally:
            for mark in marks:
                mark.unlink()
