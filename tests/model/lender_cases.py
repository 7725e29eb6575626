"""A made-up lender's table, and rules of each kind for it."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

INPUTS = ["income", "years"]
ABOUT = {"label": "repaid", "favorable": "yes", "features": {"income": "both", "years": "none"}}
SCORECARD = {"weights": {"income": 1, "years": 2}, "threshold": 68}
_EDGES = [-np.inf, 35, 42, 48, 54, 60, np.inf]
CARD = pd.DataFrame(
    [("income", f"[{_EDGES[place]}, {_EDGES[place + 1]})", 7 * place) for place in range(6)]
    + [("years", "[-inf, 10)", 0), ("years", "[10, inf)", 6)],
    columns=["feature", "bin", "points"],
).replace(r"\[-inf", "(-inf", regex=True)


def true_chance(table):
    return 1 / (1 + np.exp(-(table.income + 2 * table.years - 64) / 6))


def applicants(count=600, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"income": random.normal(50, 10, count), "years": random.normal(10, 2, count)})
    return table.assign(
        area=random.choice(["north", "south"], count),
        repaid=np.where(random.random(count) < true_chance(table), "yes", "no"),
    )


def pipeline():
    return make_pipeline(StandardScaler(), LogisticRegression())


def fitted(model):
    past = applicants(2000, seed=99)
    return model.fit(past[INPUTS], (past.repaid == "yes").astype(int))
