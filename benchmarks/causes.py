"""What causes and consequences cost for a million people, as a multiple of the same round without them."""

import time
from typing import Any

import numpy as np
import pandas as pd

import gameable

# The same three columns in every case. A fixed rule makes the plain round as cheap as it can be.
CASES: dict[str, dict[str, Any]] = {
    "plain": {},
    "consequences": {"features.a.if_good": 0.1, "features.a.if_bad": -0.2},
    "hidden": {"features.c.hidden": True},
    "follows": {"features.b.follows": "0.5 * a"},
    "follows, within limits": {"features.b.follows": "0.5 * a", "features.b.max": 3},
    "follows, curved": {"features.b.follows": "log(10 + a)"},
}


def seconds(table: pd.DataFrame, settings: dict[str, Any]) -> float:
    start = time.process_time()
    features = dict.fromkeys("abc", "both")
    rule: dict[str, Any] = {"weights": [1, 1, 0], "threshold": 0}
    gameable.run(data=table, label="good", favorable=True, features=features, seed=0, **rule, **settings)
    return time.process_time() - start


def main() -> None:
    a, b, c, noise = np.random.default_rng(0).standard_normal((4, 1_000_000))
    table = pd.DataFrame({"a": a, "b": b, "c": c, "good": a + b + c + noise > 0})
    repeats = [{name: seconds(table, settings) for name, settings in CASES.items()} for _ in range(2)]
    least = {name: min(each[name] for each in repeats) for name in CASES}
    for name, taken in least.items():
        print(f"{name:25}{taken:6.2f} CPU seconds{taken / least['plain']:6.2f} times")


if __name__ == "__main__":
    main()
