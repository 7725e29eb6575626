"""Fonseca et al. 2023: with limited places, the more people follow the advice, the less often it works.

x is uniform on (0, 1), with places for the top tenth. The rejected who can afford it aim a `margin` past the
cutoff, so a share of reach − margin move. They overtake only the holders within that margin of the cutoff,
and draw lots for those places.
"""

import numpy as np
import pandas as pd

import gameable


def measure(seed: int = 0, people: int = 10_000, margin: float = 0.05) -> pd.DataFrame:
    x = (np.arange(people) + 0.5) / people
    summary = gameable.sweep(
        data=pd.DataFrame({"x": x, "good": x > 0.9}),
        label="good",
        favorable=True,
        features={"x": "fake"},
        standardize=False,
        weights=[1],
        threshold=0,
        capacity=people // 10,
        margin=margin,
        fake_cost=1,
        detection=0,
        vary={"benefit": [0.075, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5]},
        replicates=1,
        seed=seed,
        workers=1,
    ).summary
    reach = summary.benefit  # since a unit of faking costs 1
    return pd.DataFrame(
        {
            "reach": reach,
            "movers": summary.movers / people,
            "movers_expected": reach - margin,
            "reliability": summary.recourse_reliability,
            "reliability_expected": np.minimum(1, margin / (reach - margin)),
        }
    )


if __name__ == "__main__":
    print(measure().to_string(index=False))
