"""Who turns good or bad when their real features change, and whose features can."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import gameable
from gameable.model.scenario import prepare

FEATURES = ["income", "debt_ratio", "savings", "on_time_share", "years_employed"]


def chance(people, stage):
    """The law of the `lending` preset."""
    away = people[[f"{stage}_{name}" for name in FEATURES]] - [45_000, 0.35, 9_000, 0.8, 6]
    return expit(away @ [1 / 14_000, -6, 1 / 12_000, 5, 0.06])


def after_a_change_of_income(step, **settings):
    class Earner(gameable.FirstMover):
        vectorized = True

        def may_act(self, belief):
            return True

        def plan(self, belief):
            return gameable.Move(improve=step * np.isin(self.feature_names, ["income"]))

    return gameable.run("lending", n_people=4000, agent_classes={Earner: 0.8}, **settings).people


@pytest.mark.parametrize("step", [0.3, -0.3])
def test_outcomes_turn_one_way_only_and_as_often_as_the_law_says(step):
    people = after_a_change_of_income(step)
    before, after, good = chance(people, "start"), chance(people, "real"), people.qualified_before
    turned = people.qualified != good
    # Luck is uniform below the first chance for the good, and above it for the bad.
    expected = np.maximum(np.where(good, 1 - after / before, (after - before) / (1 - before)), 0)

    assert not turned[expected < 1e-12].any()
    for part in (before < 0.5, before >= 0.5):
        assert turned[part].sum() == pytest.approx(expected[part].sum(), abs=4 * expected[part].sum() ** 0.5)
        assert expected[part].sum() > 150


@pytest.mark.parametrize("turnover", [0, 0.5])
def test_luck_is_drawn_once_so_more_income_never_undoes_a_good_outcome(turnover):
    people = after_a_change_of_income(0.1, rounds=3, turnover=turnover)
    expected = chance(people, "real").sum()

    assert people.qualified[people.qualified_before].all()
    assert people.qualified.sum() == pytest.approx(expected, abs=4 * (len(people) / 4) ** 0.5)


def test_newcomers_start_from_their_own_features():
    people = gameable.run("lending", n_people=50, rounds=2, turnover=1, budget=0).people

    assert people.real_income.to_numpy() == pytest.approx(people.start_income.to_numpy())


def test_a_missing_cell_is_no_way_in():
    table = pd.DataFrame({"x": [1, 2, 3, 9, np.nan], "repaid": [0, 0, 1, 1, 1]})
    scorecard = {"weights": [1], "threshold": 5, "features": ["x"], "standardize": False}
    metrics = gameable.run(data=table, label="repaid", favorable=1, **scorecard).metrics.iloc[0]

    assert metrics.shut_out == 1
    assert metrics.social_burden == pytest.approx(1.5 * (5 - 3) / 2)


def test_the_burden_is_zero_where_nobody_can_bear_it():
    metrics = gameable.run(features={"x": "none"}, weights=[1], threshold=2).metrics.iloc[0]

    assert metrics.shut_out == metrics.fn_before > 0
    assert metrics.social_burden == 0


@pytest.mark.parametrize(
    ("change", "shared"),
    [
        ({"features.x.check_rate": 0.5}, True),
        ({"features.x.unit": 3}, False),
        ({"favorable": 0}, False),
        ({"standardize": False}, False),
        ({"features": {"x": "both"}}, False),
    ],
)
def test_a_variant_shares_the_fitted_outcomes_only_when_they_are_its_own(change, shared):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(5, 2, 300), "z": random.normal(size=300)})
    table["repaid"] = (table.x + table.z + random.logistic(size=300) > 5).astype(int)
    settings = {"data": table, "label": "repaid", "favorable": 1, "features": {"x": "both", "z": "improve"}}
    first = prepare(None, settings)
    fitted = first.source.outcome_model

    source = first.varied(change).source
    fresh = prepare(None, settings | change).source.outcome_model

    assert (source.outcome_model.weights is fitted.weights) == shared
    assert source.outcome_model.source is source
    assert source.outcome_model.weights.tolist() == fresh.weights.tolist()
    assert source.outcome_model.intercept == fresh.intercept
