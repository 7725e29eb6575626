"""A points table with the rest of the model."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import gameable
from gameable.batch.audit.audited import audited_run
from gameable.data.models.cards.reading import as_scorecard
from gameable.model.scenario import prepare

ROWS = [
    ("income", "(-inf, 30)", 0),
    ("income", "[30, 50)", 20),
    ("income", "[50, inf)", 40),
    ("debt", "(-inf, 10]", 10),
    ("debt", "(10, inf)", 0),
]


def card_of(rows):
    return as_scorecard(pd.DataFrame(rows, columns=["feature", "bin", "points"]))


def points(people, kind):
    return 20 * np.digitize(people[f"{kind}_income"], [30, 50]) + 10 * (people[f"{kind}_debt"] <= 10)


def scenario(**changes):
    r = np.random.default_rng(0)
    table = pd.DataFrame({"income": r.uniform(10, 70, 120), "debt": r.uniform(1, 20, 120)})
    table["ratio"], table["y"] = table.debt / table.income, table.income + r.normal(0, 5, 120) > 48
    features = {"income": {"change": "fake", "unit": 60}, "debt": {"change": "fake", "unit": 20}}
    plain = {"imitator_share": 0, "perceiver_share": 0, "feedback_noise": 0, "favorable": True}
    usual = {"data": table, "label": "y", "learner": card_of(ROWS), "threshold": 30, "features": features}
    return usual | plain | changes


def test_movers_land_just_inside_their_bins():
    people = gameable.run(**scenario()).people
    raised = people.reported_income[people.reported_income != people.start_income]
    assert len(raised) > 10
    assert np.isclose(raised, np.where(raised < 40, 30, 50), rtol=1e-7).all()
    assert (people.accepted == (points(people, "reported") >= 30)).all()


def test_a_shift_and_a_margin_are_points_by_the_length_of_the_weights():
    table = scenario()["data"]
    spread = {name: 2 * np.ptp(np.quantile(table[name], [0.25, 0.75])) for name in ("income", "debt")}
    ten_points = 10 / np.hypot(40 * 60 / spread["income"], 10 * 20 / spread["debt"])
    for share, needed in ((0.999, 40), (1.001, 50)):
        people = gameable.run(**scenario(threshold_shift=share * ten_points)).people
        assert (people.accepted_before == (points(people, "start") >= needed)).all()
        people = gameable.run(**scenario(margin=share * ten_points)).people
        assert points(people, "reported")[people.accepted & ~people.accepted_before].min() == needed


def test_perceivers_misjudge_the_points():
    rational = gameable.run(**scenario()).people
    unbiased, biased = (gameable.run(**scenario(perceiver_share=1, prelec_gamma=g)).people for g in (1, 0.3))
    assert unbiased.accepted.equals(rational.accepted)
    assert not np.allclose(biased.reported_debt, rational.reported_debt)


def test_one_reason_lets_one_feature_move():
    people = gameable.run(**scenario(explanation="reasons", reasons=1, threshold=50, detection=0)).people
    moved = [people[f"reported_{name}"] != people[f"start_{name}"] for name in ("income", "debt")]
    assert all(each.any() for each in moved)
    assert not (moved[0] & moved[1]).any()


def test_capacity_caution_and_anticipation():
    assert gameable.run(**scenario(capacity=30)).people.accepted.sum() == 30
    cautious = gameable.run(**scenario(caution=0.1)).people
    assert points(cautious, "reported")[cautious.accepted & ~cautious.accepted_before].mean() > 35
    fixed = [
        gameable.run(**scenario(threshold=each)).metrics.institution_utility[0] for each in range(10, 51, 10)
    ]
    tuned = gameable.run(**scenario(anticipate="rational")).metrics.institution_utility[0]
    assert tuned == max(fixed) > fixed[2]


@pytest.mark.parametrize("explanation", ["weights", "counterfactual"])
def test_a_derived_features_bin_follows_its_parents(explanation):
    card = card_of([("ratio", "(-inf, 0.2]", 10), ("ratio", "(0.2, inf)", 0), *ROWS[:3]])
    settings = scenario(learner=card, explanation=explanation)
    settings["features"] = settings["features"] | {"ratio": {"formula": "debt / income"}}
    people = gameable.run(**settings).people
    assert np.allclose(people.reported_ratio, people.reported_debt / people.reported_income)
    for kind, accepted in (("start", people.accepted_before), ("reported", people.accepted)):
        total = 20 * np.digitize(people[f"{kind}_income"], [30, 50]) + 10 * (people[f"{kind}_ratio"] <= 0.2)
        assert (accepted == (total >= 30)).all()
    assert (people.accepted & (people.reported_debt < people.start_debt)).any()


@pytest.mark.parametrize("engine", ["mesa", "fast"])
def test_sweeps_equal_single_runs(engine):
    grid = {"threshold": [30, 40], "threshold_shift": [0, 0.1], "fake_cost": [1, 4]}
    settings = {name: value for name, value in scenario().items() if name not in grid}
    runs = gameable.sweep(vary=grid, replicates=2, workers=1, engine=engine, **settings).runs
    for row in runs.to_dict("records")[::3]:
        alone = gameable.run(**(settings | {name: row[name] for name in grid})).metrics
        assert (row["fp"], row["welfare"]) == (alone.fp[0], pytest.approx(alone.welfare[0]))


def test_a_rule_travels_and_refuses_a_later_table_that_it_cannot_score():
    model = gameable.StrategicModel(prepare(None, scenario()))
    model.step()
    assert pickle.loads(pickle.dumps(model.institution.rule)).threshold == 30
    later = pd.DataFrame({"income": [29.9, 30, 50], "debt": [10, 10, np.nan]})
    assert model.institution.predict(later[:2]).tolist() == [False, True]
    with pytest.raises(gameable.InputError, match="no Missing bin"):
        model.institution.predict(later)


@pytest.mark.parametrize("doubting", [{"know_decision": False}, {"know_decision": False, "caution": 0.02}])
@pytest.mark.parametrize("perceiver_share", [0, 1])
def test_nobody_pays_again_for_a_fake_that_still_stands(doubting, perceiver_share):
    settings = scenario(rounds=3, detection=0, perceiver_share=perceiver_share, prelec_gamma=0.5)
    movers = gameable.run(**settings | doubting).metrics.movers
    assert movers[0] > 10
    assert movers[1:].tolist() == [0, 0]


@pytest.mark.parametrize("caution", [0, 0.02])
@pytest.mark.parametrize("rule", ["card", "linear", "weights", "counterfactual"])
def test_nobody_pays_again_for_a_switch_that_still_stands(rule, caution):
    card = card_of([*ROWS, ("job", "fixed", 20), ("job", "casual", 0)])
    settings = scenario(learner=card, rounds=2, detection=0, know_decision=False, caution=caution)
    table = settings["data"]
    table["job"] = np.resize(["fixed", "casual"], len(table))
    table["y"] = table.income + 20 * (table.job == "fixed") > 55
    settings["features"] |= {"job": {"change": "fake", "switch": 0.02}}
    if rule != "card":
        del settings["learner"], settings["threshold"]
    if rule in ("weights", "counterfactual"):
        encoder = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
        tree = make_pipeline(encoder, DecisionTreeClassifier(random_state=0))
        settings |= {"learner": tree.fit(table[["income", "debt", "job"]], table.y), "explanation": rule}
    result = gameable.run(**settings)
    assert (result.people.reported_job != result.people.start_job).sum() > 10
    assert result.metrics.movers[1] == 0
    among_peers = gameable.run(**settings | {"explanation": "peers"}).people
    assert among_peers.reported_job.equals(among_peers.start_job)  # so none can stand


def test_a_fake_that_gains_no_points_is_not_trusted():
    class Misled(gameable.FirstMover):
        def plan(self, belief):
            # Within the top bin, more income brings nothing.
            return gameable.Move(fake=np.array([5.0, 0])) if self.crowd.round == 1 else super().plan(belief)

    settings = scenario(threshold=50, detection=0, fake_cost=0.01, rounds=2, agent_classes=Misled)
    settings["data"]["income"] += 50
    settings["learner"] = replace(settings["learner"], confirmed=True)
    people = gameable.run(**settings).people
    assert not people.accepted_before.all()
    assert people.accepted.all()


def test_the_threshold_in_force_is_recorded_in_the_cards_points():
    assert gameable.run(**scenario(rounds=2)).rules.threshold.tolist() == [30, 30]
    tuned = gameable.run(**scenario(anticipate="rational"))
    assert (tuned.people.accepted == (points(tuned.people, "reported") >= tuned.rules.threshold[0])).all()
    # As a card of defaults is: the fewer points, the better.
    rows = pd.DataFrame(ROWS, columns=["feature", "bin", "points"]).eval("points = 100 - points")
    card = as_scorecard(rows.assign(log_odds=rows.points / 10))
    for shift in (0, 0.1):
        result = gameable.run(
            **scenario(learner=card, threshold=170, favorable_class=0, threshold_shift=shift)
        )
        threshold = result.rules.threshold[0]
        assert threshold < 170 if shift else threshold == 170
        assert (result.people.accepted == (200 - points(result.people, "reported") <= threshold)).all()


def with_log_odds(rows, sign=1):
    """A fitted model's card, whose class 1 is good if `sign` is 1. Even odds are at 25 points."""
    rows = pd.DataFrame([*rows, ("Base points", "", -25)], columns=["feature", "bin", "points"])
    return as_scorecard(rows.assign(points=sign * rows.points, log_odds=sign * rows.points / 10))


@pytest.mark.parametrize("derived", [False, True])
@pytest.mark.parametrize(("sign", "threshold"), [(1, 0), (-1, 0), (-1, 10), (-1, None)])
def test_an_advised_cutoff_decides_as_the_shift_does(derived, sign, threshold):
    rows = [*ROWS, ("ratio", "(-inf, 0.2]", 3), ("ratio", "(0.2, inf)", 0)]
    settings = scenario(learner=with_log_odds(rows, sign), threshold=threshold, explanation="none")
    settings["features"] |= {"ratio": {"formula": "debt / income"} if derived else {"change": "none"}}
    audited = audited_run(prepare(None, settings), 0)
    shifted, advised = gameable.run(**settings, threshold_shift=0.3), audited.cutoff_at(0.3)
    assert 0 < shifted.people.accepted.sum() < audited.result.people.accepted.sum()
    named = {"points": "threshold", "probability": "cutoff"}[advised.scale]
    assert gameable.run(**settings | {named: advised.value}).people.accepted.equals(shifted.people.accepted)
    if threshold is not None:
        assert abs(shifted.rules.threshold[0] - advised.value) < 1  # whole points are asked for in whole


def test_a_cutoff_is_a_fitted_cards_probability_and_is_otherwise_idle():
    people = gameable.run(**scenario(learner=with_log_odds(ROWS), threshold=None, cutoff=0.8)).people
    assert (people.accepted_before == (expit((points(people, "start") - 25) / 10) >= 0.8)).all()
    for idle in (
        {"cutoff": 0.8},
        {"cutoff": 0.8, "learner": with_log_odds(ROWS), "threshold": 5},
        {"favorable_class": 0},
    ):
        with pytest.warns(gameable.IdleParameterWarning, match=next(iter(idle))):
            gameable.run(**scenario(**idle))


@pytest.mark.parametrize("good", [True, False])
@pytest.mark.parametrize("fitted", [True, False])
def test_a_fixed_rule_needs_only_one_outcome(good, fitted):
    settings = scenario()
    table = settings["data"]
    if fitted:
        settings |= {
            "learner": LogisticRegression().fit(table[["income", "debt"]], table.y),
            "threshold": None,
        }
    alike = gameable.run(**settings | {"data": table.assign(y=good)})
    assert alike.people.accepted.equals(gameable.run(**settings).people.accepted)
    assert alike.metrics["tp" if good else "fp"][0] == alike.people.accepted.sum()


def test_a_card_that_is_the_wrong_way_round_is_named():
    turned = card_of([(name, text, -each) for name, text, each in ROWS])
    for changes, named in (({}, False), ({"learner": turned, "threshold": -25}, True)):
        concerns = gameable.run(**scenario(fp_loss=20, **changes)).concerns
        assert any("wrong way round" in each.sentence for each in concerns) == named
