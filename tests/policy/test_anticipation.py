import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gameable
from gameable.agents.anticipation import forecasts
from gameable.agents.anticipation import search as anticipation
from gameable.agents.anticipation.rehearsal import Rehearsal
from gameable.batch.run import simulate
from gameable.batch.sweep.blocks import run_block
from gameable.model.scenario import prepare

TAIWAN = Path(__file__).parents[3] / "shared" / "data" / "taiwan_default.csv.gz"
SECTION_8 = {"budget_on": "distance", "budget": 5, "prelec_gamma": 0.5, "learner": "optimal"}


def utility(setup, seed=0, column="institution_utility", **changes):
    return simulate(setup.varied(changes), seed).metrics[column].iloc[-1]


def utilities_by_shift(setup, seed, shifts):
    """The real model, without anticipation, at each of many thresholds."""
    cells = {"threshold_shift": np.reshape(shifts, (-1, 1, 1))}
    return run_block(setup.varied({"anticipate": "none"}), [seed], cells)[0]["institution_utility"].ravel()


def table(random, count, features, *, whole=False, holes=False):
    values = random.normal(size=(count, features)) * random.uniform(0.5, 2, features) + random.normal()
    frame = pd.DataFrame(values.round() if whole else values, columns=[f"x{n}" for n in range(features)])
    good = stats.zscore(values @ random.normal(size=features)) + random.normal(0, 0.7, count) > 0
    if holes:
        frame = frame.mask(random.random(frame.shape) < 0.1)
    return frame.assign(good=good, side=random.choice(["a", "b"], count))


def exact_scenario(case):
    random = np.random.default_rng(case)
    features = int(random.integers(1, 5))
    data = table(random, 60, features, whole=case % 5 == 0, holes=case % 4 == 0)
    stated = {
        f"x{n}": {
            "change": random.choice(["fake", "fake", "none"]) if n else "fake",
            "direction": random.choice(["any", "any", "any", "up", "down"]),
        }
        for n in range(features)
    }
    return {
        "data": data,
        "label": "good",
        "favorable": True,
        "group": "side",
        "features": stated | ({"side": {"categorical": True}} if case % 3 == 0 else {}),
        "groups": {"b": {"benefit": random.uniform(0.2, 2)}},
        "standardize": bool(random.integers(2)),
        "feedback_noise": 0,
        "detection": random.choice([0, 0.5, 1, 2]),
        "fake_cost": random.choice([0, 0.5, 2]),
        "perceiver_share": random.choice([0, 0.5, 1]),
        "prelec_gamma": random.choice([0.3, 0.7, 2]),
        "norm": random.choice(["l1", "l2"]),
        "cost_power": int(random.integers(1, 3)),
        "budget": random.choice([None, 0, 0.3, 1]),
        "budget_on": random.choice(["distance", "cost", "score"]),
        "margin": random.choice([0, 0, 0.1]),
        "know_decision": bool(random.integers(2)),
        "fp_loss": random.choice([0.4, 1, 3]),
        "anticipate": "actual",
    }


def test_the_three_firms_reach_the_published_utilities():
    setup = prepare("bias-helps", SECTION_8)
    assert utility(setup, column="institution_utility_before") >= 15587 * 0.998
    assert utility(setup, anticipate="rational", perceiver_share=0) >= 15587 * 0.998
    assert utility(setup, anticipate="actual") >= 15544 * 0.998
    assert utility(setup, anticipate="rational") == pytest.approx(14657, rel=0.005)


@pytest.mark.parametrize("case", range(60))
def test_the_sweep_forecasts_the_real_model_and_no_threshold_beats_it(case):
    setup = prepare(None, exact_scenario(case))
    result = simulate(setup, case)
    crowd, achieved = result.model.crowd, result.metrics.institution_utility.item()
    rehearsal = Rehearsal.from_crowd(crowd, crowd.institution.learned, None, "actual")
    assert rehearsal.has_closed_form
    assert forecasts.ExactForecast(rehearsal).tuned(rehearsal.fitted).utility == pytest.approx(achieved)
    shifts = np.append(np.random.default_rng(case).uniform(-4, 8, 1500), [-1e3, 1e3])
    assert utilities_by_shift(setup, case, shifts).max() <= achieved + 1e-9


def test_the_direction_is_as_good_as_a_fine_scan_of_angles():
    setup = prepare("bias-helps", {**SECTION_8, "n_people": 300, "anticipate": "actual"})
    angles = np.linspace(0.02, np.pi / 2 - 0.02, 40)
    scanned = max(utility(setup, weights=[np.cos(each), np.sin(each)], threshold=0) for each in angles)
    assert utility(setup) >= scanned - 1


def test_the_optimal_learner_finds_signed_weights_that_outliers_hide_from_a_logistic_fit():
    random = np.random.default_rng(0)
    values = random.normal(size=(600, 6))
    good = values @ [2, -2, 1, -1, 0, 0] > 0
    values[:20, 0], good[:20] = 30, False
    data = pd.DataFrame(values, columns=list("abcdef")).assign(good=good)
    setup = prepare(None, {"data": data, "label": "good", "favorable": True, "budget": 0})
    assert utility(setup, learner="optimal") >= good.sum() - 20 - 6 > utility(setup) + 20


def test_categories_keep_their_order_and_their_say():
    random = np.random.default_rng(1)
    side, x = random.choice(["a", "b", "c"], 400), random.normal(size=400)
    data = pd.DataFrame({"x": x, "side": side, "good": x + 2 * (side == "a") - 2 * (side == "c") > 0})
    result = gameable.run(data=data, label="good", favorable=True, learner="optimal", budget=0)
    offsets = pd.Series(result.model.institution.rule.offsets.by_row[0]).groupby(side).mean()
    assert offsets.a > offsets.b > offsets.c
    assert result.metrics.accuracy.item() > 0.98


def test_the_threshold_sits_midway_between_the_classes():
    data = pd.DataFrame({"x": [1.0, 2, 3, 4, 10, 11, 12], "good": [0, 0, 0, 0, 1, 1, 1]})
    rule = gameable.run(data=data, label="good", favorable=1, features=["x"], learner="optimal").rules.iloc[0]
    assert rule.threshold / rule.weight_x == pytest.approx(7)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"feedback_noise": 0.2, "label_noise": 0.1},
        {"imitator_share": 0.6, "detection": 0.7},
        {"detection": 0, "fake_cost": 0.1},
        {"enforce": True, "detection": 0.8, "penalty": 0},
        {"preset": "lending", "perceiver_share": 0.5, "groups": {"B": {"improve_cost": 6}}},
    ],
    ids=str,
)
def test_a_rehearsed_threshold_comes_close_to_the_best_in_hindsight(settings):
    setup = prepare(None, {"n_people": 2000, "anticipate": "actual", **settings})
    shifts = np.linspace(9.5, 11, 76) if "fake_cost" in settings else np.linspace(-0.3, 0.7, 51)
    assert utility(setup, 3) >= utilities_by_shift(setup, 3, shifts).max() - 0.015 * 2000


def test_a_rational_firm_ignores_the_real_mix_and_an_aware_one_gains_by_it():
    setup = prepare(
        None,
        {"n_people": 1000, "anticipate": "rational", "detection": 0, "improve_cost": 6, "feedback_noise": 0},
    )
    mixed = setup.varied({"imitator_share": 0.8, "imitation": 0.7, "network": "small-world"})
    assert simulate(setup, 1).rules.equals(gameable.run(seed=1, **mixed.settings).rules)
    assert utility(mixed, 1, anticipate="actual") > utility(mixed, 1) + 20


def test_a_sample_on_a_network_behaves_as_it_does_among_everyone():
    model = gameable.StrategicModel(
        rng=1, imitator_share=0.5, network="random", feedback_noise=0, n_people=500
    )
    model.step()
    everyone = Rehearsal.from_crowd(model.crowd, model.institution.rule, None, "actual")
    sample = everyone.sampled(30)
    among_all, alone = (each.outcome(model.institution.rule) for each in (everyone, sample))
    assert 30 == sample.counted.sum() < sample.people.count < 500
    np.testing.assert_array_equal(
        alone.accepted[0][sample.counted], among_all.accepted[0][sample.numbers[sample.counted]]
    )


@pytest.mark.parametrize(
    "rule", [{"weights": [2.0], "threshold": 1.0}, {"learner": "svm"}, {"learner": "forest"}]
)
def test_other_learners_only_move_their_threshold(rule):
    setup = prepare(None, {"n_people": 60, "detection": 0, "fake_cost": 5, "improve_cost": 50, **rule})
    setup = setup.varied({"label_noise": 0.05} if "forest" in rule.values() else {})
    naive, aware = simulate(setup, 1), simulate(setup.varied({"anticipate": "actual"}), 1)
    assert aware.rules.filter(like="weight").equals(naive.rules.filter(like="weight"))
    assert aware.metrics.institution_utility.item() > naive.metrics.institution_utility.item()


def test_the_threshold_shift_comes_after_the_search_which_cells_share(monkeypatch):
    setup = prepare("lending", {"n_people": 200, "anticipate": "actual"})
    plain = simulate(setup, 1).model.institution.rule
    monkeypatch.setattr(anticipation.RuleSearch, "forecast", None)
    shifted = simulate(setup.varied({"threshold_shift": 0.1}), 1).model.institution.rule
    assert shifted.threshold == plain.shifted(0.1).threshold


def test_sharing_searches_changes_no_result():
    base = {"n_people": 200, "learner": "optimal", "anticipate": "actual", "population_seed": 1}
    shared = prepare(None, base)
    for change in ({}, {"detection": 0.9}, {"fp_loss": 4}, {"holdout": 0.5}, {"imitator_share": 0.5}):
        for seed in (1, 2):
            assert simulate(shared.varied(change), seed).rules.equals(
                gameable.run(seed=seed, **base, **change).rules
            )


def test_held_out_outcomes_have_no_say():
    data = table(np.random.default_rng(2), 300, 2)
    settings = {
        "label": "good",
        "favorable": True,
        "holdout": 0.4,
        "learner": "optimal",
        "anticipate": "actual",
    }
    settings |= {"features": {"x0": "fake", "x1": "fake"}, "feedback_noise": 0}
    first = gameable.run(data=data, **settings)
    held_out = first.model.institution.held_out(first.model.crowd)[0]
    assert gameable.run(data=data.assign(good=data.good ^ held_out), **settings).rules.equals(first.rules)


def test_a_rehearsal_neither_foresees_nor_disturbs_the_run():
    draws = []

    class Whimsical(gameable.FirstMover):
        def plan(self, belief):
            whim = self.random.random(), self.rng.random(), float(self.normal("feedback"))
            draws.append((self.model, whim))
            assert len(self.model.agents) == 21
            return super().plan(belief)

    def played(**settings):
        result = gameable.run(seed=5, n_people=20, agent_classes=Whimsical, **settings)
        return result, [whim for model, whim in draws if model is result.model]

    aware, drawn = played(anticipate="actual")
    rule, rehearsed = aware.rules.iloc[0], [whim for model, whim in draws if model is not aware.model]
    fixed, drawn_again = played(weights=[rule.weight_x], threshold=rule.threshold)
    assert drawn == drawn_again
    pd.testing.assert_frame_equal(aware.metrics, fixed.metrics)
    assert rehearsed
    assert not set(np.ravel(drawn)) & set(np.ravel(rehearsed))


def test_own_classes_are_anticipated_and_know_their_number_in_a_sample():
    leaps = np.where(np.arange(400) % 2, 0.3, 0.0)

    class Leaper(gameable.FirstMover):
        vectorized = True

        def plan(self, belief):
            np.testing.assert_array_equal(self.start[..., 0].ravel(), starts[self.person])
            return gameable.Move(fake=leaps[self.person, None])

    starts = gameable.run(seed=1, n_people=400).people.start_x.to_numpy()
    settings = {"seed": 1, "n_people": 400, "holdout": 0.5, "fp_loss": 5, "agent_classes": Leaper}
    rule = gameable.run(anticipate="actual", **settings).rules.iloc[0]
    assert rule.threshold / rule.weight_x == pytest.approx(0.8, abs=0.03)


def test_retraining_does_not_raise_the_bar_against_its_own_response():
    settings = {
        "n_people": 500,
        "detection": 0,
        "feedback_noise": 0,
        "features": {"x": "fake"},
        "fake_cost": 5,
    }
    result = gameable.run(seed=1, anticipate="actual", rounds=5, retrain_every=1, **settings)
    np.testing.assert_allclose(result.rules.threshold / result.rules.weight_x, 0.7, atol=0.01)
    assert (result.metrics.accuracy == 1).all()


@pytest.mark.parametrize("anticipate", ["none", "actual"])
@pytest.mark.parametrize(
    "settings",
    [
        {"n_people": 1},
        {"n_people": 2, "holdout": 0.9},
        {"tp_gain": 0},
        {"tp_gain": 0, "fp_loss": 0},
        {"improve_cost": 0, "detection": 0},
        {"tp_gain": 0, "rounds": 3, "retrain_every": 1, "selective_labels": True, "turnover": 0.5},
        {"preset": "bias-helps", "n_people": 3},
    ],
    ids=str,
)
def test_degenerate_scenarios_give_a_finite_rule(settings, anticipate):
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        result = simulate(prepare(None, {"learner": "optimal", "anticipate": anticipate, **settings}), 0)
    assert np.isfinite(result.rules.filter(regex="threshold|weight")).all(axis=None)


@pytest.mark.skipif(not TAIWAN.exists(), reason="the Taiwan data set is not beside the repository")
def test_anticipation_pays_on_held_out_taiwanese_clients():
    settings = {"data": TAIWAN, "label": "default payment next month", "favorable": 0}
    setup = prepare(None, {**settings, "holdout": 0.3, "detection": 0})
    naive, aware = (utility(setup, 1, "holdout_utility", anticipate=each) for each in ("none", "actual"))
    assert aware > naive
