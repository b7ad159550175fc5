"""Builds leave other threads running, and Ctrl-C stops them."""

import os
import signal
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from harness.waiting import open_locks, wait_until

# It tells what it has left behind, and then tries again once the compiler may go on.
INTERRUPTED = """
import glob, os, time, opreg
os.setpgrp()
try:
    {work}
except KeyboardInterrupt:
    children = [open(path).read() for path in glob.glob("/proc/self/task/*/children")]
    print(repr("".join(children)), flush=True)
    while not os.path.exists("again"):
        time.sleep(0.01)
    {work}
    print("done")
"""

WORK = {
    "load": "opreg.load_op('axpy')",
    "build": "opreg.build('axpy', '8.0 8.6 8.9 9.0', jobs=2)",
    "bundle": "opreg.create_bundle('ops.bundle', 'axpy', '8.0 9.0', jobs=2)",
}


@pytest.fixture
def start(sandbox, write_op, driver):
    write_op()
    jobs = []

    def start(script):
        jobs.append(sandbox.start(sys.executable, "-c", dedent(script)))
        return jobs[-1]

    yield start
    for job in jobs:
        with job:
            job.kill()


def locks(sandbox):
    return list(sandbox.cache.rglob("*.lock"))


# A terminal signals the workers too; a notebook or `kill` does not.
@pytest.mark.parametrize(
    ("work", "send"),
    [("load", os.kill), ("load", os.killpg), ("build", os.killpg), ("bundle", os.kill)],
)
def test_ctrl_c_leaves_no_worker_lock_or_file(sandbox, start, wrapped_nvrtc, work, send):
    with wrapped_nvrtc.held():
        job = start(INTERRUPTED.format(work=WORK[work]))
        wait_until(wrapped_nvrtc.workers)
        assert locks(sandbox)
        send(job.pid, signal.SIGINT)
        assert job.stdout.readline() == "''\n"
        assert not any(Path(f"/proc/{pid}").exists() for pid in wrapped_nvrtc.workers())
        assert locks(sandbox) == list(sandbox.folder.glob("*bundle*")) == []
    (sandbox.folder / "again").touch()
    assert job.communicate(timeout=120) == ("done\n", "")


def test_ctrl_c_ends_a_wait_for_another_process(sandbox, start, wrapped_nvrtc):
    with wrapped_nvrtc.held():
        holder = start("import opreg; print(opreg.load_op('axpy').outcome)")
        wait_until(wrapped_nvrtc.workers)
        waiter = start(INTERRUPTED.format(work=WORK["load"]))
        wait_until(lambda: open_locks(waiter))
        waiter.send_signal(signal.SIGINT)
        assert waiter.stdout.readline() == "''\n"
    assert holder.communicate(timeout=120) == ("compiled\n", "")


def test_other_threads_run_during_a_build_and_can_stop_waiting_for_it(start, wrapped_nvrtc):
    with wrapped_nvrtc.held():
        job = start(f"""
            import os, signal, threading, time, opreg
            first = threading.Thread(target=lambda: print(opreg.load_op("axpy").outcome))
            first.start()
            log = {str(wrapped_nvrtc.folder / "log")!r}
            while not os.path.exists(log) or "start" not in open(log).read():
                time.sleep(0.01)
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                opreg.load_op("axpy")
            except KeyboardInterrupt:
                print("stopped", flush=True)
        """)
        assert job.stdout.readline() == "stopped\n"
    assert job.communicate(timeout=120) == ("compiled\n", "")
