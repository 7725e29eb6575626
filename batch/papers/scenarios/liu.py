"""Liu et al. 2018: lending to two groups at equal rates can lower the scores of the one it is meant to help.

A repaid loan earns the lender 1 and the borrower 75 points; a default costs them 4 and 150. So a loan pays
the lender above a chance of 4/5, and the borrower above 2/3.

In the made-up population a group's chances are uniform on (low, high). A threshold t accepts a share
r = (high − t)/(high − low), whose scores change by r·(225·(high + t)/2 − 150) in the mean of the group.
Free thresholds are 4/5. Under demographic parity the mean of t over people is 4/5. Under equal opportunity
the mean of 1/t over the qualified is 5/4.

`data` is the published table, with `group`, `score`, `percent_at_or_below` and `percent_bad`. To use it, run
`python liu.py PATH`.
"""

import sys

import numpy as np
import pandas as pd
from scipy.optimize import brentq

import gameable

SHARE, LOW, HIGH = np.array([0.1, 0.9]), np.array([0.0, 0.75]), np.array([0.9, 1.0])
PUBLISHED_SHARES = {"Black": 0.1207, "White": 0.8793}
# What the authors' code gives: each group's rate of acceptance, and its mean change of score.
PUBLISHED = {
    "free": ([0.168, 0.663], [8.9, 42.8]),
    "demographic_parity": ([0.577, 0.577], [-16.7, 39.2]),
    "equal_opportunity": ([0.357, 0.626], [6.5, 41.4]),
}


def made_up(slices: int = 2000) -> pd.DataFrame:
    chance = np.ravel(LOW[:, None] + np.outer(HIGH - LOW, (np.arange(slices) + 0.5) / slices))
    group, share = np.repeat(["Weaker", "Stronger"], slices), np.repeat(SHARE / slices, slices)
    return pd.DataFrame({"group": group, "score": 300 + 550 * chance, "chance": chance, "share": share})


def closed_form(policy: str) -> tuple[np.ndarray, np.ndarray]:
    def at_true_positive_rate(rate: float) -> np.ndarray:
        return np.sqrt(HIGH**2 - rate * (HIGH**2 - LOW**2))

    t = np.full(2, 0.8)
    if policy == "demographic_parity":
        t = HIGH - (HIGH - LOW) * (SHARE @ HIGH - 0.8) / (SHARE @ (HIGH - LOW))
    if policy == "equal_opportunity":
        qualified = SHARE * (HIGH + LOW) / 2
        t = at_true_positive_rate(
            brentq(lambda rate: qualified @ (5 - 4 / at_true_positive_rate(rate)), 0, 0.99)
        )
    accepted = (HIGH - t) / (HIGH - LOW)
    return accepted, accepted * (225 * (HIGH + t) / 2 - 150)


def published(data: pd.DataFrame, slices: int = 20) -> pd.DataFrame:
    """Each score is cut into slices, so that a threshold can pass through the people who share it."""
    scores = data.sort_values(["group", "score"])
    within = scores.groupby("group").percent_at_or_below.diff().fillna(scores.percent_at_or_below) / 100
    share = within * scores.group.map(PUBLISHED_SHARES) / slices
    scores = scores.assign(chance=1 - scores.percent_bad / 100, share=share)
    return pd.concat(scores.assign(score=scores.score + each / 100) for each in np.arange(slices) / slices)


def measure(seed: int = 0, data: pd.DataFrame | None = None) -> pd.DataFrame:
    kinds = made_up() if data is None else published(data)
    # Each kind of person is a row that repays and a row that does not, weighed by their chance.
    table = pd.concat(
        kinds.assign(repaid=repaid, weight=1e6 * kinds.share * chance)
        for repaid, chance in ((True, kinds.chance), (False, 1 - kinds.chance))
    )
    rows = []
    for policy in PUBLISHED:
        run = gameable.run(
            data=table[["group", "score", "repaid", "weight"]],
            label="repaid",
            favorable=True,
            group="group",
            sample_weight="weight",
            features={"score": {"change": "none", "if_good": 75, "if_bad": -150}},
            weights=[1],
            threshold=0,
            fp_loss=4,
            group_thresholds=policy,
            seed=seed,
        )
        groups = run.groups.set_index("group").loc[kinds.group.unique()]
        accepted, change = closed_form(policy) if data is None else PUBLISHED[policy]
        found = {"accepted": groups.acceptance_rate, "accepted_expected": accepted}
        found |= {"change": groups.mean_consequence_score, "change_expected": change}
        rows.append(pd.DataFrame({"policy": policy, **found}).reset_index())
    return pd.concat(rows, ignore_index=True).assign(published=data is not None)


if __name__ == "__main__":
    print(measure(0, *map(pd.read_csv, sys.argv[1:])).to_string(index=False))
