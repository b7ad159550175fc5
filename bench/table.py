"""Figures as Markdown."""

from collections.abc import Iterator
from statistics import median, quantiles

from measure import Figures, Row

HEADER = """\
| Work | Side | Median | Middle half | Runs | Peak memory | opreg is | Goal |
|---|---|--:|--:|--:|--:|---|---|"""


def three_digits(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:#.3g}".rstrip(".")


def duration(seconds: float) -> str:
    units = {"s": 1.0, "ms": 1e-3, "µs": 1e-6}
    unit, size = next((item for item in units.items() if seconds >= item[1]), ("ns", 1e-9))
    return f"{three_digits(seconds / size)} {unit}"


def spread(seconds: list[float]) -> str:
    if len(seconds) < 2:
        return ""
    low, _, high = quantiles(seconds, method="inclusive")
    return f"{duration(low)} to {duration(high)}"


def comparison(ratio: float) -> str:
    return f"{three_digits(1 / ratio)}x quicker" if ratio < 1 else f"{three_digits(ratio)}x slower"


def verdict(goal: str, met: bool) -> str:
    return f"{goal}: {'met' if met else '**missed**'}"


def time_goal(goal: float) -> str:
    if goal == 1:
        return "no slower"
    return f"{1 / goal:g}x quicker" if goal < 1 else f"within {goal:g}x"


def lines(row: Row, results: list[Figures]) -> Iterator[str]:
    ours = results[0]
    for side, figures in zip(row.sides, results, strict=True):
        ratio = median(ours.seconds) / median(figures.seconds)
        goal = verdict(time_goal(side.goal), ratio <= side.goal) if side.goal else ""
        if figures is ours and row.memory_goal_mb and ours.peak_mb:
            goal = verdict(f"under {row.memory_goal_mb:g} MB", ours.peak_mb < row.memory_goal_mb)
        cells = [
            row.title if figures is ours else "",
            side.name,
            duration(median(figures.seconds)),
            spread(figures.seconds),
            str(len(figures.seconds)),
            f"{figures.peak_mb:.0f} MB" if figures.peak_mb else "",
            "" if figures is ours else comparison(ratio),
            goal,
        ]
        yield f"| {' | '.join(cells)} |"
