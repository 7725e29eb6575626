"""The user study of Ebrahimi et al. 2025: how people split ten hours over features of unequal weight.

People in the model take the cheapest way to a line. The best use of ten hours is the cheapest way to the
farthest line that ten hours reach, so people start ever further back, and the last who moves is read off.
"""

from typing import Any

import numpy as np
import pandas as pd

import gameable

GAMMAS = {
    (0.78, 0.22): (1, 0.8, 0.649, 0.647, 0.5, 0.3),
    (0.6, 0.15, 0.15, 0.1): (1, 0.8, 0.56, 0.55, 0.5, 0.3),
}


def hours(points: Any) -> Any:
    """An hour adds 5 points to a feature for four hours, 2.5 for the next four, and then 1."""
    return np.maximum.reduce([points / 5, 4 + (points - 20) / 2.5, 8 + (points - 30)])


def allocation(weights: tuple[float, ...], gamma: float, people: int) -> Any:
    names = [f"x{number}" for number in range(len(weights))]
    table = pd.DataFrame(dict.fromkeys(names, -np.linspace(15, 30, people)))
    everyone = gameable.run(
        data=table.assign(good=table.index % 2),  # a given rule never reads the label
        label="good",
        favorable=1,
        features={name: {"change": "improve", "direction": "up"} for name in names},
        standardize=False,
        weights=list(weights),
        threshold=0,
        perceiver_share=1,
        prelec_gamma=gamma,
        cost=lambda real, improve, fake: hours(improve).sum(axis=1),
        budget=10,
        budget_on="cost",
        benefit=100,
    ).people
    last = everyone[everyone.action != "stayed"].iloc[-1]
    return hours(np.array([last[f"real_{name}"] - last[f"start_{name}"] for name in names]))


def measure(seed: int = 0, people: int = 400) -> pd.DataFrame:
    """Nothing is drawn, so every seed gives the same."""
    rows = [
        (len(weights), gamma, number + 1, weights[number], spent)
        for weights, gammas in GAMMAS.items()
        for gamma in gammas
        for number, spent in enumerate(allocation(weights, gamma, people))
    ]
    return pd.DataFrame(rows, columns=["features", "gamma", "feature", "weight", "hours"])


if __name__ == "__main__":
    print(measure().to_string(index=False))
