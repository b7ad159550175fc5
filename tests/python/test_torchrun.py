import socket
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from harness.waiting import wait_until

RANK = """
import os
from pathlib import Path

import opreg

rank = int(os.environ["LOCAL_RANK"])
Path(f"loading{rank}").touch()
op = opreg.load_op("axpy", device=rank)
Path(f"rank{rank}").write_text(f"{op.device} {op.target} {op.outcome}")
"""


@pytest.mark.slow
def test_two_cold_ranks_compile_once(sandbox, driver, write_op, wrapped_nvrtc):
    if not find_spec("torch"):
        pytest.skip("torch is not installed")
    write_op()
    driver.use("9.0", "9.0")
    (sandbox.folder / "rank.py").write_text(RANK)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    meeting = ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    loading = [sandbox.folder / f"loading{rank}" for rank in (0, 1)]
    # Otherwise torch asks a name server what its loopback address is called.
    sandbox.env["RES_OPTIONS"] = "attempts:0"
    with sandbox.start(*torchrun, *meeting, "rank.py") as job:
        try:
            # The compile cannot end before both ranks have come to their load.
            with wrapped_nvrtc.held():
                wait_until(lambda: job.poll() is not None or all(map(Path.exists, loading)))
            _, errors = job.communicate(timeout=120)
        finally:
            job.terminate()
    assert job.returncode == 0, errors
    ranks = [(sandbox.folder / f"rank{rank}").read_text().split() for rank in (0, 1)]
    assert [rank[:2] for rank in ranks] == [["cuda:0", "sm_90"], ["cuda:1", "sm_90"]]
    assert sorted(rank[2] for rank in ranks) == ["cached", "compiled"]
    assert len(wrapped_nvrtc.workers()) == 1
