"""Ghalme et al. 2021: a rule that was built for gaming makes more errors when it is kept secret.

x is standard normal, the upper half are qualified, and people can fake 2, so a known threshold of 2 makes no
error. Those who must guess it from their peers aim too low about half of the time, however many they see.
So the error tends to half of the qualified who have to move: (Φ(2) − 1/2)/2.
"""

import numpy as np
import pandas as pd
from scipy.stats import norm

import gameable


def measure(seed: int = 0, people: int = 10_000) -> pd.DataFrame:
    x = norm.ppf((np.arange(people) + 0.5) / people)
    told = [{"explanation": "weights"}]
    guessing = [{"explanation": "peers", "peers": peers} for peers in (3, 10, 30, 100, 300, 600)]
    rows = []
    for disclosure in told + guessing:
        metrics = gameable.run(
            data=pd.DataFrame({"x": x, "good": x >= 0}),
            label="good",
            favorable=True,
            features={"x": "fake"},
            standardize=False,
            weights=[1],
            threshold=2,
            benefit=2,
            fake_cost=1,
            detection=0,
            seed=seed,
            **disclosure,
        ).metrics
        limit = (norm.cdf(2) - 0.5) / 2 if "peers" in disclosure else 0.0
        rows.append({**disclosure, "error": 1 - metrics.accuracy[0], "error_limit": limit})
    return pd.DataFrame(rows, columns=["explanation", "peers", "error", "error_limit"])


if __name__ == "__main__":
    print(measure().to_string(index=False))
