"""Proposition 3, as corrected."""

import numpy as np
import pytest
from scorecards import scenario

import gameable
from gameable import InputError


def random_scenario(seed):
    random = np.random.default_rng(seed)
    features = int(random.integers(2, 5))
    weights = random.normal(size=features)
    start = random.normal(1, 3, (600, features))
    qualified = (start @ weights + random.normal(size=600) > weights.sum()).astype(int)
    return scenario(start, weights.tolist(), float(weights.sum() + random.normal()), qualified) | {
        "prelec_gamma": random.uniform(0.2, 2),
        "perceiver_share": random.choice([0.6, 1]),
        "budget": random.uniform(0.5, 3),
        "budget_on": random.choice(["distance", "cost", "score"]),
        "benefit": random.choice([1.5, 1000]),
        "norm": random.choice(["l1", "l2"]),
        "cost_power": random.choice([1, 2]),
        "margin": random.choice([0, 0.2]),
        "know_decision": random.random() < 0.5,
        "tp_gain": random.uniform(0.5, 3),
        "fp_loss": random.uniform(0.5, 3),
    }


@pytest.mark.parametrize("seed", range(20))
def test_the_regions_account_for_the_whole_difference(seed):
    settings = random_scenario(seed)
    effect = gameable.bias_effect(seed=seed, **settings)
    rational, unaware, aware = effect.utilities.utility
    people = effect.unaware.people
    worth = np.where(settings["data"].good, settings["tp_gain"], -settings["fp_loss"])
    region = people.region.fillna(0).to_numpy()
    gained, lost = worth[(region == 2) & people.accepted].sum(), worth[np.isin(region, [1, 3, 6])].sum()
    assert not effect.unmet_conditions
    assert unaware - rational == pytest.approx(gained - lost, abs=1e-9)
    assert (effect.gained, effect.lost) == pytest.approx((gained, lost), abs=1e-9)
    assert effect.regions.people.sum() == len(people)
    assert effect.regions.difference.sum() == pytest.approx(effect.difference, abs=1e-9)
    only_rational, only_aware, both = effect.accepted_sets.difference
    assert (only_rational + only_aware, both) == pytest.approx((aware - rational, 0), abs=1e-9)
    assert aware >= unaware - 1e-9


def test_example_1_is_told_in_words():
    effect = gameable.bias_effect("bias-harms")
    assert effect.utilities.utility[:2].tolist() == [8327, 8087]
    assert "Bias harms the firm by 240" in str(effect)
    assert "expects no response at all" in effect.summary


def test_the_unaware_firm_keeps_the_rule_that_suits_rational_people():
    effect = gameable.bias_effect("bias-helps", n_people=2000, anticipate="actual")
    assert effect.unaware.rules.equals(effect.rational.rules)
    assert not effect.aware.rules.equals(effect.rational.rules)
    assert effect.gained - effect.lost == effect.difference != 0


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"feedback_noise": 20}, "feedback is noisy"),
        ({"imitator_share": 0.3}, "some people imitate"),
        ({"detection": 1, "detection_scale": 200, "enforce": True}, "some fakers are caught"),
        ({"features": {"x1": "improve", "x2": "improve"}}, "outcomes change after the move"),
    ],
)
def test_it_says_when_the_identity_does_not_apply(settings, reason):
    effect = gameable.bias_effect("bias-regions", **settings)
    assert effect.unmet_conditions == (reason,)
    assert f"does not apply here, as {reason}" in effect.summary
    assert effect.regions.difference.sum() == effect.difference


def test_a_groups_own_perceivers_are_rational_in_the_rational_run():
    groups = {"A": {"perceiver_share": 0.5}, "B": {}}
    effect = gameable.bias_effect("bias-regions", perceiver_share=0, groups=groups)
    assert set(effect.rational.people.role) == {"first_mover"}
    assert effect.regions.people.iloc[-1] == (effect.unaware.people.role == "first_mover").sum() < 150


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"perceiver_share": 0}, "Nobody is biased"),
        ({"rounds": 3}, "one round"),
        ({"learner": "boosting", "n_people": 40}, "linear rule"),
    ],
)
def test_a_scenario_without_regions_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        gameable.bias_effect("bias-regions", **settings)
