"""Jobs are killed at random points, while another loads and `gc` runs beside them."""

import contextlib
import itertools
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.caches import entries, litter
from harness.faults import DIE, fault, faults

KILLS = int(os.environ.get("OPREG_TEST_KILLS", "50"))
# Far below the lock's own limit, so that a lock which outlives its holder fails the test.
HANG = 120


@pytest.mark.timeout(300 + 2 * KILLS)
def test_kills_leave_no_hang_no_wrong_byte_and_no_litter(opreg, write_op, sandbox, driver):
    write_op(files={"axpy.cu": 'extern "C" __global__ void axpy() {}'})
    sandbox.env["OPREG_LOCK_TIMEOUT"] = 3600
    # A leak check that is killed half-way complains on standard error.
    sandbox.env["LSAN_OPTIONS"] = "detect_leaks=0"
    started = time.monotonic()
    opreg("load", "axpy")
    cold_seconds = time.monotonic() - started
    (entry,) = entries(sandbox)
    sound = entry.read_bytes()
    dice = random.Random(5)
    over = threading.Event()

    def collect():
        for limit in itertools.cycle(["none", "none", "1"]):
            opreg("cache", "gc", "--max-size", limit, timeout=HANG)
            if over.wait(0.1):
                return

    def kill_one(survivor):
        """By the clock, or at a call on the cache: those are too brief for the clock to hit."""
        entry.unlink(missing_ok=True)
        by_clock = dice.random() < 0.3
        place = dice.choice(["/cache", "/locks", "/notes", ".entry", "/index"])
        at_call = fault("any", DIE, place, after=dice.randrange(40 if place == "/cache" else 8))
        victim = opreg.start("load", "axpy", **({} if by_clock else faults(sandbox, at_call)))
        beside = [opreg.start("load", "axpy")] if survivor else []
        if by_clock:
            time.sleep(dice.uniform(0, cold_seconds))
            victim.kill()
        for job in (victim, *beside):
            with job:
                try:
                    assert job.communicate(timeout=HANG)[1] == ""
                finally:
                    job.kill()
            assert job.returncode == 0 or (job is victim and job.returncode == -signal.SIGKILL)
        with contextlib.suppress(FileNotFoundError):
            assert entry.read_bytes() == sound
        return victim.returncode != 0

    with ThreadPoolExecutor(1) as pool:
        collector = pool.submit(collect)
        try:
            kills = 0
            while kills < KILLS:
                kills += kill_one(survivor=dice.random() < 0.15)
        finally:
            over.set()
        collector.result()

    opreg("cache", "gc")
    assert not litter(sandbox)
    assert opreg("load", "axpy").stderr == ""
    assert entry.read_bytes() == sound
    assert [row["path"] for row in opreg.json("cache", "list")["entries"]] == [str(entry)]
    assert opreg.json("cache", "verify") == {"sound": 1, "faults": []}
    assert set(driver.loaded()) == {"sm_90"}
