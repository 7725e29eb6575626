"""Points tables that score two ratios with a shared parent, small enough to try every report."""

import itertools

import numpy as np
import pandas as pd

import gameable

RANGES = {"income": (10, 34), "debt": (2, 22), "price": (12, 28), "savings": (0, 7)}
RATIOS = {"dti": ("debt", "income"), "ltv": ("debt", "price")}
IMPROVE_COST, FAKE_COST = 1.5, 1.0


def with_ratios(columns):
    return {**columns, **{name: columns[above] / columns[below] for name, (above, below) in RATIOS.items()}}


def drawn_card(r, table, monotone):
    """Its rows, and a function for the points of any reports."""
    edges, scores, rows = {}, {}, [("Card confirmed", None, None)]
    for name in table:
        edges[name] = np.unique(table[name].quantile(r.uniform(0.1, 0.9, 3)).round(2) + 0.003)
        scores[name] = r.integers(0, 30, len(edges[name]) + 1)
        if monotone:
            scores[name] = np.sort(scores[name])[:: -1 if name in ("debt", *RATIOS) else 1]
        bins = (f"[{low}, {high})" for low, high in itertools.pairwise([-np.inf, *edges[name], np.inf]))
        rows += zip(itertools.repeat(name), bins, scores[name])

    def points(columns):
        return sum(scores[name][np.digitize(columns[name], edges[name])] for name in edges)

    return pd.DataFrame(rows, columns=["feature", "bin", "points"]), points


def drawn_case(seed, *, whole, monotone):
    """The settings of a run, and the card's function for points."""
    r = np.random.default_rng(seed)
    table = pd.DataFrame(
        with_ratios({name: r.integers(low, high, 60) for name, (low, high) in RANGES.items()})
    )
    card, points = drawn_card(r, table, monotone)
    features = {name: {"formula": f"{above} / {below}"} for name, (above, below) in RATIOS.items()}
    for name, (low, high) in RANGES.items():
        change = r.choice(["fake", "fake", "improve"]).item()
        features[name] = {"change": change, "min": low, "max": high, "unit": high - low, "integer": whole}
    threshold = round(np.quantile(points(table), 0.8))
    data = {"data": table.assign(good=points(table) >= threshold), "label": "good", "favorable": True}
    rule = {"features": features, "learner": card, "threshold": threshold, "detection": 0}
    costs = {"norm": ("l2", "l1")[seed % 2], "improve_cost": IMPROVE_COST, "fake_cost": FAKE_COST}
    return data | rule | costs, points


def least_costs(settings, points):
    """For each row, of all accepted reports in whole numbers."""
    grid = np.array(list(itertools.product(*(range(low, high + 1) for low, high in RANGES.values()))))
    accepted = grid[points(with_ratios(dict(zip(RANGES, grid.T, strict=True)))) >= settings["threshold"]]
    faked = np.array([settings["features"][name]["change"] == "fake" for name in RANGES])
    order, least = int(settings["norm"][1]), []
    for row in settings["data"][list(RANGES)].to_numpy():
        moves = (accepted - row) / np.ptp(list(RANGES.values()), axis=1)
        improve, fake = (np.linalg.norm(moves * kind, order, axis=1) for kind in (~faked, faked))
        least.append((IMPROVE_COST * improve + FAKE_COST * fake).min())
    return np.array(least)


def cost_ratios(settings, points):
    """Of those for whom some report pays: the cost of their move over the least. Infinite if they fail."""
    people, least = gameable.run(**settings).people, least_costs(settings, points)
    got_in = (
        points(with_ratios({name: people[f"reported_{name}"] for name in RANGES})) >= settings["threshold"]
    )
    assert got_in[people.cost > 0].all()
    return (people.cost.where(got_in, np.inf) / least)[~people.accepted_before & (least < 0.999)]
