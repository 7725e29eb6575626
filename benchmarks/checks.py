"""What checking a table costs: as a share of a run, and as rows and columns grow.

The run is on the Taiwan credit data if it is in ../shared/data, and otherwise on a made-up table of its size.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gameable
from gameable.data.tables.applicants import Applicants
from gameable.data.tables.checks import leaks
from gameable.data.tables.derived import relations
from gameable.model.checks import rule_concerns
from gameable.model.scenario import prepare

TAIWAN = Path(__file__).resolve().parents[2] / "shared" / "data" / "taiwan_default.csv.gz"


def made_up(rows: int, columns: int) -> dict[str, Any]:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.lognormal(size=(rows, columns))).add_prefix("figure_")
    repaid = np.log(table.figure_0) + random.logistic(size=rows) > 0
    return {"data": table.assign(repaid=repaid), "label": "repaid", "favorable": True}


def seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    """The least CPU time, so that the first, cold call does not count."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def checking(settings: dict[str, Any]) -> float:
    source = prepare(None, settings).source
    assert isinstance(source, Applicants)
    frame, features = source.frame, source.schema.features
    assert frame is not None
    return seconds(lambda: (list(leaks(frame, features, source.qualified)), relations(frame, features)), 3)


def main() -> None:
    taiwan = {"data": TAIWAN, "label": "default payment next month", "favorable": 0}
    settings = taiwan if TAIWAN.exists() else made_up(30_000, 23)
    run, model = seconds(lambda: gameable.run(**settings).notes), gameable.run(**settings).model
    checks = checking(settings) + seconds(lambda: rule_concerns(model))
    print(
        f"A run takes {run:.3f} s of CPU, and its checks {checks:.3f} s: {checks / (run - checks):.1%} more."
    )
    for rows, columns in ((30_000, 23), (300_000, 23), (5_000, 200), (5_000, 1_999)):
        multiple = checking(made_up(rows, columns)) / checks
        print(f"{rows:,} rows of {columns:,} columns: {multiple:.1f} times that.")


if __name__ == "__main__":
    main()
