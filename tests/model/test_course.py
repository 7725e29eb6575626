"""Whether a rule settles, cycles or drifts: on sequences whose answer is known, and in runs."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import gameable
from gameable import Institution
from gameable.model.convergence import Track, judge

ROUNDS = np.arange(24)


def course(thresholds, **conditions):
    rules = np.asarray(thresholds, dtype=float)[:, None]
    return judge(Track(rules, rules, 1, len(rules) - 1, by_decisions=False), **conditions)


@pytest.mark.parametrize(
    ("thresholds", "verdict", "period"),
    [
        ([0.5], "fixed", None),
        ([0.5, 0.5], "unclear", None),
        ([0.5, 0.6, 0.7, 0.8], "unclear", None),
        ([0.5, 0.7, 0.7], "settles", None),
        (0.6**ROUNDS, "settles", None),
        ((-0.6) ** ROUNDS, "settles", None),
        ([0, 1, 0, 1, 0], "cycles", 2),
        (0.1 * (ROUNDS % 3), "cycles", 3),
        (0.1 * (ROUNDS % 7 == 6), "cycles", 7),
        (0.01 * ROUNDS, "drifts", None),
        (np.log1p(ROUNDS), "drifts", None),
        (1.2**ROUNDS, "drifts", None),
        ((ROUNDS > 0) + 0.002 * ROUNDS, "drifts", None),
        (np.random.default_rng(1).normal(size=24), "unclear", None),
    ],
)
def test_a_known_sequence_gets_its_verdict(thresholds, verdict, period):
    found = course(thresholds, sampling_error=0.05)
    assert (found.verdict, found.period) == (verdict, period)


@pytest.mark.parametrize("turnover", [0.1, 0.3, 1])
@pytest.mark.parametrize(
    ("signal", "verdict"), [(0, "settles"), (0.03 * ROUNDS, "drifts"), (0.3 * (ROUNDS % 2), "cycles")]
)
def test_the_luck_of_who_arrives_is_told_from_a_trend_and_a_period(turnover, signal, verdict):
    noise = np.random.default_rng(0).normal(0, 0.036, (len(ROUNDS), 100))
    for each in ROUNDS[1:]:
        noise[each] = (1 - turnover) * noise[each - 1] + np.sqrt(1 - (1 - turnover) ** 2) * noise[each]
    verdicts = Counter(
        course(run + signal, turnover=turnover, sampling_error=0.15).verdict for run in noise.T
    )
    assert verdicts[verdict] >= 90


def scripted(shift_in):
    class Scripted(Institution):
        def train(self, crowd):
            super().train(crowd)
            self.rule = self.learned.shifted(shift_in(crowd.round))

    return Scripted


@pytest.mark.parametrize("learner", ["logistic", "boosting"])
def test_rules_of_either_kind_are_followed(learner):
    settings = {"rounds": 10, "learner": learner, "budget": 0, "n_people": 200, "label_noise": 0.2}
    swinging = gameable.run(agent_classes=scripted(lambda now: 0.3 * (now % 2)), **settings).course
    assert (swinging.verdict, swinging.period) == ("cycles", 2)
    assert ("decisions" in swinging.sentence) == (learner == "boosting")


def test_a_slow_drift_shows_in_a_long_run_whose_trail_does_not_grow():
    short, long = (
        gameable.run(agent_classes=scripted(lambda now: 1e-4 * now), rounds=rounds, n_people=50, budget=0)
        for rounds in (127, 500)
    )
    assert long.course.verdict == "drifts"
    assert long.rules["change"].iloc[-1] == pytest.approx(0.0499)
    sizes = [len(pickle.dumps(each.model.history.trail)) for each in (short, long)]
    assert sizes[1] < 1.3 * sizes[0]


def test_retraining_on_honest_and_unchanged_people_settles_and_no_retraining_is_fixed():
    assert gameable.run(rounds=3, retrain_every=1, budget=0).course.verdict == "settles"
    assert gameable.run(rounds=3).course.verdict == gameable.run().course.verdict == "fixed"


def test_learning_only_from_the_accepted_makes_the_rule_swing():
    found = gameable.run(rounds=20, retrain_every=1, turnover=1, selective_labels=True).course
    assert (found.verdict, found.period) == ("cycles", 2)


def test_the_verdict_does_not_depend_on_units():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    frame["repaid"] = frame["a"] + frame["b"] + rng.normal(size=200) > 0
    plain, scaled = (
        gameable.run(data=data, label="repaid", rounds=14, retrain_every=1)
        for data in (frame, frame.assign(a=1e6 * frame["a"] + 5e7))
    )
    assert plain.course == scaled.course
    assert plain.rules["change"].iloc[-1] > 0.01
    assert scaled.rules["change"].tolist() == pytest.approx(plain.rules["change"].tolist(), abs=1e-6)


@pytest.mark.filterwarnings("ignore::gameable.IdleParameterWarning")
def test_a_model_that_is_stepped_beyond_its_one_round_still_follows_its_rule():
    model = gameable.StrategicModel(retrain_every=1, rng=0)
    for _ in range(3):
        model.step()
    planned = gameable.run(retrain_every=1, rounds=3)

    assert model.history.rules.equals(planned.rules)
    assert model.history.course == planned.course
    assert planned.course.verdict != "fixed"
