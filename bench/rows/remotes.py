"""A fetch from a remote on the loopback interface: every run has an empty cache."""

import atexit
import socket
import subprocess
import time
from pathlib import Path

from machine import ARCH, BENCH, Machine
from measure import Environment, Row, Side, UnavailableError, Word, output_of

NGINX = BENCH.parent / ".deps/nginx/bin/nginx"
CONFIGURATION = """
daemon off; master_process off; pid {folder}/pid; events {{}}
http {{
  access_log off; log_not_found off; {temporary_paths}
  server {{ listen 127.0.0.1:{port}; root {folder}; dav_methods PUT; create_full_put_path on; }}
}}
"""


def start_nginx(folder: Path) -> str:
    if (
        not NGINX.exists()
        or b"dav" not in subprocess.run([NGINX, "-V"], capture_output=True).stderr
    ):
        raise UnavailableError("it needs a distribution's nginx, which tools/test unpacks")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = spare.getsockname()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = " ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    folder.mkdir()
    file = folder / "nginx.conf"
    file.write_text(CONFIGURATION.format(folder=folder, port=address[1], temporary_paths=paths))
    server = subprocess.Popen([NGINX, "-e", "stderr", "-c", file])
    atexit.register(server.kill)
    # It writes this once it listens.
    while not (folder / "pid").exists():
        if server.poll() is not None:
            raise UnavailableError("nginx did not start")
        time.sleep(0.01)
    return f"http://127.0.0.1:{address[1]}"


def fetch(machine: Machine) -> Row:
    local = machine.test_driver_env
    key = machine.scratch / "remote.key"
    remote: dict[str, Word] = local | {
        "OPREG_REMOTE": start_nginx(machine.scratch / "nginx"),
        "OPREG_REMOTE_TRUST": machine.ask(local, "remote", "keygen", key)["public_key"],
        "no_proxy": "*",
    }
    arguments = ["fused_adam", "--arch", ARCH]
    output_of([machine.opreg, "remote", "push", *arguments], remote | {"OPREG_REMOTE_KEY": key})

    def side(name: str, env: Environment, goal: float | None = None) -> Side:
        command: list[Word] = [machine.opreg, "load", "fused_adam"]
        return Side(name, command, env, cold="OPREG_CACHE_DIR", goal=goal)

    trial = machine.ask(
        remote | {"OPREG_CACHE_DIR": machine.scratch / "node"}, "load", "fused_adam"
    )
    assert trial["outcome"] == "fetched", trial
    return Row(
        "First load of fused_adam from a loopback remote, whole command",
        [side("fetching", remote), side("compiling", local, goal=1 / 10)],
        rounds=30,
        note=f"`opreg load` for {ARCH} with the test driver. The remote is nginx, over HTTP.",
    )
