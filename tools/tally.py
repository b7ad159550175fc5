"""Adds up a folder of results, prints `N passed, N failed`, and exits 0 only if all is well.

A stage leaves STAGE.json (Meson's test log), STAGE.xml (JUnit) and STAGE.failed (the names of the
commands that failed). Only test cases count as passed. A stage that failed with no failing test
case, in a linter or the build, counts once for each failed command.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

GOOGLETEST_CASE = re.compile(r"\[ +(OK|SKIPPED|FAILED) +\] .* \(\d+ ms\)$", re.MULTILINE)
OUTCOMES = {"OK": "passed", "SKIP": "skipped", "SKIPPED": "skipped"}


def meson_outcomes(log: Path) -> Iterator[str]:
    for program in map(json.loads, log.read_text().splitlines()):
        whole = OUTCOMES.get(program["result"], "failed")
        output = program.get("stdout") or ""
        cases = [OUTCOMES.get(word, "failed") for word in GOOGLETEST_CASE.findall(output)]
        yield from cases
        crashed = whole == "failed" and "failed" not in cases
        if crashed or "[==========]" not in output:
            yield whole


def junit_outcomes(report: Path) -> Iterator[str]:
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            yield "failed"
        else:
            yield "skipped" if "skipped" in tags else "passed"


def main(folder: Path) -> int:
    total: Counter[str] = Counter()
    for stage in sorted({path.stem for path in folder.iterdir()}):
        counts: Counter[str] = Counter()
        for suffix, outcomes in {"json": meson_outcomes, "xml": junit_outcomes}.items():
            if (path := folder / f"{stage}.{suffix}").exists():
                counts.update(outcomes(path))
        if (path := folder / f"{stage}.failed").exists():
            commands = path.read_text().splitlines()
            print(f"Stage {stage} failed in: {'; '.join(commands)}")
            counts["failed"] = counts["failed"] or len(commands)
        total += counts
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
