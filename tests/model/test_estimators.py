"""Users' own classifiers, and the built-in trees, through `gameable.run`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from estimator_cases import assert_decided_by, encoded, loans, run, stage, unfitted
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import SVC

import gameable
from gameable.core.errors import InputError

EAGER = {"feedback_noise": 0, "benefit": 1000}


class Handmade:
    """No scikit-learn at all. It remembers what it is shown."""

    def __init__(self):
        self.shown = []

    def predict_proba(self, table):
        self.shown.append(table)
        chance = 1 / (1 + (table["debt"] * 8000 / table["monthly income"]) ** 2)
        return np.column_stack([1 - chance, chance])


def test_a_fitted_model_is_used_as_it_is_and_retraining_fits_a_copy():
    table, repaid = loans()
    model = unfitted("logistic").fit(*loans(seed=5))
    before = pickle.dumps(model)
    assert_decided_by(model, run(table, repaid, model), table)
    kept, retrained = (run(table, repaid, model, rounds=2, **more) for more in ({}, {"retrain_every": 1}))
    assert pickle.dumps(model) == before
    pd.testing.assert_series_equal(kept.metrics.iloc[0], retrained.metrics.iloc[0])
    assert (kept.people.accepted != retrained.people.accepted).any()


@pytest.mark.parametrize("kind", ["logistic", "forest"])
def test_an_unfitted_model_is_copied_and_fitted_to_the_table(kind):
    (table, repaid), model = loans(), unfitted(kind)
    result = run(table, repaid, model)
    assert not hasattr(model, "classes_")
    assert_decided_by(model.fit(table, repaid), result, table)


@pytest.mark.parametrize("kind", ["logistic", "forest"])
def test_those_who_aim_at_the_boundary_get_in(kind):
    table, repaid = loans(missing=0.1)
    model = unfitted(kind).fit(table, repaid)
    told = {} if kind == "logistic" else {"explanation": "counterfactual"}
    result = run(table, repaid, model, **EAGER, **told)
    assert result.metrics.movers.item() == (model.predict(table) == 0).sum() > 50
    assert model.predict(stage(result, "reported", table)).all()


def test_the_model_sees_the_users_names_order_types_and_units():
    (table, repaid), model = loans(), Handmade()
    table = table.astype({"town": "category"})
    result = run(table, repaid, model)
    assert all(list(shown.dtypes.items()) == list(table.dtypes.items()) for shown in model.shown)
    assert any(shown.equals(table) for shown in model.shown)
    assert len(model.shown) < 100
    chance = model.predict_proba(stage(result, "reported", table))[:, 1]
    np.testing.assert_array_equal(result.people.accepted, chance >= 0.5)


@pytest.mark.parametrize(
    "model",
    [LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1), HistGradientBoostingClassifier(max_iter=20)],
)
def test_models_that_take_categories_and_missing_cells_themselves(model):
    table, repaid = loans(missing=0.1)
    typed = table.astype({"town": "category"})
    from_text = run(table, repaid, model)
    model.fit(typed, repaid)
    for result in (from_text, run(table, repaid, model), run(typed, repaid, model)):
        assert_decided_by(model, result, typed)


def test_columns_are_matched_by_name_or_else_by_place():
    table, repaid = loans()
    table = table.drop(columns="town")
    named = unfitted("logistic").fit(table, repaid)
    assert_decided_by(named, run(table.iloc[:, ::-1], repaid, named), table)
    bare = HistGradientBoostingClassifier(max_iter=10).fit(table.to_numpy(), repaid)
    result = run(table, repaid, bare)
    np.testing.assert_array_equal(
        result.people.accepted, bare.predict(stage(result, "reported", table).values)
    )
    with pytest.raises(InputError, match="4 unnamed columns"):
        run(table.drop(columns="age"), repaid, bare)
    with pytest.raises(InputError, match="needs columns that are not inputs: 'age'"):
        run(table.drop(columns="age"), repaid, named)


@pytest.mark.parametrize(("bad", "good"), [("default", "paid"), ("yes", "no"), (1, 0), (False, True), (2, 1)])
def test_the_good_class_is_the_tables_good_outcome(bad, good):
    table, repaid = loans()
    outcomes = np.where(repaid, good, bad)
    model = unfitted("logistic").fit(table, outcomes)
    assert_decided_by(model, run(table, outcomes, model, good), table, good)


@pytest.mark.parametrize(("bad", "good"), [("default", "paid"), (0, 1)])
def test_a_model_of_recoded_labels_asks_for_its_good_class(bad, good):
    table, repaid = loans()
    outcomes, risk = np.where(repaid, good, bad), unfitted("logistic").fit(table, 1 - repaid)
    with pytest.raises(InputError, match="favorable_class"):
        run(table, outcomes, risk, good)
    assert_decided_by(risk, run(table, outcomes, risk, good, favorable_class=0), table, 0)


def test_a_model_without_probabilities_takes_a_shift_but_no_cutoff():
    table, repaid = loans()
    model = encoded(SVC()).fit(table, repaid)
    usual, strict = run(table, repaid, model), run(table, repaid, model, threshold_shift=0.1)
    assert_decided_by(model, usual, table)
    assert strict.people.accepted_before.sum() < usual.people.accepted_before.sum()
    with pytest.raises(InputError, match="cutoff"):
        run(table, repaid, model, cutoff=0.7)


def test_unusable_models_are_refused_with_the_cause():
    table, repaid = loans()
    for model, settings, cause in [
        (encoded(LinearRegression()).fit(table, repaid), {}, "predict_proba"),
        (unfitted("logistic").fit(table, np.arange(len(table)) % 3), {}, "exactly two"),
        (LogisticRegression(), {}, "put an encoder"),
        (Handmade(), {"rounds": 2, "retrain_every": 1}, "no fit method"),
    ]:
        with pytest.raises(InputError, match=cause):
            run(table, repaid, model, **settings)


@pytest.mark.parametrize("learner", ["forest", "boosting"])
def test_built_in_trees_cope_with_categories_missing_cells_and_wild_outliers(learner):
    table, repaid = loans(missing=0.1)
    table.loc[[3, 4], "monthly income"] = 1e60, -1e12
    first, again = (run(table, repaid, learner) for _ in range(2))
    assert 0.75 < first.metrics.accuracy_before.item() < 0.97  # they do not recite the labels
    assert first.metrics.movers.item() > 0
    assert 0 < first.metrics.social_burden.item() < 10
    pd.testing.assert_frame_equal(first.people, again.people, check_exact=True)


@pytest.mark.parametrize("explanation", ["weights", "counterfactual"])
def test_sweep_cells_share_explanations_and_the_engines_agree(explanation):
    table, repaid = loans(count=120)

    def swept(costs, engine):
        model = Handmade()
        grid = gameable.sweep(
            data=table.assign(outcome=repaid),
            label="outcome",
            favorable=1,
            learner=model,
            explanation=explanation,
            vary={"improve_cost": costs},
            replicates=1,
            seed=1,
            engine=engine,
            workers=1,
        )
        return grid.runs, sum(len(shown) for shown in model.shown)

    (fast, asked), (_, asked_for_one) = swept([1, 2, 3, 4], "fast"), swept([1], "fast")
    assert asked < 1.5 * asked_for_one
    pd.testing.assert_frame_equal(fast, swept([1, 2, 3, 4], "mesa")[0], check_exact=True)
