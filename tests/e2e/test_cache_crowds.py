"""Many processes on one cold cache."""

import errno
import os
import signal

import pytest
from harness.caches import entries, litter, outputs_of
from harness.faults import PRETEND, fault, faults
from harness.waiting import open_locks, wait_until


@pytest.fixture
def crowd(opreg, write_op, driver):
    """Starts loads, and returns once each has asked the driver for its device."""
    write_op()
    started = []

    def start(count, **env):
        new = [opreg.start("load", "axpy", **env) for _ in range(count)]
        started.extend(new)
        wait_until(lambda: len({call["pid"] for call in driver.calls("cuInit")}) >= len(started))
        return new

    yield start
    for each in started:
        each.kill()
        each.wait()


def wait_for_waiters(sandbox, processes):
    """Until each has open the one lock that there is."""
    (lock,) = litter(sandbox)
    wait_until(lambda: all(lock in open_locks(each) for each in processes))


def test_64_processes_start_one_worker_and_make_one_compile(crowd, sandbox, driver, wrapped_nvrtc):
    outputs = outputs_of(crowd(64))
    assert sum("compiled" in out for out, _ in outputs) == 1
    assert {warning for _, warning in outputs} == {""}
    assert driver.loaded() == ["sm_90"] * 64
    assert len(wrapped_nvrtc.workers()) == len(entries(sandbox)) == 1
    # One describes the toolkit, and another may be first to the compile.
    assert len(set(wrapped_nvrtc.workers("load"))) <= 2
    assert not litter(sandbox)


def test_64_threads_make_one_compile(write_op, driver, steps, wrapped_nvrtc):
    write_op()
    work = " , ".join(["build axpy", "launch axpy"] * 32)
    assert steps(f"threads {work}") == [" , ".join(["ok"] * 64)]
    assert len(wrapped_nvrtc.workers()) == 1


def test_waiters_get_the_holders_error_without_compiling(crowd, sandbox, wrapped_nvrtc):
    (sandbox.ops / "axpy/axpy.cu").write_text("__device__ int n = typo;")
    with wrapped_nvrtc.held():
        everyone = crowd(16)
        wait_until(wrapped_nvrtc.workers)
        wait_until(lambda: len(litter(sandbox)) == 1)
        wait_for_waiters(sandbox, everyone)
    (error,) = {each.communicate()[1] for each in everyone}
    assert '"typo" is undefined' in error
    assert len(set(wrapped_nvrtc.workers())) == 1


def test_a_busy_compile_is_waited_for_past_the_timeout(crowd, sandbox, wrapped_nvrtc):
    with wrapped_nvrtc.held(busy=True):
        (holder,) = crowd(1)
        wait_until(wrapped_nvrtc.workers)
        waiters = crowd(3, OPREG_LOCK_TIMEOUT=2)
        for waiter in waiters:
            assert f"waiting for process {holder.pid} " in waiter.stderr.readline()
    assert {warning for _, warning in outputs_of([holder, *waiters])} == {""}
    assert len(wrapped_nvrtc.workers()) == 1


@pytest.mark.parametrize("stopped", ["holder", "compiler"])
def test_one_waiter_replaces_a_stopped_holder(crowd, sandbox, wrapped_nvrtc, stopped):
    with wrapped_nvrtc.held():
        (holder,) = crowd(1)
        wait_until(wrapped_nvrtc.workers)
        frozen = holder.pid if stopped == "holder" else wrapped_nvrtc.workers()[0]
        os.kill(frozen, signal.SIGSTOP)
    try:
        outputs = outputs_of(crowd(12, OPREG_LOCK_TIMEOUT=2))
        (entry,) = entries(sandbox)
        inode = entry.stat().st_ino
    finally:
        os.kill(frozen, signal.SIGCONT)
    (warning,) = [warning for _, warning in outputs if warning]
    assert f"process {holder.pid} on {os.uname().nodename}" in warning
    assert len(wrapped_nvrtc.workers()) == 2
    outputs_of([holder])
    assert entry.stat().st_ino == inode
    assert not litter(sandbox)


def test_one_waiter_replaces_a_killed_holder(crowd, sandbox, wrapped_nvrtc):
    with wrapped_nvrtc.held():
        (holder,) = crowd(1)
        wait_until(wrapped_nvrtc.workers)
        waiters = crowd(12, OPREG_LOCK_TIMEOUT=3600)
        wait_for_waiters(sandbox, waiters)
        holder.kill()
    assert {warning for _, warning in outputs_of(waiters)} == {""}
    assert len(wrapped_nvrtc.workers()) == 2


@pytest.mark.parametrize("answer", [errno.ENOLCK, errno.ENOSYS, PRETEND])
def test_all_succeed_where_locks_do_not_work(crowd, sandbox, driver, wrapped_nvrtc, answer):
    # NFS cannot rename on condition either.
    broken = faults(sandbox, fault("flock", answer), fault("renameat2", errno.EINVAL))
    with wrapped_nvrtc.held("end"):
        everyone = crowd(4, **broken)
        wait_until(lambda: len(wrapped_nvrtc.workers("end")) == 4)
    assert {warning for _, warning in outputs_of(everyone)} == {""}
    assert driver.loaded() == ["sm_90"] * 4
    assert len(entries(sandbox)) == 1
    assert not litter(sandbox)


def test_on_a_full_disk_a_crowd_stops_taking_turns(crowd, sandbox, wrapped_nvrtc):
    with wrapped_nvrtc.held():
        everyone = crowd(12, **faults(sandbox, fault("write", errno.ENOSPC, "/entries/")))
        wait_until(wrapped_nvrtc.workers)
        wait_until(lambda: len(litter(sandbox)) == 1)
        wait_for_waiters(sandbox, everyone)
    outputs_of(everyone)
    assert wrapped_nvrtc.most_at_once() > 1


def test_a_large_build_keeps_to_its_jobs_and_a_kill_loses_no_finished_entry(
    opreg, write_op, sandbox, wrapped_nvrtc
):
    names = [write_op(f"op{number}").name for number in range(10)]
    build = ("build", *names, "--arch", "sm_80,sm_86,sm_89,sm_90", "-j", 3)
    with wrapped_nvrtc.held():
        victim = opreg.start(*build)
        wait_until(lambda: len(wrapped_nvrtc.workers()) == 3)
    wait_until(lambda: len(entries(sandbox)) >= 10)
    victim.kill()
    victim.communicate()
    assert wrapped_nvrtc.most_at_once() == 3
    finished = len(entries(sandbox))
    outcomes = [result["outcome"] for result in opreg.json(*build)["results"]]
    assert sorted(outcomes) == ["cached"] * finished + ["compiled"] * (40 - finished)
