"""The cache under a crowd, and when it is large."""

import sys

from machine import BENCH, Machine
from measure import Row, Side, Word, last_number, output_of

from .loads import load

# Ten times the entries may take this many times as long, and still count as linear.
LINEAR = 13


def script(name: str, *arguments: Word) -> list[Word]:
    return [sys.executable, BENCH / "programs" / name, *arguments]


def filled(machine: Machine, count: int) -> dict[str, Word]:
    env = machine.test_driver_env | {"OPREG_CACHE_DIR": machine.scratch / f"cache-{count}"}
    output_of([machine.program("fill-cache"), str(count)], env)
    return env


def cold_ranks(machine: Machine) -> Row:
    def side(name: str, *waves: str, goal: float | None = None) -> Side:
        command = script("ranks.py", machine.opreg, *waves)
        env = machine.test_driver_env
        return Side(name, command, env, last_number, cold="OPREG_CACHE_DIR", goal=goal)

    return Row(
        "CPU time of 16 ranks that load fused_adam",
        [
            side("all at once, on a cold cache", "16"),
            side("one compile, then 16 cached loads", "1", "16", goal=1.5),
        ],
        note="User and system time of the whole commands and their workers, on the test driver.",
    )


def load_from_large(machine: Machine) -> Row:
    return Row(
        "Cached load from a large cache",
        [
            load(machine, "`load_op`, among 100,000 entries", filled(machine, 100_000)),
            load(machine, "`load_op`, with one", filled(machine, 0), goal=1.2),
        ],
    )


def listing(machine: Machine) -> Row:
    command: list[Word] = [machine.opreg, "cache", "list"]
    return Row(
        "`opreg cache list`",
        [
            Side("100,000 entries", command, filled(machine, 100_000)),
            Side("10,000 entries", command, filled(machine, 10_000), goal=LINEAR),
        ],
        rounds=3,
        note="Entries have 3 KB, and each its own key. The index is up to date.",
    )


def collection(machine: Machine) -> Row:
    def side(count: int, goal: float | None = None) -> Side:
        command = script("evict_tenth.py", machine.opreg, machine.program("fill-cache"), str(count))
        return Side(f"{count:,} entries", command, filled(machine, count), last_number, goal=goal)

    return Row(
        "`opreg cache gc`, evicting a tenth", [side(100_000), side(10_000, LINEAR)], rounds=3
    )
