"""`gameable.exposure` from start to finish, for 10,000 and 100,000 declined, under three kinds of rule.

    python benchmarks/exposure.py [linear] [card] [trees]

The table has twelve numbers, of which five can be faked, and half of its applicants are declined. The trees
are XGBoost's, 200 of depth 4. Times are CPU times after a warm-up, and the memory is the process's peak.
"""

import resource
import sys
import time
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

import gameable
from gameable.core.rules.card.scorecard import Bin, Interval, Scorecard

NAMES, FAKEABLE = [f"x{place}" for place in range(12)], 5
WEIGHTS = np.resize([1.0, -0.7, 0.5], len(NAMES))
FEATURES = {name: {"min": 0} if place < FAKEABLE else {"change": "none"} for place, name in enumerate(NAMES)}


def applicants(count: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    logs = random.normal(0, 0.5, (count, len(NAMES)))
    good = logs @ WEIGHTS + random.logistic(0, 0.7, count) > 0
    return pd.DataFrame(100 * np.exp(logs), columns=NAMES).assign(good=good)


def rule(kind: str, table: pd.DataFrame) -> dict[str, Any]:
    if kind == "linear":
        threshold = np.median(table[NAMES] @ WEIGHTS)
        return {"weights": dict(zip(NAMES, WEIGHTS, strict=True)), "threshold": threshold}
    if kind == "card":
        edges = [-np.inf, *range(50, 190, 20), np.inf]
        bins = (
            Bin(name, round(10 * weight * (place - 3)), (Interval(low, high, place > 0),))
            for name, weight in zip(NAMES, WEIGHTS, strict=True)
            for place, (low, high) in enumerate(pairwise(edges))
        )
        return {"learner": Scorecard(tuple(bins)), "threshold": 0}
    from xgboost import XGBClassifier

    model = XGBClassifier(n_estimators=200, max_depth=4, learning_rate=0.05).fit(table[NAMES], table.good)
    return {"learner": model, "favorable_class": 1}


def timed(count: int, settings: dict[str, Any]) -> tuple[float, pd.DataFrame]:
    table, start = applicants(count), time.process_time()
    found = gameable.exposure(table, label="good", favorable=True, features=FEATURES, **settings)
    return time.process_time() - start, found.people


def main() -> None:
    for kind in sys.argv[1:] or ("linear", "card", "trees"):
        settings = rule(kind, applicants(10_000))
        timed(200, settings)
        (short, few), (long, many) = timed(20_000, settings), timed(200_000, settings)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{kind}: {len(many):,} declined in {long:.1f} s, {long / short:.1f} times {len(few):,} "
            f"(target 12); {(many['size'] == many.size_at_least).mean():.2%} proved; "
            f"{peak:.2f} GB (target 1.5); Numba is {'' if 'numba' in sys.modules else 'not '}imported",
            flush=True,
        )


if __name__ == "__main__":
    main()
