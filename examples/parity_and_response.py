"""Does demographic parity still harm the weaker group once people can improve and fake?

Harm is a fall in the group's mean real score over one round of loans. Each seed makes one population, which
meets every behaviour and both policies. Run it with `python examples/parity_and_response.py`.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import gameable

WEIGHTS = {"payments": 0.8, "savings": 0.2}
BEHAVIOURS: dict[str, dict[str, Any]] = {
    "improve": {"honest_share": 1},
    "improve and fake": {},
    "a fifth misjudge": {"perceiver_share": 0.2},
    "the weaker misjudge more": {"perceiver_share": 0.2, "groups": {"weaker": {"perceiver_share": 0.8}}},
}


def score(table: pd.DataFrame, stage: str = "") -> pd.Series:
    return sum(weight * table[stage + name] for name, weight in WEIGHTS.items())


def chance(table: pd.DataFrame) -> pd.Series:
    return special.expit((score(table) - 580) / 45)


def applicants(seed: int, people: int) -> pd.DataFrame:
    random, weaker = np.random.default_rng(seed), np.arange(people) < 0.12 * people
    level, tilt = random.normal(np.where(weaker, 540, 690), 110), random.normal(0, 60, people)
    table = pd.DataFrame({"payments": level + 0.2 * tilt, "savings": level - 0.8 * tilt})
    return table.assign(
        group=np.where(weaker, "weaker", "stronger"), repaid=random.random(people) < chance(table)
    )


def change_of_score(table: pd.DataFrame, seed: int, **settings: Any) -> float:
    """What improving and the loans together add to the weaker group's mean real score."""
    people = gameable.run(
        data=table,
        label="repaid",
        favorable=True,
        group="group",
        features={name: {"change": "both", "if_good": 75, "if_bad": -150} for name in WEIGHTS},
        standardize=False,
        outcome=chance,
        weights=WEIGHTS,
        threshold=0,
        fp_loss=4,
        anticipate="actual",
        seed=seed,
        **settings,
    ).people.query("group == 'weaker'")
    return float((score(people, "after_") - score(people, "start_")).mean())


def study(seeds: int = 20, people: int = 10_000, reaches: tuple[int, ...] = (25, 100)) -> pd.DataFrame:
    """A reach is the most points that it is worth someone's while to gain by improving."""
    cases: dict[tuple[int, str], dict[str, Any]] = {(0, "do not respond"): {"responsive_share": 0}}
    for reach in reaches:
        cost = {"cost_power": 2, "improve_cost": sum(np.square(list(WEIGHTS.values()))) / reach**2}
        cases |= {(reach, name): cost | {"detection": 0} | own for name, own in BEHAVIOURS.items()}
    rows = []
    for seed in range(seeds):
        table = applicants(seed, people)
        for case, settings in cases.items():
            parity, free = (
                change_of_score(table, seed, group_thresholds=policy, **settings)
                for policy in ("demographic_parity", "free")
            )
            rows.append((seed, *case, parity, parity - free))
    runs = pd.DataFrame(rows, columns=["seed", "reach", "people", "under parity", "less free thresholds"])
    earlier = runs.groupby(["seed", "reach"])["under parity"].shift()
    return runs.assign(**{"less the row above": runs["under parity"] - earlier})


def with_interval(values: pd.Series) -> str:
    half = stats.t.ppf(0.975, len(values) - 1) * values.sem()
    return "" if values.isna().all() else f"{values.mean():+.1f} ± {half:.1f}"


if __name__ == "__main__":
    print("The weaker group's change of score, with 95% intervals over the populations:")
    print(
        study().drop(columns="seed").groupby(["reach", "people"], sort=False).agg(with_interval).to_string()
    )
