"""Whole scenarios drawn at random, across every parameter and with extreme values among them.

A new parameter is one more line, in `OF_PEOPLE` if a group may override it and else in `OF_THE_RUN`.
Each line has its own random stream, so adding one leaves the rest of every scenario as it was.
"""

import random
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from gameable import FirstMover, Imitator, Move
from gameable.data.models.cards.reading import as_scorecard
from gameable.model.presets import PRESETS


class Reckless(FirstMover):
    def plan(self, belief):
        return Move(*self.rng.normal(0, 1, (2, len(self.real))))


class Contrary(Imitator):
    vectorized = True

    def imitate(self, own, peers):
        return Move(own.improve - peers.plan.improve, own.fake - peers.plan.fake)


def cubic_cost(real, improve, fake):
    return ((2 * np.abs(improve) + np.abs(fake)) ** 3 / (1 + np.nan_to_num(real**2)) ** 1.5).sum(axis=1)


def first_counts(real):
    return 0.5 + np.arctan(real.select_dtypes("number").iloc[:, 0].astype(float).fillna(0)) / 4


OF_PEOPLE = {
    "imitator_share": [0.2, 0.3, 0.5, 1],
    "perceiver_share": [0.2, 0.3, 0.5, 1],
    "imitation": [0, 0.3, 1],
    "prelec_gamma": [1e-3, 0.3, 1, 2, 100],
    "benefit": [0, 0.3, 5, 1e4, 1e100],
    "improve_cost": [0, 0.2, 1, 1e100],
    "cost_ratio": [0, 0.1, 2],
    "fake_cost": [0, 0.1, 5],
    "penalty": [0, 0.5, 1e100],
    "norm": ["l1", "l2"],
    "cost_power": [1, 2],
    "budget": [0, 0.05, 0.5, 10, None],
    "budget_on": ["distance", "cost", "score"],
    "margin": [1e-9, 0.05, 1],
    "know_decision": [True, False],
    "feedback_noise": [0, 0.1, 5],
    "cost_spread": [0.5, 10],
    "responsive_share": [0, 0.6],
    "honest_share": [0.4, 1],
    "caution": [1e-9, 0.1, 50],
}
OF_THE_RUN = {
    "standardize": [True, False],
    "label_noise": [1e-300, 0.1, 10],
    "population_seed": [0, 7],
    "network": ["random", "small-world", "scale-free"],
    "network_degree": [1, 3, 1000],
    "homophily": [0.5, 1],
    "agent_classes": [Reckless, {Reckless: 0.3, Contrary: 0.5}],
    "detection": [0, 1e-9, 0.2, 1, 3, 1000],
    "detection_scale": [1e-100, 0.2, 50],
    "enforce": [True],
    "cutoff": [1e-9, 0.3, 0.8],
    "threshold_shift": [-0.1, 0.1, 1e6],
    "anticipate": ["none", "rational", "actual"],
    "explanation": ["counterfactual", "reasons", "reasons", "peers", "peers", "none"],
    "reasons": [1, 2, 100],
    "peers": [1, 5, 100],
    "lottery": [0.05, 10],
    "capacity": [1, 5, 15],
    "accepted_leave": [True],
    "currency": ["€", "none"],
    "cost": [cubic_cost],
    "outcome": [first_counts],
    "tp_gain": [0, 3],
    "fp_loss": [0, 4],
    "holdout": [0.3, 0.999],
    "retrain_every": [1, 1, 2],
    "turnover": [0.3, 1],
    "selective_labels": [True],
    "track_people": [True],
}
_OFTEN = ("imitator_share", "perceiver_share", "retrain_every", "enforce", "explanation")
_SELDOM = ("cost", "caution", "lottery")  # they are slow


def draw_scenario(seed):
    draw = random.Random(seed)
    settings = _some(seed, OF_PEOPLE | OF_THE_RUN) | {"rounds": draw.choice([1, 1, 2, 3])}
    people = draw.choice([1, 2, 5, 20, 40, 40, 40])
    on_table = draw.random() < 0.55
    settings |= _table(draw, people) if on_table else _preset(draw, people)
    numeric = settings.pop("numeric")
    if draw.random() < 0.4:
        settings["groups"] = {group: _some(f"{seed} {group}", OF_PEOPLE) for group in "AB"}
        settings |= {"group": "group"} if on_table else {}
    if draw.random() < 0.1:
        graph = nx.gnp_random_graph(settings["n_people"], 0.2, seed=seed, directed=draw.random() < 0.5)
        settings["network"] = graph
    settings |= _rule(draw, numeric, settings)
    settings |= _lies(random.Random(f"{seed} lies"), numeric, settings)
    if on_table and (cards := random.Random(f"{seed} card")).random() < 0.2:
        settings = _with_points_table(cards, numeric, settings)
    settings |= _causes(random.Random(f"{seed} causes"), numeric, settings)
    settings |= _by_group(random.Random(f"{seed} by group"), settings)
    if on_table:
        settings |= _about_rows(random.Random(f"{seed} rows"), settings)
    return _reconciled(settings)


def _some(seed, options):
    draws = {name: random.Random(f"{seed} {name}") for name in options}
    chosen = [
        name
        for name in options
        if draws[name].random() < (0.45 if name in _OFTEN else 0.1 if name in _SELDOM else 0.18)
    ]
    return {name: draws[name].choice(options[name]) for name in chosen}


def _reconciled(settings):
    """Without the clashes that are refused at once, as a refused scenario tests nothing else."""
    usual = PRESETS[settings["preset"]].settings if "preset" in settings else {}
    for own in (settings, *settings.get("groups", {}).values()):
        shares = usual | settings | own
        if shares.get("imitator_share", 0) + shares.get("perceiver_share", 0) > 1:
            own["perceiver_share"] = 1 - shares["imitator_share"]
    learner = settings.get("learner")
    if "weights" in settings or ("weights" in usual and learner is None):
        settings.pop("retrain_every", None)
    if not (isinstance(learner, str | None) or hasattr(learner, "predict_proba")):
        settings.pop("cutoff", None)
    if capacity := (usual | settings).get("capacity"):
        settings["capacity"] = min(capacity, settings["n_people"])
    if "test_data" in settings:
        settings.pop("holdout", None)
    if any(
        each.get("blank") or name in ("town", "phone") for name, each in settings.get("features", {}).items()
    ):
        settings.pop("cost", None)
    return settings


def _feature(draw, low, high):
    options = {
        "change": ["both", "improve", "fake", "none"],
        "direction": ["up", "down"],
        "min": [low],
        "max": [high],
        "integer": [True],
        "unit": [high - low, 1.0],
    }
    return {key: draw.choice(values) for key, values in options.items() if draw.random() < 0.3}


def _lies(draw, numeric, settings):
    """Switches, checks, formulas and money, on top of the features that were drawn."""
    features, more = settings.get("features", {}), {}
    keys = {
        "fake_unit": [0.5, 1e4],
        "step": [2],
        "disclose": [False],
        "check_rate": [0.1, 1],
        "catch_rate": [0.5],
        "check_cost": [0.2],
    }
    for name in (name for name in numeric if name in features):
        features[name] |= {key: draw.choice(values) for key, values in keys.items() if draw.random() < 0.2}
    if "data" not in settings:
        return {"amount": numeric[0]} if draw.random() < 0.2 else {}
    frame = settings["data"]
    if "town" in features and draw.random() < 0.7:
        features["town"] = {
            "change": "fake",
            "blank": draw.choice(["fixed", "fill"]),
            "check_rate": draw.choice([0, 0.1]),
        }
    if "income" in features and draw.random() < 0.5:
        features["income"] |= {
            "blank": draw.choice(["fill", "withhold", "both"]),
            "switch": draw.choice([0.01, 0.25]),
        }
    if features and draw.random() < 0.4:
        frame["phone"], features["phone"] = np.resize([0, 1, 1], len(frame)), {"change": "fake"}
    if features and draw.random() < 0.4:
        frame["price"] = np.resize([2e4, 3e4, 5e4], len(frame))
        frame["ratio"], features["ratio"] = frame.price / frame.income, {"formula": "price / income"}
    if draw.random() < 0.2:
        more["amount"] = "income"
    if draw.random() < 0.15:
        more["test_data"] = frame[::-1].reset_index(drop=True)
    return more


def _causes(draw, numeric, settings):
    """Consequences, a feature that follows another, and a hidden cause."""
    features, last = settings.get("features"), numeric[-1]
    if features is None or draw.random() < 0.55:
        return {}
    if draw.random() < 0.5:
        features[last] = features.get(last, {}) | {
            "if_good": draw.choice([0, 2]),
            "if_bad": draw.choice([-4, -1e6]),
        }
    if "data" not in settings or draw.random() < 0.3:
        return {}
    parents = numeric[:1] if len(numeric) > 1 else []
    if draw.random() < 0.6 or not parents:
        for frame in (settings["data"], settings.get("test_data", {})):
            frame["effort"] = np.resize([0.0, 1, 3], len(settings["data"]))
        features["effort"] = {"hidden": True, "direction": draw.choice(["any", "up"])}
        parents.append("effort")
    for own in (settings, *settings.get("groups", {}).values()):
        for name in _SELDOM:  # their searches would each hold a search over the causes
            own.pop(name, None)
    if "price" in settings["data"] or "phone" in features:  # and so would a rehearsal with these
        settings.pop("anticipate", None)
    link = draw.choice(["2 * {}", "-{}", "log(1 + max({}, 0))"])
    features[last] |= {"follows": " + ".join(link.format(f"`{name}`") for name in parents)}
    return {}


def _by_group(draw, settings):
    if "groups" not in settings or "capacity" in settings or draw.random() < 0.5:
        return {}
    settings["groups"]["B"]["threshold_shift"] = draw.uniform(-0.2, 0.3)
    return {"group_thresholds": draw.choice(["same", "free", "demographic_parity", "equal_opportunity"])}


def _about_rows(draw, settings):
    """Knock-outs, weights and unknown outcomes."""
    frames, more = [settings[name] for name in ("data", "test_data") if name in settings], {}
    if draw.random() < 0.25:
        more["knockouts"] = [draw.choice(["income < 15000", "`late payments` > 3", "town is blank"])]
    if draw.random() < 0.2 and "capacity" not in settings:
        more["sample_weight"] = "copies"
        for frame in frames:
            frame["copies"] = np.resize([1, 2, 1, 3], len(frame))
    if draw.random() < 0.2:
        for frame in frames:
            frame["outcome"] = frame.outcome.mask(frame.outcome.duplicated() & (frame.index % 3 == 0))
    return more


def _preset(draw, people):
    preset = draw.choice(list(PRESETS))
    names = list(PRESETS[preset].population.features)
    features = {name: _feature(draw, 0.0, draw.choice([1.0, 1e5])) for name in names if draw.random() < 0.3}
    return {"preset": preset, "n_people": people, "features": features, "numeric": names}


def _table(draw, people):
    rows, numbers = max(people, 8), np.random.default_rng(draw.randrange(10**9))
    merit = numbers.normal(size=rows)
    frame = pd.DataFrame(
        {
            "income": np.exp(10 + merit / 2 + numbers.normal(size=rows) / 3),
            "late payments": numbers.poisson(np.exp(1 - merit / 2)),
            "=ratio.1": numbers.random(rows) * 1e-4,
            "town": numbers.choice(["Aue", "<b>", "Ely"], rows),
            "group": np.resize(["A", "B", "B", "C"], rows),
            "outcome": np.where(merit > np.quantile(merit, draw.choice([0.1, 0.5, 0.9])), "yes", "no"),
        }
    )
    if draw.random() < 0.4:
        for name in ("income", "town"):
            frame[name] = frame[name].mask(numbers.random(rows) < 0.2)
    if draw.random() < 0.2:
        frame.loc[0, "income"] = 1e12
    numeric = ["income", "late payments", "=ratio.1"]
    settings = {
        "data": frame,
        "label": "outcome",
        "favorable": "yes",
        "n_people": draw.choice([people, rows]),
    }
    if draw.random() < 0.6:
        numeric = numeric[: draw.randint(1, 3)]
        limits = {name: [float(each) for each in frame[name].quantile([0.1, 0.9])] for name in numeric}
        settings["features"] = {name: _feature(draw, *limits[name]) for name in numeric}
        if "late payments" in numeric and draw.random() < 0.3:
            frame.loc[1::5, "late payments"] = -9
            settings["features"]["late payments"]["missing_codes"] = [-9]
        settings["features"] |= {"town": {}} if draw.random() < 0.5 else {}
    return settings | {"numeric": numeric}


def _rule(draw, numeric, settings):
    kind = draw.choice(["default"] * 4 + ["named"] * 4 + ["scorecard"] * 2 + ["own"] * 2 + ["trees"])
    if kind == "named":
        return {"learner": draw.choice(["logistic", "svm", "simplex-logistic", "optimal"])}
    if kind == "trees":
        return {"learner": draw.choice(["forest", "boosting", "boosting"])}
    if kind == "scorecard":
        weights = {name: draw.choice([0, 1, 1, -1, 1e-4]) for name in numeric}
        return {"weights": weights, "threshold": draw.choice([0, 0.5, 3, 60])}
    if kind == "default":
        return {}
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()), numeric),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    last = draw.choice([LogisticRegression(), RidgeClassifier(), DecisionTreeClassifier(max_depth=3)])
    return {"learner": make_pipeline(encoder, last)}


def _with_points_table(draw, numeric, settings):
    """With a card as the rule, and without what a card refuses."""
    frame, features, rows = settings["data"], settings.get("features"), []
    for name in [*numeric, *["ratio"] * ("ratio" in frame and draw.random() < 0.5)]:
        edges = [-np.inf, *frame[name].quantile([0.2, 0.5, 0.8]).dropna().unique(), np.inf]
        bins = [f"[{low}, {high})" for low, high in pairwise(edges)]
        rows += [(name, each, draw.choice([0, 5, 10, 20])) for each in (*bins, "Missing")]
    if features is None or "town" in features:
        rows += [("town", "Aue", 10), ("town", "Any other value", 0), ("town", "Missing", 5)]
    card = as_scorecard(pd.DataFrame(rows, columns=["feature", "bin", "points"]))
    for own in (settings, *settings.get("groups", {}).values()):
        if own.get("budget_on") == "score":
            del own["budget_on"]
    kept = {name: each for name, each in settings.items() if name not in ("weights", "retrain_every", "cost")}
    return kept | {"learner": card, "threshold": draw.choice([8, 12]) * len(card.by_feature)}
