import hashlib
import os
import shlex
import subprocess
from textwrap import dedent

from .paths import BUILD, user_compiler


def output_of(*command, **env):
    """Runs a development tool in the caller's own environment."""
    done = subprocess.run(
        [str(word) for word in command],
        env=os.environ | {name: str(value) for name, value in env.items()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{shlex.join(done.args)}\n{done.stdout}{done.stderr}"
    return done.stdout


def compile_against(pkg_config_dir, source, executable, *flags):
    """Builds as a user would, with nothing but what pkg-config says about opreg."""
    # tools/gpu-check gives the flags itself, as its machine may have no pkg-config.
    found = os.environ.get("OPREG_TEST_FLAGS") or output_of(
        "pkg-config", "--cflags", "--libs", "opreg", PKG_CONFIG_PATH=pkg_config_dir
    )
    options = ["-std=c++20", "-Wall", "-Werror", *shlex.split(found), *flags]
    output_of(*user_compiler(), source, "-o", executable, *options)
    return executable


def compiled_once(folder, source):
    """The executable for this text, built against the build folder and shared by all tests."""
    executable = folder / hashlib.sha256(source.encode()).hexdigest()[:16]
    if not executable.exists():
        # Another pytest-xdist worker may be building the same text.
        draft = executable.with_name(f"{executable.name}-{os.getpid()}")
        draft.with_suffix(".cc").write_text(dedent(source))
        flags = ["-pthread", "-ldl", f"-Wl,-rpath,{BUILD / 'registry'}"]
        compile_against(BUILD / "meson-uninstalled", draft.with_suffix(".cc"), draft, *flags)
        draft.rename(executable)
    return executable
