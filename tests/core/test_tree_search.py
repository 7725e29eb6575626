"""The exact search on trees, against trying every report on the model itself."""

import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import gameable
from gameable.batch.audit.audited import audited_run
from gameable.batch.audit.one_field import one_field_table
from gameable.core.exposure.reach import Reach
from gameable.core.moves.costs import Costs
from gameable.core.moves.formulas import Formula
from gameable.core.people.frames import Cases
from gameable.core.people.population import People
from gameable.core.rules.black_box.trees import ensemble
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


def scenario(model, table, good, *, whole=True, formula="", fixed=(), limits=True, **settings):
    features = {
        name: {"change": "none" if name in fixed else "fake", "integer": whole, "unit": 2.0 + place}
        | ({"min": low, "max": high} if limits else {"min": -99 * (name == "debt")})
        for place, (name, (low, high)) in enumerate(MOVING.items())
    }
    features |= {name: {"change": "none"} for name in ("age", "town", "burden")}
    features["burden"] |= {"formula": formula}
    features["cards"] |= {"direction": "up"}
    data = {"data": table.assign(good=good), "label": "good", "favorable": 1, "features": features}
    return {"learner": model, "favorable_class": 1, **data, **settings}


def declined(model, table, good, count=PEOPLE, **settings):
    """The rule, and some of those whom it declines."""
    setup = prepare(None, scenario(model, table, good, **settings))
    people = People.arriving(setup.source, setup.source.draw(0, len(table)))
    rule = learn(Training(people), setup.parameters)
    return rule, people.only(np.flatnonzero(~rule.accepts(people, people.real))[:count])


def accepted_changes(rule, people, tried):
    """For each person, every change to the values `tried` that the rule accepts."""
    cases, grid = Cases.of_people(people, people.real), np.array(list(product(*tried)))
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
    cases = Cases.of_people(people, people.real)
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
    np.testing.assert_allclose(reach.size_of(lies.values)[found], lies.size[found], atol=1e-7)
    assert rule.approves(reach.report(lies.values))[found].all()
    assert found.sum() > 3


def lengths_of_moves(rule, people, power):
    """Of the counterfactuals as people follow them; infinite for one that does not get them in."""
    way = rule.boundary(people, np.ones((1, people.count), dtype=bool))
    move = way.best_move(way.shortfall(people.real), Costs().effort_only(), people.position).total
    accepted = rule.accepts(people, people.real + people.position.followed(move))
    return np.where(accepted, np.linalg.norm(move, power, axis=-1), np.inf)[0]


def check_moves(rule, people, changes, power, error=1e-9):
    shortest = [np.linalg.norm(each / [2, 3, 4], power, axis=1).min(initial=np.inf) for each in changes]
    np.testing.assert_allclose(lengths_of_moves(rule, people, power), shortest, atol=error)


WHOLE_NUMBERS = [range(low, high + 1) for low, high in MOVING.values()]


@pytest.mark.parametrize(
    ("name", "policy"),
    [*product(MODELS, [True]), *product(["xgboost", "lightgbm"], [False])],
)
def test_whole_numbers_equal_enumeration(name, policy):
    seed = list(MODELS).index(name)
    table, good = applicants(seed)
    power = 1 + (seed + policy) % 2
    settings = {"formula": "debt / income", "knockouts": KNOCKOUTS} if policy else {}
    rule, people = declined(fitted(name, table, good), table, good, norm=f"l{power}", **settings)
    changes = accepted_changes(rule, people, WHOLE_NUMBERS)
    check_sizes(rule, people, changes)
    check_moves(rule, people, changes, power)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost, one-hot", "tree"])
def test_continuous_values_end_just_past_a_split(name):
    """Fitted on whole numbers, these split on whole numbers or halves, where people stand too."""
    table, good = applicants(1)
    model = fitted(name, table, good)
    table["income"] = (table.income + np.arange(len(table)) % 2 / 2).clip(upper=14)
    rule, people = declined(model, table, good, whole=False, fixed=["cards"], count=15)
    tried = [
        (np.arange(low, high + 0.1, 0.5)[:, None] + [-2e-6, 0, 2e-6]).clip(low, high).ravel()
        for low, high in list(MOVING.values())[:2]
    ]
    changes = accepted_changes(rule, people, [*tried, [np.nan]])
    check_sizes(rule, people, changes, 1e-5)
    check_moves(rule, people, changes, 2, 1e-5)


def stump(table, accepted):
    return make_pipeline(encoded("passthrough"), DecisionTreeClassifier(random_state=0)).fit(table, accepted)


def test_a_ratio_is_met_at_its_closed_form():
    table, _ = applicants(2)
    table = table[(table.income > 3) & (table.debt > 0)].assign(burden=burden)
    good = (table.burden <= 0.25).astype(int)
    edge = (0.25 + table.burden[table.burden > 0.25].min()) / 2
    rule, people = declined(
        stump(table, good), table, good, whole=False, formula="debt / income", limits=False
    )
    reach = reach_of(people)
    (income, debt), (income_base, debt_base) = reach.cases.values.T[:2], reach.base.T[:2]
    lies = rule.smallest_lies(reach)
    np.testing.assert_allclose(
        lies.size, (debt - edge * income) / (debt_base + edge * income_base), atol=1e-6
    )
    np.testing.assert_array_equal(lies.at_least, lies.size)
    to_the_line = (debt - edge * income) / np.hypot(3, 2 * edge)
    np.testing.assert_allclose(lengths_of_moves(rule, people, 2), to_the_line, rtol=2e-4)


@pytest.mark.parametrize(
    "formula",
    [
        "log(income + 1) - debt ** 2 / 9",
        "min(debt, 3, cards) * -income",
        "max(debt - 1, 2) / (income - 5) + 2 ** cards",
    ],
)
def test_any_formula_equals_enumeration(formula):
    table, good = applicants(3)
    table["burden"] = Formula.parsed(formula, list(table), "").value(lambda name: table[name].to_numpy())
    knockouts = ["burden is blank", "burden != burden * 1", "age / 10 < cards"]
    rule, people = declined(fitted("xgboost", table, good), table, good, formula=formula, knockouts=knockouts)
    changes = accepted_changes(rule, people, WHOLE_NUMBERS)
    check_sizes(rule, people, changes)
    check_moves(rule, people, changes, 2)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_a_calibration_and_a_moved_cutoff_stay_exact(method):
    table, good = applicants(4)
    model = FrozenEstimator(fitted("histogram booster", table, good))
    rule, people = declined(
        CalibratedClassifierCV(model, method=method).fit(table, good), table, good, cutoff=0.6
    )
    for each in (rule, rule.shifted(0.1)):
        check_sizes(each, people, accepted_changes(each, people, WHOLE_NUMBERS))


@pytest.mark.parametrize(
    ("name", "file"), [("xgboost", "m.json"), ("lightgbm", "m.txt"), ("catboost", "m.cbm")]
)
def test_a_file_with_one_false_category_or_blank_equals_enumeration(name, file, tmp_path):
    table, good = applicants(5)
    model = fitted(name, table, good)
    getattr(model, "booster_", model).save_model(str(tmp_path / file))
    settings = scenario(tmp_path / file, table, good, fixed=["cards"])
    settings["features"]["town"] = {"change": "fake"}
    settings["features"]["debt"] |= {"blank": "both", "lie_base": 8}
    settings["features"]["income"] |= {"lie_base": 9}
    found = gameable.exposure(**settings).people.head(PEOPLE)
    grid = pd.DataFrame(
        product(WHOLE_NUMBERS[0], [*WHOLE_NUMBERS[1], np.nan], table.town.unique()), dtype=object
    )
    tried = table.iloc[found.person].reset_index().merge(grid, how="cross")
    report = tried[table.columns].assign(income=tried[0], debt=tried[1], town=tried[2]).astype(table.dtypes)
    switches = (report.town != tried.town) * 1 + (report.debt.isna() != tried.debt.isna())
    sizes = np.fmax((report.income - tried.income).abs() / 9, (report.debt - tried.debt).abs() / 8)
    sizes = sizes.where((model.predict(report) == 1) & (sizes <= 1), np.inf)
    for column, allowed in (("size", 0), ("size_with_switch", 1)):
        least = sizes.where(switches <= allowed, np.inf).groupby(tried["index"]).min()
        np.testing.assert_allclose(found[column], least[found.person], atol=1e-9)


def test_the_file_of_an_xgboost_classifier_that_stopped_early_is_searched_as_the_object_is(tmp_path):
    table, good = applicants(5)
    model = xgboost(early_stopping_rounds=5, learning_rate=0.8)()
    model.fit(table[:300], good[:300], eval_set=[(table[300:], good[300:])], verbose=False)
    model.save_model(tmp_path / "m.json")
    assert model.best_iteration < 20
    rules = (declined(each, table, good) for each in (model, tmp_path / "m.json"))
    of_object, of_file = (rule.smallest_lies(reach_of(people)).size for rule, people in rules)
    np.testing.assert_array_equal(of_file, of_object)


def test_one_field_finds_a_narrow_window():
    income = np.arange(1000.0)
    table = pd.DataFrame({"income": income, "age": income * 7 % 50, "good": (income >= 507) & (income < 513)})
    model = DecisionTreeClassifier(random_state=0).fit(table[["income", "age"]], table.good)
    setup = prepare(None, {"data": table, "label": "good", "favorable": True, "learner": model})
    row = one_field_table(audited_run(setup, 0).first).iloc[0]
    assert (row.feature, row.admitted) == ("income", 994)
    assert 506.5 < row.value <= 512.5


def test_a_search_that_runs_out_keeps_both_bounds(monkeypatch):
    table, good = applicants(6)
    rule, people = declined(fitted("xgboost", table, good), table, good, whole=False)
    reach = reach_of(people)
    exact = rule.smallest_lies(reach).size
    monkeypatch.setattr(ensemble, "NODES_FOR_A_LIE", 3)
    lies = rule.smallest_lies(reach)
    assert (lies.at_least < lies.size).any()
    assert (lies.at_least <= exact + 1e-9).all()
    assert (exact <= lies.size + 1e-9).all()
    assert rule.approves(reach.report(lies.values))[np.isfinite(lies.size)].all()
    np.testing.assert_array_equal(rule.smallest_lies(reach.take(slice(3, 9))).values, lies.values[3:9])


def test_with_nothing_to_fake_there_is_provably_no_lie():
    table, good = applicants(6)
    rule, people = declined(fitted("tree", table, good), table, good, fixed=list(MOVING))
    assert np.isinf(rule.smallest_lies(reach_of(people)).at_least).all()


class Overruled(DecisionTreeClassifier):
    def predict(self, table):
        return super().predict(table) * (table[:, 0] < 9)


@pytest.mark.parametrize("case", ["mixed columns", "overruled", "too large"])
def test_what_is_not_read_exactly_is_probed(case, monkeypatch):
    table, good = applicants(7)
    model = encoded(
        Overruled(max_depth=5) if case == "overruled" else forest(), *[PCA()] * (case == "mixed columns")
    )
    if case == "too large":
        monkeypatch.setattr(ensemble, "LARGEST_MODEL", 100)
    rule, people = declined(model.fit(table, good), table, good)
    assert rule.smallest_lies(reach_of(people)) is None
    assert np.isfinite(lengths_of_moves(rule, people, 2)).mean() > 0.5


def test_a_run_without_trees_does_not_import_the_compiler():
    program = (
        "import sys, gameable; from sklearn.naive_bayes import GaussianNB; "
        "gameable.run(learner=GaussianNB(), explanation='counterfactual'); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-P", "-c", program], check=True)
