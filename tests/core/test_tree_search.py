"""The exact search on trees, against trying every report on the model itself."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from gameable.core.exposure.reach import Reach
from gameable.core.moves.costs import Costs
from gameable.core.people.frames import Cases
from gameable.core.people.population import People
from gameable.core.rules.learners import learn
from gameable.core.rules.training import Training
from gameable.model.scenario import prepare

MOVING = {"income": (0, 14), "debt": (-2, 9), "cards": (0, 4)}
NUMBERS = [*MOVING, "age", "burden"]
KNOCKOUTS = ["burden > 0.75", "income - 2 * cards <= 1", "debt == 3", "town == 'east'"]
PEOPLE = 25


def applicants(seed, count=400):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {name: rng.integers(low, high + 1, count) * 1.0 for name, (low, high) in MOVING.items()}
    )
    table["age"] = rng.integers(20, 60, count)
    table["town"] = pd.Categorical(
        rng.choice(["west", "north", "south", "east"], count, p=[0.4, 0.3, 0.2, 0.1])
    )
    merit = table.income / 3 - table.debt / 2 + np.sin(2 * table.cards) + table.age / 30
    merit += (table.town == "north") * (table.cards - 2)
    table.loc[rng.random(count) < 0.1, "debt"] = np.nan
    table["burden"] = burden(table).round(2)
    return table, (merit + rng.logistic(size=count) > 2.5).astype(int)


def burden(table):
    return (table.debt / table.income).replace([np.inf, -np.inf], np.nan)


def encoded(model, *numeric):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), *numeric)
    return make_pipeline(make_column_transformer((numbers, NUMBERS), (OneHotEncoder(), ["town"])), model)


def library(name, kind, **settings):
    return lambda: getattr(pytest.importorskip(name), kind)(**settings)


def xgboost(**settings):
    return library(
        "xgboost", "XGBClassifier", n_estimators=25, max_depth=3, enable_categorical=True, **settings
    )


def lightgbm(**settings):
    small = {"min_data_per_group": 5, "min_child_samples": 5, "verbose": -1}
    return library("lightgbm", "LGBMClassifier", n_estimators=25, num_leaves=8, **small, **settings)


def catboost(**settings):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return library(
        "catboost",
        "CatBoostClassifier",
        iterations=200 if len(settings) == 1 else 25,
        depth=3,
        **quiet,
        **settings,
    )


def forest():
    return RandomForestClassifier(6, random_state=0)  # its votes are often tied


MODELS = {
    "xgboost": xgboost(),
    "xgboost, 0 is blank": xgboost(missing=0.0),
    "lightgbm": lightgbm(),
    "lightgbm, 0 is blank": lightgbm(zero_as_missing=True),
    "catboost": catboost(cat_features=["town"]),
    "catboost, one-hot": catboost(cat_features=["town"], one_hot_max_size=9, grow_policy="Depthwise"),
    "tree": lambda: encoded(DecisionTreeClassifier(random_state=0)),
    "scaled forest": lambda: encoded(forest(), StandardScaler(), FunctionTransformer(np.negative)),
    "extra trees": lambda: encoded(ExtraTreesClassifier(6, max_depth=6, random_state=0)),
    "binned booster": lambda: encoded(
        GradientBoostingClassifier(n_estimators=20, random_state=0), KBinsDiscretizer(4, strategy="uniform")
    ),
    "histogram booster": lambda: HistGradientBoostingClassifier(max_iter=20, max_depth=3),
    "own threshold": lambda: FixedThresholdClassifier(xgboost()(), threshold=0.7),
    "forest": lambda: "forest",
    "boosting": lambda: "boosting",
}


def fitted(name, table, good):
    model = MODELS[name]()
    return model if isinstance(model, str) else model.fit(table, good)


def declined(model, table, good, *, whole=True, formula=False, **settings):
    """The rule, and some of those whom it declines."""
    features = {
        name: {"change": "fake", "min": low, "max": high, "integer": whole, "unit": 2.0 + place}
        for place, (name, (low, high)) in enumerate(MOVING.items())
    }
    features |= {name: {"change": "none"} for name in ("age", "town", "burden")}
    features["burden"] |= {"formula": "debt / income" if formula else ""}
    features["cards"] |= {"direction": "up"}
    data = {"data": table.assign(good=good), "label": "good", "favorable": 1, "features": features}
    setup = prepare(None, {"learner": model, "favorable_class": 1, **data, **settings})
    people = People.arriving(setup.source, setup.source.draw(0, len(table)))
    rule = learn(Training(people), setup.parameters)
    return rule, people.only(np.flatnonzero(~rule.accepts(people, people.real))[:PEOPLE])


def accepted_changes(rule, people, tried):
    """For each person, every change to the values `tried` that the rule accepts."""
    cases, grid = Cases.of(people, people.real), np.array(list(product(*tried)))
    owner = np.repeat(np.arange(len(cases)), len(grid))
    own = cases.take(owner)
    values = own.values.copy()
    values[:, :3] = np.where(
        np.isnan(np.tile(grid, (len(cases), 1)) + values[:, :3]),
        values[:, :3],
        np.tile(grid, (len(cases), 1)),
    )
    report = own.changed(values)
    kept = np.isnan(report.values).sum(axis=1) <= np.isnan(own.values).sum(axis=1)
    accepted = rule.approves(report) & kept & (values[:, 2] >= own.values[:, 2])
    changes = np.nan_to_num(values - own.values)[:, :3]
    return [changes[accepted & (owner == person)] for person in range(len(cases))]


def reach_of(people):
    cases = Cases.of(people, people.real)
    return Reach.within_limits(cases, np.fmax(np.abs(cases.values), 3.0), people.source.schema.space.fakeable)


def check_sizes(rule, people, changes, error=1e-9):
    reach = reach_of(people)
    sizes = np.array(
        [
            np.abs(each / base[:3]).max(axis=1).min(initial=9)
            for each, base in zip(changes, reach.base, strict=True)
        ]
    )
    lies = rule.smallest_lies(reach)
    found = np.isfinite(lies.size)
    np.testing.assert_allclose(lies.size, np.where(sizes <= 1, sizes, np.inf), atol=error)
    np.testing.assert_array_equal(lies.at_least, lies.size)
    np.testing.assert_allclose(reach.size_of(lies.values)[found], lies.size[found], atol=1e-8)
    assert rule.approves(reach.report(lies.values))[found].all()
    assert found.sum() > 5


def check_moves(rule, people, changes, power, error=1e-9):
    shortest = [np.linalg.norm(each / [2, 3, 4], power, axis=1).min(initial=np.inf) for each in changes]
    way = rule.boundary(people, np.ones((1, people.count), dtype=bool))
    move = way.best_move(way.shortfall(people.real), Costs().effort_only(), people.position).total
    accepted = rule.accepts(people, people.real + people.position.followed(move))
    np.testing.assert_allclose(
        np.where(accepted, np.linalg.norm(move, power, axis=-1), np.inf)[0], shortest, atol=error
    )


WHOLE_NUMBERS = [range(low, high + 1) for low, high in MOVING.values()]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("policy", [False, True], ids=["plain", "formula and knock-outs"])
def test_whole_numbers_equal_enumeration(name, policy):
    seed = list(MODELS).index(name)
    table, good = applicants(seed)
    power = 1 + (seed + policy) % 2
    settings = {"formula": True, "knockouts": KNOCKOUTS} if policy else {}
    rule, people = declined(fitted(name, table, good), table, good, norm=f"l{power}", **settings)
    changes = accepted_changes(rule, people, WHOLE_NUMBERS)
    check_sizes(rule, people, changes)
    check_moves(rule, people, changes, power)
