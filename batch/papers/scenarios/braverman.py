"""Braverman and Garg 2020: a lottery can beat every fixed threshold, and leave nobody a reason to fake.

x is uniform on (0, 1), the upper half are qualified, and anyone can afford any report up to 1. A fixed
threshold then takes all or none. A threshold drawn from N(1/2, s²) makes no fake pay once s ≥ 1/√(2π), and
is right with chance Φ(|x − 1/2|/s).
"""

import numpy as np
import pandas as pd
from scipy.stats import norm

import gameable


def measure(seed: int = 0, people: int = 40_000) -> pd.DataFrame:
    x = (np.arange(people) + 0.5) / people
    fixed = [(threshold, 0.0) for threshold in (0.1, 0.3, 0.5, 0.7, 0.9, 1.0, 1.1)]
    drawn = [(0.5, lottery) for lottery in (0.1, 0.2, 0.3, 0.35, 0.4, 0.6, 0.8, 1.0)]
    rows = []
    for threshold, lottery in fixed + drawn:
        metrics = gameable.run(
            data=pd.DataFrame({"x": x, "good": x > 0.5}),
            label="good",
            favorable=True,
            features={"x": {"change": "fake", "min": 0, "max": 1}},
            standardize=False,
            weights=[1],
            threshold=threshold,
            lottery=lottery,
            fake_cost=1,
            detection=0,
            seed=seed,
        ).metrics
        expected = np.nan if lottery else 0.5
        if lottery >= norm.pdf(0):
            edge = 0.5 / lottery
            expected = norm.cdf(edge) + (norm.pdf(edge) - norm.pdf(0)) / edge
        rows.append((threshold, lottery, metrics.movers[0] / people, metrics.accuracy[0], expected))
    return pd.DataFrame(rows, columns=["threshold", "lottery", "movers", "accuracy", "accuracy_expected"])


if __name__ == "__main__":
    print(measure().to_string(index=False))
