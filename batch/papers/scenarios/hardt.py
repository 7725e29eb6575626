"""Hardt et al. 2016: a threshold that expects the response wins back the accuracy that gaming takes.

x is uniform on (0, 1) and is the chance of a good outcome, so the best accuracy is 3/4, at x = 1/2. People
who fake up to a `reach` lower the real bar by as much, and accuracy by its square.
"""

import numpy as np
import pandas as pd

import gameable


def measure(seed: int = 0, people: int = 50_000) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    x = random.random(2 * people)
    table = pd.DataFrame({"x": x, "good": random.random(2 * people) < x})
    rows = []
    for reach in (0.05, 0.1, 0.2, 0.3, 0.4, 0.5):
        for anticipate, expected in (("none", 0.75 - reach**2), ("rational", 0.75)):
            run = gameable.run(
                data=table[:people],
                test_data=table[people:],
                label="good",
                favorable=True,
                features={"x": "fake"},
                standardize=False,
                weights=[1],
                threshold=0.5,
                anticipate=anticipate,
                fake_cost=1 / reach,
                detection=0,
                seed=seed,
            )
            rows.append((reach, anticipate, run.rules.threshold[0], run.metrics.accuracy[0], expected))
    return pd.DataFrame(rows, columns=["reach", "anticipate", "threshold", "accuracy", "accuracy_expected"])


if __name__ == "__main__":
    print(measure().to_string(index=False))
