"""What a whole audit costs, as a multiple of one plain run on the same table.

The table is the Taiwan credit data if it is in ../shared/data, and otherwise a made-up one of its size.
Name another learner, such as `forest`, to time that instead; it takes minutes.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gameable

TAIWAN = Path(__file__).resolve().parents[2] / "shared" / "data" / "taiwan_default.csv.gz"


def scenario() -> dict[str, Any]:
    if TAIWAN.exists():
        return {"data": TAIWAN, "label": "default payment next month", "favorable": 0, "group": "SEX"}
    people = gameable.run("lending", n_people=30_000, budget=0).people
    table = people.filter(regex="^start_|^group$|^qualified$")
    return {"data": table, "label": "qualified", "favorable": True, "group": "group"}


def timed(command: Callable[..., Any], settings: dict[str, Any]) -> tuple[float, float]:
    """Seconds of CPU and on the clock, from the raw table to the written folder."""
    with tempfile.TemporaryDirectory() as folder:
        cpu, clock = time.process_time(), time.perf_counter()
        command(out=folder, **settings)
        return time.process_time() - cpu, time.perf_counter() - clock


def main(learner: str = "logistic") -> None:
    settings = scenario() | {"learner": learner}
    timed(gameable.run, {"preset": "lending"})  # imports are not what is measured
    run, audit = timed(gameable.run, settings), timed(gameable.audit, settings)
    print(f"{TAIWAN.name if TAIWAN.exists() else 'Made-up applicants'}, 30,000 rows, {learner}")
    for name, (cpu, clock) in (("One run", run), ("The audit", audit)):
        print(f"{name}: {cpu:.1f} s of CPU, {clock:.1f} s on the clock")
    print(f"The audit costs {audit[0] / run[0]:.1f} runs.")


if __name__ == "__main__":
    main(*sys.argv[1:])
