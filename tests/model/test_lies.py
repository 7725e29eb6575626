"""Switches, checks, units of faking and formulas, against enumeration and a general solver."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import gameable
from gameable import InputError

PLAIN = {"label": "y", "favorable": True, "standardize": False, "feedback_noise": 0}


def applicants(seed=0, count=150):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(count, 3)), columns=["a", "b", "score"])
    table["job"] = random.choice(["fixed", "free", "none"], count)
    table["home"] = random.choice(["own", "rent"], count)
    table["phone"] = random.integers(2, size=count)
    merit = (
        table.a - table.b + table.score + table.phone + 1.5 * (table.job == "fixed") + (table.home == "own")
    )
    table["y"] = merit + random.logistic(size=count) > 2
    return table.assign(score=table.score.mask(random.random(count) < 0.2))


def fitted(table):
    encode = make_column_transformer(
        (OneHotEncoder(), ["job", "home"]), remainder=SimpleImputer(add_indicator=True)
    )
    return make_pipeline(encode, LogisticRegression()).fit(table.drop(columns="y"), table.y)


def stage(people, name, columns):
    return people[[f"{name}_{each}" for each in columns]].set_axis(columns, axis="columns")


@pytest.mark.parametrize("seed", range(6))
def test_the_best_lie_is_that_of_enumeration(seed):
    random, table = np.random.default_rng(seed), applicants(seed)
    model, inputs = fitted(table), list(table.columns[:-1])
    rate = dict(zip(inputs, random.choice([0, 0.05, 0.2], 6), strict=True))
    length = dict(zip(inputs, random.choice([0.25, 0.25, 0.5], 6), strict=True))
    unit, norm, detection = random.choice([1.0, 3.0]), random.choice(["l1", "l2"]), random.choice([0, 0.5])
    features = {name: {"change": "fake", "check_rate": rate[name], "switch": length[name]} for name in inputs}
    features["a"]["fake_unit"] = unit
    features["score"] |= {"change": "none", "blank": "both", "min": -1, "max": 1}
    costs = {"fake_cost": 0.6, "penalty": 0.5, "norm": norm, "detection": detection}
    people = gameable.run(data=table, features=features, learner=model, **PLAIN, **costs).people

    def loss(faked, names):
        missed = np.prod([1 - rate[name] for name in names]) * (
            1 - np.minimum(faked, 1) ** 2 * bool(detection)
        )
        return 0.6 * faked + (1 - missed) * 1.5

    order = 1 if norm == "l1" else 2
    start = table[inputs]
    slope = {
        name: np.diff(
            model.decision_function(pd.concat([start[:1], start[:1].assign(**{name: start[name][0] + 1})]))
        )[0]
        for name in "ab"
    }
    other_score = np.where(start.score.isna(), 1.0, np.nan)
    options = {
        "job": [None, "fixed", "free", "none"],
        "home": [None, "own", "rent"],
        "phone": [None, 0, 1],
        "score": [None, other_score],
    }
    least = np.full(len(table), np.inf)
    for choice in product(*options.values()):
        lies = {name: value for name, value in zip(options, choice, strict=True) if value is not None}
        gap = np.maximum(-model.decision_function(start.assign(**lies)), 0)
        for numeric in ("", "a", "b", "ab"):
            gain = np.linalg.norm(
                [slope[name] * (unit if name == "a" else 1) for name in numeric] or [0],
                np.inf if order == 1 else 2,
            )
            rest = gap / gain if gain else np.where(gap > 0, 1e9, 0)
            faked = (sum(length[name] ** order for name in lies) + rest**order) ** (1 / order)
            least = np.minimum(least, loss(faked, [*lies, *numeric]))

    told = stage(people, "reported", inputs)
    changed = (told != start) & ~(told.isna() & start.isna())
    parts = [(told.a - start.a) / unit, told.b - start.b, *(changed[name] * length[name] for name in options)]
    found = [
        loss(f, changed.columns[row])
        for f, row in zip(np.linalg.norm(parts, order, axis=0), changed.to_numpy(), strict=True)
    ]
    rejected = ~people.accepted_before
    movers = rejected & (least < 1)
    assert (people.action != "stayed").equals(movers)
    assert np.array(found)[movers] == pytest.approx(least[movers], abs=1e-5)
    assert model.predict(told)[movers].all()
    assert changed[list(options)].any(axis=None)


@pytest.mark.parametrize("learner", ["logistic", "boosting"])
@pytest.mark.parametrize("explanation", ["weights", "counterfactual", "reasons"])
def test_reports_stay_possible_and_the_rule_reads_them(learner, explanation):
    table = applicants(count=300)
    table = pd.concat(
        [table.drop(columns="home"), pd.get_dummies(table.home, prefix="home", dtype=int)], axis=1
    )
    features = {
        "a": {},
        "job": "fake",
        "phone": "fake",
        "home_own": "fake",
        "home_rent": "fake",
        "score": {"blank": "both"},
    }
    settings = {
        "learner": learner,
        "explanation": explanation,
        "imitator_share": 0.3,
        "rounds": 2,
        "retrain_every": 1,
    }
    result = gameable.run(data=table, features=features, **PLAIN, **settings)
    people = result.people

    assert (people.reported_home_own + people.reported_home_rent == 1).all()
    assert people.reported_phone.isin([0, 1]).all()
    assert people.reported_job.isin(table.job).all()
    assert people.real_job.tolist() == table.job.tolist()
    assert (people.reported_job != people.real_job).any()
    assert result.model.institution.predict(people).tolist() == people.accepted.tolist()
    truthful = result.model.institution.predict(stage(people, "real", list(features)))
    assert people.gamed.tolist() == (people.accepted & ~truthful).tolist()


def test_a_box_that_is_ticked_costs_a_switch_and_replays(tmp_path):
    features = {"a": "none", "job": {"change": "fake", "switch": 0.1}}
    result = gameable.run(data=applicants(), features=features, detection=0, out=tmp_path / "out", **PLAIN)
    liars = result.people[result.people.gamed]

    assert len(liars) == result.metrics.movers.item() > 5
    assert liars.cost.to_numpy() == pytest.approx(1.5 * 0.1)
    assert gameable.run(tmp_path / "out").people.equals(result.people)


def loans(count=200):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"amount": random.uniform(1, 3, count), "the price": random.uniform(3, 5, count)})
    return table.assign(share=table.amount / table["the price"], y=table.amount < 2)


SHARE = {"formula": "amount / `the price`"}


def test_a_derived_figure_follows_and_the_move_is_that_of_a_general_solver():
    features = {"amount": "fake", "the price": "fake", "share": SHARE}
    rule = {"weights": [-0.1, 0, -1], "threshold": -0.55, "benefit": 10, "detection": 0}
    people = gameable.run(data=loans(), features=features, **rule, **PLAIN).people

    assert people.accepted.all()
    assert people.reported_share.tolist() == (people.reported_amount / people["reported_the price"]).tolist()
    for _, person in people[~people.accepted_before].head(15).iterrows():
        start = np.array([person.start_amount, person["start_the price"]])
        enough = {"type": "ineq", "fun": lambda z: 0.55 - 0.1 * z[0] - z[0] / z[1]}
        best = minimize(lambda z, at=start: ((z - at) ** 2).sum(), start, constraints=enough, tol=1e-12)
        assert person.cost == pytest.approx(1.5 * np.sqrt(best.fun), rel=1e-3)


@pytest.mark.parametrize("learner", ["logistic", "boosting"])
def test_a_formula_may_read_a_column_that_is_no_input(learner, tmp_path):
    table = loans()
    settings = {"features": {"amount": {}, "share": SHARE}, "learner": learner, "imitator_share": 0.3}
    result = gameable.run(data=table, out=tmp_path / "out", **settings, **PLAIN)

    assert result.metrics.delta_tp.item() + result.metrics.delta_fp.item() > 5
    for name in ("real", "reported"):
        assert result.people[f"{name}_share"].to_numpy() == pytest.approx(
            result.people[f"{name}_amount"] / table["the price"]
        )
    assert gameable.run(tmp_path / "out").metrics.equals(result.metrics)


@pytest.mark.parametrize(
    ("formulas", "cause"),
    [
        ({"share": "amount.sum()"}, "not plain arithmetic"),
        ({"share": "__import__('os')"}, "not plain arithmetic"),
        ({"share": "log(amount, 2)"}, "not plain arithmetic"),
        ({"share": "amount / the price"}, "backticks"),
        ({"share": "amont / 4"}, "Did you mean 'amount'"),
        ({"share": "amount / 4", "amount": "4 * share"}, "circular"),
        ({"share": "100 * amount / `the price`"}, "does not give that column's values in 200"),
        ({"share": "1+" * 300 + "amount"}, "limit of 500"),
    ],
)
def test_a_bad_formula_is_refused(formulas, cause):
    features = {"amount": {}, "the price": {}} | {name: {"formula": text} for name, text in formulas.items()}
    with pytest.raises(InputError, match=cause):
        gameable.run(data=loans(), features=features, **PLAIN)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("whole", [False, True])
def test_units_of_faking_within_bounds(seed, whole):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(0, 8, (25, 2)), columns=["a", "b"]).assign(y=np.arange(25) % 2 == 0)
    units, weights, norm = random.choice([4.0, 10, 30], 2), random.uniform(0.5, 2, 2), ["l1", "l2"][seed % 2]
    features = {
        name: {"unit": 10, "fake_unit": unit, "max": 9, "integer": whole}
        for name, unit in zip("ab", units, strict=True)
    }
    rule = {"weights": list(weights), "threshold": 7 * weights.sum(), "benefit": 5, "norm": norm}
    people = gameable.run(data=table, features=features, **rule, **PLAIN).people

    def loss(improve, fake):
        m, f = (np.linalg.norm(each, 1 + seed % 2, axis=-1) for each in (improve / 10, fake / units))
        return 3 * m + 1.5 * f + np.minimum(f, 1) ** 2 * 9.5

    grid = np.array(list(product(np.arange(0, 9.1, 1 if whole else 0.5), repeat=4)))
    start, real, told = (
        stage(people, name, ["a", "b"]).to_numpy(float) for name in ("start", "real", "reported")
    )
    for at, found in zip(start, loss(real - start, told - real), strict=True):
        ends = at + grid[:, :2] + grid[:, 2:]
        valid = (ends <= 9).all(axis=1) & (ends @ weights >= rule["threshold"] - 1e-9)
        best = loss(grid[valid, :2], grid[valid, 2:]).min()
        assert best >= 5 or found <= best * 1.01
    assert people.accepted[people.action != "stayed"].all()
    assert people.accepted.mean() > 0.8
