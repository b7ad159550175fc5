"""The programs, peers and settings that rows are made from."""

import json
import os
import shutil
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from measure import Environment, Side, UnavailableError, Word, last_number, output_of

BENCH = Path(__file__).resolve().parent
# The device that the test driver shows, and the arch that builds are timed for.
CAPABILITY = "9.0"
ARCH = "sm_90"
AXPY = BENCH / "ops/axpy"


def google_benchmark_seconds(output: str) -> float:
    (result,) = json.loads(output)["benchmarks"]
    assert result["time_unit"] == "ns"
    return float(result["real_time"]) / 1e9


@dataclass
class Machine:
    build: Path
    python: Path  # has the peers
    scratch: Path  # lasts for one run
    rehearsal: bool

    @property
    def opreg(self) -> Path:
        return self.build / "opreg"

    def program(self, name: str) -> Path:
        return self.build / "bench" / name

    @cached_property
    def env(self) -> dict[str, Word]:
        inherited = {key: value for key, value in os.environ.items() if "OPREG_" not in key}
        return {**inherited, "OPREG_PATH": BENCH / "ops", "OPREG_CACHE_DIR": self.scratch / "cache"}

    @cached_property
    def test_driver_env(self) -> dict[str, Word]:
        """No real driver starts, so its start-up is in no figure."""
        return self.env | {
            "LD_LIBRARY_PATH": self.build / "tests/driver",
            "TEST_DRIVER_DEVICES": CAPABILITY,
            "CUDA_VISIBLE_DEVICES": "0",
        }

    @cached_property
    def gpu_env(self) -> dict[str, Word]:
        if self.rehearsal:
            return self.test_driver_env
        if not self.gpus(self.env):
            raise UnavailableError("it needs a real GPU")
        return self.env

    def ask(self, env: Environment, *arguments: Word) -> Any:
        return json.loads(output_of([self.opreg, *arguments, "--json"], env))

    def gpus(self, env: Environment) -> list[dict[str, Any]]:
        devices = self.ask(env, "report")["devices"]
        return [device for device in devices if device["arch"].startswith("sm_")]

    @cached_property
    def toolkit(self) -> dict[str, Any]:
        """The one that opreg tries first."""
        toolkits = self.ask(self.env, "report")["toolkits"]
        usable: list[dict[str, Any]] = [each for each in toolkits if not each.get("problem")]
        if not usable:
            raise UnavailableError("it needs NVRTC")
        return usable[0]

    def bare_nvrtc(self, op: Path, arch: str, cubin: Word, *variants: list[str]) -> list[Word]:
        """One process that compiles the op's source, once for each variant's options."""
        cuda = tomllib.loads((op / "op.toml").read_text())["cuda"]
        (source,) = cuda["sources"]
        shared = BENCH.parent / "ops/include"
        folders = [op, shared, shared / "nvrtc", *self.toolkit["include_dirs"]]
        options = [f"-arch={arch}", "-default-device", "--device-int128", *cuda.get("options", [])]
        options += [f"-I{folder}" for folder in folders]
        if tuple(map(int, self.toolkit["version"].split("."))) >= (12, 9):
            # Otherwise NVRTC starts the driver, and may answer from the driver's cache.
            options.append("--no-cache")
        command = [self.program("bare-nvrtc"), self.toolkit["path"], op / source, cubin]
        for variant in variants or [[]]:
            command += [*options, *variant, "--"]
        return command[:-1]

    def call(self, name: str, benchmark: str, env: Environment, goal: float | None = None) -> Side:
        """A side that is one benchmark in programs/calls.cc."""
        options = [f"--benchmark_filter=^{benchmark}/", "--benchmark_format=json"]
        command: list[Word] = [self.program("calls"), *options]
        return Side(name, command, env, google_benchmark_seconds, goal=goal)

    @cached_property
    def site_packages(self) -> Path:
        if not self.python.exists():
            raise UnavailableError(f"it needs the peers, and there is no {self.python}")
        script = "import sysconfig; print(sysconfig.get_path('platlib'))"
        return Path(output_of([self.python, "-c", script], self.env).strip())

    def peer_file(self, pattern: str) -> Path:
        for path in sorted(self.site_packages.glob(pattern)):
            return path
        raise UnavailableError(f"it needs {pattern} in {self.site_packages}")

    def peer_env(self, env: Environment, accelerator: str) -> dict[str, Word]:
        return {
            **env,
            "PATH": f"{self.python.parent}:{env['PATH']}",
            # Kept between runs, for the rows that want a peer already built.
            "TORCH_EXTENSIONS_DIR": self.build / "bench/torch-extensions",
            "TORCH_CUDA_ARCH_LIST": CAPABILITY,
            "TRITON_CACHE_DIR": self.scratch / "triton",
            # torch would use ccache where it is installed, and then no first build is one.
            "TORCH_NO_COMPILER_WRAPPER": "1",
            "THP_MEM_ALLOC_ENABLE": "1",
            "DS_ACCELERATOR": accelerator,
            # Otherwise DeepSpeed may refuse an nvcc whose minor version differs from torch's.
            "DS_SKIP_CUDA_CHECK": "1",
        }

    def peer(self, name: str, script: str, *arguments: str, env: Environment, **rest: Any) -> Side:
        """A side that is a script in peers/, which prints its own time."""
        command: list[Word] = [self.python, BENCH / "peers" / script, *arguments]
        return Side(name, command, env, last_number, **rest)

    def need_nvcc(self) -> None:
        if not (shutil.which("nvcc") or "CUDA_HOME" in os.environ):
            raise UnavailableError("it needs nvcc")

    def deepspeed_load(self, name: str, timed_call: str, **rest: Any) -> Side:
        self.peer_file("deepspeed")
        self.need_nvcc()
        env = self.peer_env(self.test_driver_env, "cuda")
        return self.peer(name, "deepspeed_load.py", timed_call, env=env, **rest)
