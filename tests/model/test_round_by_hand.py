"""A round against the mathematics, written out again as a plain loop over people."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import gameable


def own_plan(gap, detection):
    """The closed form for one feature, with b = 1, c_i = 3, c_f = 1.5 and c_d = 4.5."""
    fake = min(gap, (detection * 1.5 / 5.5) ** (detection / (1 - detection)))
    risk = fake ** (1 / detection)
    worth = (1 - risk) - 3 * (gap - fake) - 1.5 * fake - 4.5 * risk
    return np.array([gap - fake, fake]) * (worth > 0)


@pytest.mark.parametrize("seed", range(5))
def test_one_feature_with_noise_and_imitators(seed):
    detection, strength, noise = 0.6, 0.7, 0.05
    result = gameable.run(
        seed=seed, detection=detection, imitator_share=0.4, imitation=strength, feedback_noise=noise
    )
    people, metrics = result.people, result.metrics.iloc[0]
    x = people.start_x.to_numpy()
    fit = LogisticRegression().fit(x[:, None], x >= 0.5)
    line = -fit.intercept_[0] / fit.coef_[0, 0]
    heard = line + noise * result.model.crowd.streams.normal("feedback", 1)[0]

    rejected, imitates = x < line, (people.role == "imitator").to_numpy()
    plans = np.array([own_plan(max(gap, 0), detection) for gap in heard - x]) * rejected[:, None]
    peers = plans[rejected & ~imitates].mean(axis=0)
    plans[rejected & imitates] = (1 - strength) * plans[rejected & imitates] + strength * peers
    real, reported = x + plans[:, 0], x + plans.sum(axis=1)
    accepted, qualified = reported >= line, real >= 0.5

    assert imitates.sum() == 40
    assert people.real_x.to_numpy() == pytest.approx(real)
    assert people.reported_x.to_numpy() == pytest.approx(reported)
    assert (metrics.tp, metrics.fp) == ((accepted & qualified).sum(), (accepted & ~qualified).sum())
    assert metrics.delta_fp == metrics.fp - (~rejected & (x < 0.5)).sum()
    assert metrics.gamed == (accepted & (real < line)).sum()
    assert (metrics.improvers, metrics.fakers) == tuple((plans > 0).sum(axis=0))
    assert metrics.welfare == pytest.approx(accepted.sum() - (plans @ [3, 1.5]).sum())
    assert metrics.social_burden == pytest.approx(1.5 * np.maximum(line - x[x >= 0.5], 0).mean())


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"income": random.lognormal(10, 0.5, 3000), "debt": random.random(3000) * 1e-3})
    frame["repaid"] = (frame.income / 1e4 - frame.debt * 3e3 + random.logistic(size=3000) > 1).astype(int)
    return frame


def test_all_who_aim_at_a_scorecard_pass_it_whatever_the_units(table):
    weights = {"income": 1e-4, "debt": -3e3}
    settings = {
        "data": table,
        "label": "repaid",
        "favorable": 1,
        "feedback_noise": 0,
        "features": list(weights),
    }
    people = gameable.run(weights=weights, threshold=1.5, **settings).people
    movers = people[people.action != "stayed"]

    assert people.accepted_before.equals(table.income * 1e-4 - table.debt * 3e3 >= 1.5)
    assert len(movers) > 300
    assert movers.accepted.all()
    assert (movers.reported_income * 1e-4 - movers.reported_debt * 3e3).to_numpy() == pytest.approx(1.5)


def test_effort_is_measured_in_twice_the_interquartile_range(table):
    settings = {"data": table, "label": "repaid", "favorable": 1, "features": {"income": "fake"}}
    people = gameable.run(**settings).people
    unit = 2 * (table.income.quantile(0.75) - table.income.quantile(0.25))

    assert people.cost.to_numpy() == pytest.approx(1.5 * (people.reported_income - table.income) / unit)


def test_only_real_improvement_changes_an_outcome(table):
    settings = {"data": table, "label": "repaid", "favorable": 1}
    faking = gameable.run(features={"income": "fake", "debt": "fake"}, **settings).people
    result = gameable.run(features={"income": "improve", "debt": "improve"}, improve_cost=1, **settings)
    people, record = result.people, result.model.history.latest
    turned = people.qualified != people.qualified_before

    assert faking.qualified.tolist() == faking.qualified_before.tolist() == (table.repaid == 1).tolist()
    assert (people.action[turned] == "improved").all()
    assert people.qualified[turned].all()
    # Someone unqualified at chance p, who improves to p', turns with probability (p' - p) / (1 - p).
    before, after = (
        record.people.source.chance(each.real, None)[0] for each in (record.first.people, record.people)
    )
    expected = ((after - before) / (1 - before))[~people.qualified_before].sum()
    assert turned.sum() == pytest.approx(expected, abs=4 * math.sqrt(expected))


@pytest.mark.parametrize("learner", ["logistic", "svm", "simplex-logistic"])
def test_with_no_budget_nothing_changes(table, learner):
    mix = {"imitator_share": 0.3, "perceiver_share": 0.3}
    row = gameable.run(
        data=table, label="repaid", favorable=1, budget=0, learner=learner, **mix
    ).metrics.iloc[0]

    assert row.accuracy_before > 0.6
    assert row[["delta_tp", "delta_fp", "movers", "gamed"]].tolist() == [0, 0, 0, 0]


def test_cutoff_and_shift_move_the_line_as_declared():
    def line(**settings):
        rule = gameable.run(**settings).rules.iloc[0]
        return rule.threshold / rule.weight_x, rule.weight_x

    usual, slope = line()
    assert line(threshold_shift=0.1)[0] == pytest.approx(usual + 0.1)
    assert line(cutoff=0.8)[0] == pytest.approx(usual + math.log(4) / slope)


def test_an_imitator_with_a_wild_value_still_moves_in_whole_steps(table):
    wild = table.assign(income=table.income.round().mask(table.index < 20, -1e12))
    settings = {"features": {"income": {"integer": True}}, "weights": [1], "threshold": 30_000}
    people = gameable.run(data=wild, label="repaid", favorable=1, imitator_share=0.5, **settings).people

    assert (people.action[:20] != "stayed").any()
    assert (people[["real_income", "reported_income"]] % 1 == 0).all(axis=None)
