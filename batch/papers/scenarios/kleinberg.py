"""Kleinberg and Raghavan 2020: a rule that weighs two measures about evenly makes people do the real work.

A teacher sees test = 3·cheat + 2·study and homework = 2·study + 3·copy, and none of the three efforts, which
add up to the cost. With a weight w on the test, an hour brings 3w by cheating, 2 by studying and 3(1 − w) by
copying. So people study exactly when w is between 1/3 and 2/3.
"""

import numpy as np
import pandas as pd

import gameable

EFFORTS = ("cheat", "study", "copy")


def measure(seed: int = 0, people: int = 2000) -> pd.DataFrame:
    test, homework = np.random.default_rng(seed).standard_normal((2, people))
    table = pd.DataFrame({"test": test, "homework": homework, "good": test + homework > 0})
    rows = []
    for weight in sorted([*np.linspace(0, 1, 11), 0.33, 0.34, 0.66, 0.67]):
        everyone = gameable.run(
            data=table.assign(**dict.fromkeys(EFFORTS, 0.0)),
            label="good",
            favorable=True,
            features={
                "test": {"change": "none", "follows": "3 * cheat + 2 * study"},
                "homework": {"change": "none", "follows": "2 * study + 3 * copy"},
                **{name: {"hidden": True, "direction": "up"} for name in EFFORTS},
            },
            standardize=False,
            weights={"test": weight, "homework": 1 - weight},
            threshold=0,
            norm="l1",
            seed=seed,
        ).people
        hours = np.array([everyone[f"real_{name}"].sum() for name in EFFORTS])
        best = np.eye(3)[np.argmax([3 * weight, 2, 3 * (1 - weight)])]
        rows.append((weight, *hours / hours.sum(), *best))
    return pd.DataFrame(rows, columns=["weight", *EFFORTS, *(f"{name}_expected" for name in EFFORTS)])


if __name__ == "__main__":
    print(measure().to_string(index=False))
