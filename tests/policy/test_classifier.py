"""`StrategicClassifier` as a scikit-learn estimator, and against brute force and closed forms."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.special import expit, ndtr
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import gameable
from gameable import InputError, StrategicClassifier
from gameable.batch.calibration.draws import Draws
from gameable.core.features import Feature
from gameable.core.people.frames import Cases

SURE = {"detection": 0, "feedback_noise": 0, "standardize": False}
FAKED = {**SURE, "fake_cost": 2, "features": {0: {"change": "fake"}}}  # people fake up to 0.5
MIXED = {
    "detection": 0,
    "feedback_noise": 0,
    "features": {
        "income": {"change": "fake", "min": 0},
        "years": {"change": "none", "missing_codes": [-9]},
        "home": {"change": "none"},
    },
}


def line(count=600):
    X = np.random.default_rng(0).normal(size=(count, 1))
    return X, X[:, 0] > 0


def applicants(count=400):
    random = np.random.default_rng(1)
    income, years = random.lognormal(10, 0.4, count), random.integers(0, 30, count)
    home = random.choice(["own", "rent", "other"], count)
    good = random.random(count) < expit(4 * (np.log(income) - 10) + (home == "own") + years / 15 - 1)
    X = pd.DataFrame({"id": np.arange(count), "income": income, "years": years, "home": home})
    X.loc[::11, "income"], X.loc[::13, "years"], X.loc[::17, "home"] = np.nan, -9, None
    return X.set_axis(X.index[::-1] * 2), np.where(good, "good", "late")


@pytest.fixture(scope="module")
def mixed():
    X, y = applicants()
    return StrategicClassifier(scenario=MIXED, favorable="good").fit(X, y), X, y


def test_it_passes_scikit_learns_checks():
    luck = {"check_sample_weight_equivalence_on_dense_data": "Each copy of a row has its own simulated luck."}
    check_estimator(StrategicClassifier(effort=0.01), on_skip=None, expected_failed_checks=luck)


def test_two_features_with_a_spread_of_costs_come_within_half_a_point_of_brute_force():
    random = np.random.default_rng(3)
    X, new = random.normal(size=(4000, 2)), random.normal(size=(6000, 2))
    y, chance = random.random(len(X)) < expit(X @ [3, 1.5]), expit(new @ [3, 1.5])

    def accuracy(weights, thresholds):
        """Only the first feature can be faked, at a lognormal cost around 1."""
        gap = np.maximum(np.reshape(thresholds, (-1, 1)) - new @ weights, 1e-300)
        accepted = ndtr(np.log(abs(weights[0]) / gap) / 0.8)
        return (accepted @ (2 * chance - 1) / len(new) + 1 - chance.mean()).max()

    grid = np.linspace(0, 2.5, 41)
    best = max(accuracy(np.array([np.cos(a), np.sin(a)]), grid) for a in np.linspace(0.1, 1.5, 29))
    features = {0: {"change": "fake"}, 1: {"change": "none"}}
    scenario = {**SURE, "fake_cost": 1, "cost_spread": 0.8, "features": features}
    model = StrategicClassifier(scenario=scenario).fit(X, y)
    assert accuracy(model.coef_[0], -model.intercept_) > best - 0.005
    assert model.coef_[0, 0] / model.coef_[0, 1] < 1.7  # the outcome's own ratio is 2


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
@pytest.mark.parametrize("favorable", [True, False])
def test_the_boundary_moves_by_the_longest_fake_and_accepts_those_on_it(estimator, favorable):
    X, good = line()
    y = good == favorable
    model = StrategicClassifier(estimator, FAKED, favorable=favorable, shrinkage=0).fit(X, y)
    assert model.predict([[0.47], [0.53]]).tolist() == [not favorable, favorable]
    reported = model.respond(X)
    moved = (reported != X)[:, 0]
    assert moved.sum() > 80
    assert reported[moved] == pytest.approx(0.5, abs=0.03)
    assert (model.predict(reported[moved]) == favorable).all()
    assert model.score(reported, y) > 0.99 > 0.85 > model.score(X, y)
    assert model.utility(X, y) == pytest.approx(good.mean(), abs=0.01)
    if estimator is None:
        assert model.predict(-model.intercept_ / model.coef_).item() == favorable


def test_a_fitted_estimator_is_kept_and_an_unfitted_one_is_copied():
    X, y = line()
    fitted, tree = LogisticRegression().fit(X, y), DecisionTreeClassifier(max_depth=1)
    assert StrategicClassifier(fitted, FAKED).fit(X, y).estimator_ is fitted
    noisy = np.random.default_rng(2).random(len(X)) < expit(3 * X[:, 0])
    model = StrategicClassifier(tree.set_params(max_depth=3), FAKED, effort=0.3).fit(X, noisy)
    assert not hasattr(tree, "tree_")
    unprepared = (model.estimator_.predict(X + 0.5) == noisy).mean()
    assert model.score(model.respond(X), noisy) > unprepared + 0.02


def test_categories_blanks_and_codes_score_as_in_the_model(monkeypatch):
    from gameable.batch.classifier.search import ClassifierSearch

    found, search = [], ClassifierSearch.best_linear_rule
    monkeypatch.setattr(
        ClassifierSearch, "best_linear_rule", lambda s: found.append((search(s), s)) or found[0][0]
    )
    X, y = applicants()
    model = StrategicClassifier(scenario=MIXED, favorable="good").fit(X, y)
    rule, people = found[0][0], found[0][1].first.people
    assert -model.decision_function(X) == pytest.approx(rule.score(Cases.everyone(people)))


def test_the_response_is_a_table_like_the_one_given_and_agrees_with_a_run(mixed):
    model, X, y = mixed
    reported = model.respond(X)
    pd.testing.assert_frame_equal(reported.drop(columns="income"), X.drop(columns="income"))
    assert (reported.income > X.income).sum() > 20
    assert reported.income.isna().equals(X.income.isna())
    run = gameable.run(data=X.assign(y=y), label="y", favorable="good", learner=model, **MIXED)
    assert reported.income.to_numpy() == pytest.approx(run.people.reported_income.to_numpy(), nan_ok=True)
    assert model.utility(X, y) == pytest.approx(run.metrics.institution_utility.item() / len(X))


def test_one_row_responds_as_it_does_among_all(mixed):
    model, X, _ = mixed
    reported = model.respond(X)
    for row in (0, int((reported.income > X.income).argmax())):
        pd.testing.assert_frame_equal(model.respond(X.iloc[[row]]), reported.iloc[[row]])


def test_an_unseen_category_scores_as_the_mean(mixed):
    model, X, _ = mixed
    unseen = model.decision_function(X.assign(home="boat"))
    assert unseen.mean() == pytest.approx(model.decision_function(X).mean())


def test_a_calibration_is_fitted_across_its_draws():
    X, y = line(1500)
    draws = pd.DataFrame({"fake_cost": [1, 1, 4]})  # two in three fake up to 1
    model = StrategicClassifier(scenario=FAKED, calibration=draws, shrinkage=0).fit(X, y)
    assert -model.intercept_.item() / model.coef_.item() == pytest.approx(1, abs=0.1)
    units = pd.DataFrame({"features.x0.unit": [1, 2, 2]})
    model = StrategicClassifier(scenario=FAKED, calibration=units, shrinkage=0).fit(X, y)
    assert -model.intercept_.item() / model.coef_.item() == pytest.approx(1, abs=0.1)


def test_it_holds_only_plain_data():
    X, y = applicants()
    scenario = {**MIXED, "features": {**MIXED["features"], "income": Feature(change="fake")}}
    draws = pd.DataFrame({"fake_cost": [2.0, 3.0]})
    model = StrategicClassifier(None, scenario, calibration=draws, favorable="good", effort=0.1).fit(X, y)
    content = skops.io.dumps(model)
    types = skops.io.get_untrusted_types(data=content)
    assert types == ["gameable.batch.classifier.classifier.StrategicClassifier"]
    loaded = skops.io.loads(content, trusted=types)
    pd.testing.assert_frame_equal(loaded.respond(X), model.respond(X))
    assert (loaded.fit(X, y).decision_function(X) == model.decision_function(X)).all()


def test_a_preset_or_a_file_lends_its_behaviour(tmp_path):
    X, y = line()
    file = tmp_path / "scenario.toml"
    file.write_text(
        "fake_cost = 2\ndetection = 0\nfeedback_noise = 0\nrounds = 5\n"
        "standardize = false\n[features.x]\nchange = 'fake'\n"
    )
    model = StrategicClassifier(scenario=file, shrinkage=0).fit(pd.DataFrame({"x": X[:, 0]}), y)
    assert -model.intercept_.item() / model.coef_.item() == pytest.approx(0.5, abs=0.03)
    model = StrategicClassifier(scenario="bias-helps", effort=0.1).fit(np.hstack([X, X**2]) * 10, y)
    assert model.scenario_["budget"] == 5
    assert model.scenario_["features"]["x2"] == {"change": "fake", "unit": 1}


def test_groups_may_differ_and_be_absent_later():
    X, y = line()
    X = pd.DataFrame({"x": X[:, 0], "side": ["a", "b"] * 300})
    scenario = {
        **FAKED,
        "features": {"x": {"change": "fake"}},
        "group": "side",
        "groups": {"b": {"budget": 0}},
    }
    model = StrategicClassifier(scenario=scenario).fit(X, y)
    assert set(X.side[model.respond(X).x != X.x]) == {"a"}
    assert (model.respond(X[::2]).x != X.x[::2]).any()


def test_people_respond_to_the_rule_that_predicts_and_not_to_a_groups_own_shift():
    X, y = line(200)
    X = pd.DataFrame({"x": X[:, 0], "side": ["a", "b"] * 100})
    shifted = {"features": {"x": "fake"}, "group": "side", "groups": {"b": {"threshold_shift": -0.4}}}
    model = StrategicClassifier(scenario=FAKED | shifted, effort=0.1).fit(X, y)
    reported = model.respond(X)
    assert model.predict(reported[reported.x != X.x]).all()


def test_a_grid_search_over_a_pipeline_selects_by_the_response():
    X, y = line()
    pipeline = make_pipeline(SimpleImputer(), StrategicClassifier(shrinkage=0))
    naive = {**FAKED, "fake_cost": 1000}

    def against_fakers(fitted, X, y):
        edge = -fitted[-1].intercept_.item() / fitted[-1].coef_.item()
        return ((X[:, 0] + 0.5 >= edge) == y).mean()

    for scoring, winner in ((None, naive), (against_fakers, FAKED)):
        search = GridSearchCV(
            pipeline, {"strategicclassifier__scenario": [naive, FAKED]}, scoring=scoring, cv=2
        )
        assert search.fit(X, y).best_params_ == {"strategicclassifier__scenario": winner}
    search = GridSearchCV(pipeline[-1], {"scenario": [FAKED]}, scoring=StrategicClassifier.utility, cv=2)
    assert search.fit(X, y).best_score_ == pytest.approx(y.mean(), abs=0.02)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"effort": 0}, "effort must be"),
        ({"shrinkage": 2}, "shrinkage must be"),
        ({"estimator": {"fake_cost": 2}}, "as scenario="),
        ({"scenario": 3}, "scenario must be"),
        ({"scenario": {"fake_costs": 2}}, "fake_cost"),
        ({"favorable": "yes"}, "does not occur"),
        ({"scenario": {"label": "default", "favorable": 0}}, "with favorable="),
    ],
)
def test_bad_settings_are_named(options, words):
    with pytest.raises(InputError, match=words):
        StrategicClassifier(**options).fit(*line(50))


def test_words_for_no_value_are_read_as_in_the_fit(mixed):
    model, X, y = mixed
    worded = X.assign(income=X.income.astype(object).fillna("Exempt"))
    scenario = {**MIXED, "missing_values": "Exempt"}
    again = StrategicClassifier(scenario=scenario, favorable="good").fit(worded, y)
    assert again.decision_function(worded) == pytest.approx(model.decision_function(X))


def test_a_saved_classifier_is_a_learner_without_trust(mixed, tmp_path):
    model, X, y = mixed
    skops.io.dump(model, tmp_path / "model.skops")
    run = gameable.run(
        data=X.assign(y=y), label="y", favorable="good", learner=tmp_path / "model.skops", **MIXED
    )
    assert (run.model.institution.predict(X) == (model.predict(X) == "good")).all()


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_weights_move_the_boundary_and_count_in_the_utility(estimator):
    X = np.linspace(-3, 3, 1200)[:, None]
    y = np.random.default_rng(0).random(len(X)) < expit(3 * X[:, 0])
    weight = np.where(y, 1, 9)  # a loan then pays from a chance of 0.9
    model = StrategicClassifier(estimator, FAKED, shrinkage=0).fit(X, y, sample_weight=weight)
    assert X[model.predict(X)].min() == pytest.approx(np.log(9) / 3 + 0.5, abs=0.25)
    assert model.utility(X, y, weight) == pytest.approx(model.utility(X.repeat(weight, 0), y.repeat(weight)))


@pytest.mark.parametrize("classes", [(0, 1), ("bad", "good")])
def test_people_without_an_outcome_count_at_their_chance(classes):
    X = np.linspace(-3, 3, 1500)[:, None]
    good = np.random.default_rng(0).random(len(X)) < expit(2 * X[:, 0])
    y = pd.Series(np.where(good, classes[1], classes[0])).mask(np.abs(X[:, 0]) < 0.7)
    model = StrategicClassifier(scenario=FAKED, shrinkage=0).fit(X, y)
    assert model.classes_.tolist() == list(classes)
    assert X[model.predict(X) == classes[1]].min() == pytest.approx(0.5, abs=0.15)
    assert model.utility(X, y) == pytest.approx(model.utility(X, np.take(classes, good * 1)), abs=0.03)


def test_knockouts_decline_whatever_the_score():
    X, y = applicants()
    scenario = {**MIXED, "knockouts": ["home == 'other'", "years is blank", "income > 40000"]}
    model = StrategicClassifier(scenario=scenario, favorable="good", effort=0.1).fit(X, y)
    out, accepted = (X.home == "other") | (X.years == -9) | (X.income > 40000), model.predict(X) == "good"
    assert accepted[~out].any()
    assert not accepted[out].any()
    assert [model.predict(X.iloc[[row]]).item() == "good" for row in range(20)] == accepted[:20].tolist()
    accepted = model.predict(model.respond(X)) == "good"
    assert model.utility(X, y) == pytest.approx(np.mean(accepted * np.where(y == "good", 1, -1)))


def test_it_keeps_no_row_of_a_table_that_came_with_its_scenario_or_calibration():
    X, y = applicants()
    table = X.assign(y=y, name=[f"Person {row}" for row in range(len(X))], region="north")
    scenario = {**MIXED, "data": table, "test_data": table, "label": "y", "group": "region"}
    fitted = SimpleNamespace(
        evidence=Draws(pd.DataFrame({"fake_cost": [2.0]}), fixed={"margin": 0.03, "budget": None}),
        table=table,
    )
    model = StrategicClassifier(None, scenario, calibration=fitted, favorable="good", effort=0.05).fit(X, y)
    for content in (pickle.dumps(vars(model)), pickle.dumps(model)):
        assert b"Person 17" not in content
        assert X.income.iloc[1].tobytes() not in content
    assert "data" in scenario
    assert pickle.loads(pickle.dumps(model)).fit(X, y).scenario_["margin"] == 0.03
