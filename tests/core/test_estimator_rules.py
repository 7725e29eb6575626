"""Rules made of estimators, asked directly. tests/model/test_estimators*.py run them in the model."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC, LinearSVC

from gameable.core.features import Feature
from gameable.core.moves.costs import Costs
from gameable.core.parameters import Parameters
from gameable.core.people.frames import people_frame
from gameable.core.people.population import Arrivals, People
from gameable.core.people.schema import Schema
from gameable.core.rules.black_box.explanations import local_weights
from gameable.core.rules.learners import learn
from gameable.core.rules.training import Training

NUMBERS = ["income", "debt", "cards"]
FEATURES = {
    "income": Feature(),
    "town": Feature(categorical=True, change="none"),
    "debt": Feature(),
    "cards": Feature(integer=True, min=0),
}


def applicants(count=400, missing=0.0):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.4, count),
            "town": rng.choice(["north", "south", "west"], count),
            "debt": rng.normal(0.4, 0.1, count),
            "cards": rng.poisson(2, count),
        }
    )
    merit = table.income / 8000 - 9 * table.debt + 0.3 * table.cards + (table.town == "west")
    good = (merit + rng.logistic(size=count) > 0.3).to_numpy()
    table.loc[rng.random(count) < missing, "debt"] = np.nan
    values = table[NUMBERS].to_numpy(dtype=float)
    schema = Schema.from_features(FEATURES, values, standardize=True)
    source = SimpleNamespace(schema=schema, table=table, frame=table, outcomes=(0, 1))
    rows, gaps = np.arange(count)[None], np.isnan(values)[None]
    arrivals = Arrivals(values[None], schema.coordinates(values)[None], good[None], rows=rows, missing=gaps)
    return People.arriving(source, arrivals)


def pipeline(*steps):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    return make_pipeline(make_column_transformer((numbers, NUMBERS), (OneHotEncoder(), ["town"])), *steps)


def rule_of(learner, people, **settings):
    return learn(Training(people), Parameters(learner=learner, **settings))


def landing(belief, people):
    move = belief.best_move(belief.shortfall(people.real), Costs().effort_only(), people.position)
    return people.real + move.improve + move.fake


def account(explanation, rule, people):
    if explanation == "weights":
        return rule.explain(people)
    return rule.boundary(people, np.ones((1, people.count), dtype=bool))


def share_let_in(rule, people, explanation):
    rejected = ~rule.accepts(people, people.real)
    assert rejected.sum() > 50
    return rule.accepts(people, landing(account(explanation, rule, people), people))[rejected].mean()


class SlopePerTown:
    """Linear for each person, but not the same line for all."""

    def decision_function(self, table):
        return table.income * np.where(table.town == "west", 2e-4, 1e-4) - 7 * table.debt


class Counting:
    def __init__(self):
        self.calls = []

    def predict_proba(self, table):
        self.calls.append(len(table))
        chance = 1 / (1 + (table.debt.abs() * 6e4 / table.income) ** 2)
        return np.column_stack([1 - chance, chance])


LINEAR = {
    "logistic": pipeline(LogisticRegression()),
    "after PCA": pipeline(PCA(4), LogisticRegression()),
    "ridge": pipeline(RidgeClassifier()),
    "linear SVC": pipeline(LinearSVC()),
    "LDA": pipeline(LinearDiscriminantAnalysis()),
    "searched": GridSearchCV(pipeline(LogisticRegression()), {"logisticregression__tol": [1e-3]}, cv=2),
    "own threshold": FixedThresholdClassifier(pipeline(LogisticRegression()), threshold=0.7),
    "calibrated": CalibratedClassifierCV(pipeline(LinearSVC()), ensemble=False, cv=2),
    "float32": pipeline(FunctionTransformer(np.float32), LogisticRegression()),
}
NON_LINEAR = {
    "forest": pipeline(RandomForestClassifier(10, min_samples_leaf=5)),
    "squares": pipeline(PolynomialFeatures(), LogisticRegression(max_iter=500)),
    "network": pipeline(MLPClassifier(20, learning_rate_init=0.05, tol=0.01)),
    "kernel": pipeline(SVC()),
    "own threshold": FixedThresholdClassifier(pipeline(GaussianNB()), threshold=0.7),
    "slope per town": SlopePerTown(),
}


@pytest.mark.parametrize("name", LINEAR)
def test_a_linear_model_accepts_those_who_aim_at_it_and_not_those_just_short(name):
    people = applicants(missing=0.2)
    rule = rule_of(LINEAR[name], people)
    assert rule.linear is not None
    belief, rejected = rule.explain(people), ~rule.accepts(people, people.real)[0]
    assert rule.deciding_estimator.predict(people_frame(people, landing(belief, people))).all()
    short = people.real.copy()
    short[..., 0] += belief.raised(-1e-4).shortfall(people.real) / belief.weights[..., 0]
    assert not rule.deciding_estimator.predict(people_frame(people, short))[rejected].any()


@pytest.mark.parametrize("cutoff", [0.5, 0.8])
def test_people_are_told_a_pipelines_exact_weights(cutoff):
    people = applicants()
    rule = rule_of(LINEAR["logistic"], people, cutoff=cutoff)
    scaler = rule.deciding_estimator[0].named_transformers_["pipeline"][-1]
    weights, _ = rule.linear.scorecard(people.source.schema)
    np.testing.assert_allclose(weights, rule.deciding_estimator[-1].coef_[0, :3] / scaler.scale_, rtol=1e-10)
    scores = rule.deciding_estimator.decision_function(people.source.table)
    shortfall = rule.explain(people).shortfall(people.real)[0]
    np.testing.assert_allclose(shortfall, np.log(cutoff / (1 - cutoff)) - scores, atol=1e-7)


@pytest.mark.parametrize("name", NON_LINEAR)
@pytest.mark.parametrize("explanation", ["weights", "counterfactual"])
def test_following_an_explanation_leads_in(name, explanation):
    people = applicants()
    rule = rule_of(NON_LINEAR[name], people)
    assert rule.linear is None
    assert share_let_in(rule, people, explanation) >= (0.99 if explanation == "counterfactual" else 0.85)


@pytest.mark.parametrize("learner", [LINEAR["logistic"], NON_LINEAR["forest"], NON_LINEAR["kernel"]])
def test_a_shift_is_stricter_and_is_explained(learner):
    people = applicants()
    rule = rule_of(learner, people)
    strict, usual, lax = (rule.shifted(each).accepts(people, people.real) for each in (0.1, 0.0, -0.1))
    assert (strict <= usual).all()
    assert (usual <= lax).all()
    assert strict.sum() < usual.sum() < lax.sum()
    assert share_let_in(rule.shifted(0.1), people, "counterfactual") >= 0.99


@pytest.mark.parametrize("name", ["squares", "network"])
@pytest.mark.parametrize("explanation", ["weights", "counterfactual"])
def test_an_explanation_is_the_same_whatever_was_asked_before_and_with_whomever(name, explanation):
    people = applicants()
    fresh, used, alone = (rule_of(NON_LINEAR[name], people) for _ in range(3))
    expected = account(explanation, fresh, people)
    some = np.random.default_rng(0).random((1, people.count)) < 0.3
    account(explanation, used.shifted(0.1), people)
    account(explanation, used, replace(people, real=people.real + 0.1 * some[..., None] * [1, 0, 0]))
    used.boundary(people, some)
    for told, part in zip(account(explanation, used, people), expected, strict=True):
        np.testing.assert_array_equal(told, part)
    few = np.arange(7, 30)
    np.testing.assert_array_equal(
        account(explanation, alone, people.only(few)).weights, expected.weights[:, few]
    )


@pytest.mark.parametrize("explanation", ["weights", "counterfactual"])
def test_the_model_is_asked_in_batches_and_only_about_what_changed(explanation):
    people, model = applicants(2000), Counting()
    rule = rule_of(model, people)
    account(explanation, rule, people)
    assert len(model.calls) < 60
    model.calls.clear()
    account(explanation, rule.shifted(0.0), people)
    assert not model.calls
    moved = people.real.copy()
    moved[0, :5, 0] += 1
    rule.accepts(people, moved)
    assert model.calls == [5]


def test_shifted_copies_share_their_probes_and_explain_as_if_they_did_not():
    people, model = applicants(), Counting()
    rule = rule_of(model, people)
    rule.shifted(0.2).explain(people)
    model.calls.clear()
    shifted = rule.shifted(0.1)
    told, recalling = shifted.explain(people), sum(model.calls)

    model.calls.clear()
    rejected = np.flatnonzero(~shifted.accepts(people, people.real))
    weights, threshold = local_weights(rule._prober(people, rejected, shifted.score, None))
    np.testing.assert_array_equal(told.weights[0, rejected], weights)
    np.testing.assert_array_equal(told.threshold[0, rejected], threshold)
    assert recalling < sum(model.calls) - 4 * len(rejected)


def test_searches_keep_clear_of_values_on_which_the_model_fails():
    people = applicants()
    encoder = make_column_transformer(
        (make_pipeline(FunctionTransformer(np.log), StandardScaler()), ["income"]),
        (OneHotEncoder(), ["cards"]),
        ("passthrough", ["debt"]),
    )
    rule = rule_of(make_pipeline(encoder, LogisticRegression()), people)
    assert share_let_in(rule, people, "counterfactual") == 1
    assert share_let_in(rule, people, "weights") > 0.85


def test_a_fitted_wrapper_that_follows_no_convention_is_not_fitted_again():
    class Wrapper(BaseEstimator):
        def fit(self, table, outcomes):
            self.inner = pipeline(LogisticRegression()).fit(table, outcomes)
            return self

        def predict_proba(self, table):
            return self.inner.predict_proba(table)

    people, new = applicants(), Wrapper()
    fitted = Wrapper().fit(people.source.table[:100], people.qualified[0, :100])
    assert rule_of(fitted, people).deciding_estimator is fitted
    assert rule_of(new, people).deciding_estimator is not new
