"""What an audit costs in CPU time, against its targets.

    python benchmarks/audit.py [logistic] [trees] [card]

`logistic` and `trees` set `gameable audit` beside `gameable run --out`, as whole processes, on the Taiwan
credit data in ../shared/data. The 200 trees are fitted to a third of its rows and audited on the rest, since
a model that remembers its rows gets a shorter audit. `card` sets the audit of a points table beside a
logistic audit of the same made-up table, which has 12 features, whole numbers and a category.
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gameable

TAIWAN = Path(__file__).resolve().parents[2] / "shared" / "data" / "taiwan_default.csv.gz"
LABEL = "default payment next month"
TARGETS = {"logistic": 3, "trees": 3, "card": 5}


def command_seconds(*arguments: Any) -> float:
    program = [sys.executable, "-P", "-c", "from gameable.cli import main; main()", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder:
        start = sum(os.times()[2:4])
        subprocess.run([*program, "--out", folder], check=True, stdout=subprocess.DEVNULL)
        return sum(os.times()[2:4]) - start


def taiwan(folder: Path, *, trees: bool) -> tuple[float, float]:
    """The seconds of a run and of an audit."""
    table, options = TAIWAN, [f"--set=label={LABEL}", "--set=favorable=0", "--set=group=SEX"]
    if trees:
        from xgboost import XGBClassifier

        rows, table = (
            pd.read_csv(TAIWAN).drop(columns="ID").sample(frac=1, random_state=0),
            folder / "new.csv",
        )
        model = XGBClassifier(n_estimators=200, max_depth=4, learning_rate=0.1, n_jobs=1)
        model.fit(rows.drop(columns=[LABEL, "SEX"])[:10_000], rows[LABEL][:10_000])
        model.save_model(folder / "model.json")
        rows[10_000:].to_csv(table, index=False)
        options += ["--model", str(folder / "model.json")]
        command_seconds("run", f"--set=data={table}", "--set=n_people=200", *options)  # compiles the search
    return command_seconds("run", f"--set=data={table}", *options), command_seconds("audit", table, *options)


def card() -> tuple[float, float]:
    """The seconds of a logistic audit and of the card's, on 3,000 rows."""
    random, names = np.random.default_rng(0), [f"x{each}" for each in range(11)]
    table = pd.DataFrame(random.normal(50, 10, (3000, 11)), columns=names).round(dict.fromkeys(names[::2], 0))
    job = random.integers(0, 6, 3000)
    merit = (table - 50).sum(axis=1) / 16 + (job - 2.5) / 4
    table = table.assign(job=[f"job {each}" for each in job], repaid=merit + random.logistic(size=3000) > 0)
    features: dict[str, Any] = {name: {"integer": name in names[::2]} for name in names}
    features["job"] = {"change": "fake", "categorical": True}
    edges = pairwise([-np.inf, *range(30, 71, 8), np.inf])
    bins = [
        (name, f"[{low}, {high})", 10 * place) for place, (low, high) in enumerate(edges) for name in names
    ]
    bins += [("job", f"job {each}", 5 * each) for each in range(6)]
    points = {"learner": pd.DataFrame(bins, columns=["feature", "bin", "points"]), "threshold": 340}

    def seconds(rule: dict[str, Any]) -> float:
        start = time.process_time()
        gameable.audit(table, label="repaid", favorable=True, features=features, **rule)
        return time.process_time() - start

    gameable.run(data=table[:200], label="repaid", favorable=True, features=features)  # imports
    return seconds({}), seconds(points)


def main(*cases: str) -> int:
    missed = False
    for case in cases or TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            baseline, audit = card() if case == "card" else taiwan(Path(folder), trees=case == "trees")
        times = audit / baseline
        print(
            f"{case}: {audit:.1f} s against {baseline:.1f} s, or {times:.1f} times (target {TARGETS[case]})"
        )
        missed |= times > TARGETS[case]
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
