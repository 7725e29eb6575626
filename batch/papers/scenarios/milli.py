"""Milli et al. 2019: what a stricter threshold gains the institution, the qualified pay for.

x is uniform on (0, 1), and is the chance both of a good outcome and of being in group A, so B starts lower.
The burden is the mean of cost·(t − x)⁺ over the qualified, whose density is 2x in all, 3x² in A and
6x(1 − x) in B. The thresholds run from the best one without gaming to the best one with it.
"""

import numpy as np
import pandas as pd

import gameable


def measure(seed: int = 0, people: int = 200_000, cost: float = 4) -> pd.DataFrame:
    x, luck, birth = np.random.default_rng(seed).random((3, people))
    table = pd.DataFrame({"x": x, "good": luck < x, "group": np.where(birth < x, "A", "B")})
    rows = []
    for t in np.linspace(0.5, 0.5 + 1 / cost, 5):
        run = gameable.run(
            data=table,
            label="good",
            favorable=True,
            group="group",
            features={"x": "fake"},
            standardize=False,
            weights=[1],
            threshold=t,
            fake_cost=cost,
            detection=0,
            seed=seed,
        )
        burdens = run.groups.set_index("group").social_burden
        rows.append(
            {
                "threshold": t,
                "accuracy": run.metrics.accuracy[0],
                "accuracy_expected": 0.75 - (0.5 + 1 / cost - t) ** 2,
                "burden": run.metrics.social_burden[0],
                "burden_expected": cost * t**3 / 3,
                "burden_a": burdens["A"],
                "burden_a_expected": cost * t**4 / 4,
                "burden_b": burdens["B"],
                "burden_b_expected": cost * (t**3 - t**4 / 2),
            }
        )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    print(measure().to_string(index=False))
