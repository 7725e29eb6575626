"""The papers' findings, told as stories. Each compares the same people and luck under two policies."""

import numpy as np
import pytest

import gameable


def mean_metrics(scenario="transparency", runs=20, **settings):
    return sum(gameable.run(scenario, seed=seed, **settings).metrics.iloc[-1] for seed in range(runs)) / runs


def test_transparency_invites_faking():
    open_lender = mean_metrics(feedback_noise=0.001, detection=0.3)
    vague_lender = mean_metrics(feedback_noise=0.5, detection=0.3)

    assert open_lender.fakers > 1.5 * vague_lender.fakers
    assert open_lender.delta_fp > vague_lender.delta_fp + 10
    assert open_lender.accuracy < open_lender.accuracy_before - 0.15


def test_detection_turns_faking_into_improvement():
    lax = mean_metrics(detection=0.2)
    strict = mean_metrics(detection=1.0)

    assert lax.fakers > 30
    assert lax.delta_fp > 5 * lax.delta_tp
    assert strict.fakers == 0
    assert strict.improvers > 20
    assert strict.delta_tp > lax.delta_tp + 5
    assert strict.gamed == 0


def test_imitation_lowers_false_positives():
    independent = mean_metrics(feedback_noise=0.001, detection=0.7)
    following = mean_metrics(feedback_noise=0.001, detection=0.7, imitator_share=0.9, imitation=0.9)

    assert following.delta_fp < independent.delta_fp - 10


@pytest.mark.parametrize(("preset", "sign"), [("bias-harms", -1), ("bias-helps", 1)])
def test_bias_harms_the_firm_here_and_helps_it_there(preset, sign):
    biased = gameable.run(preset).metrics.iloc[0]
    rational = gameable.run(preset, perceiver_share=0).metrics.iloc[0]

    assert np.sign(biased.institution_utility - rational.institution_utility) == sign


def test_enforcement_rejects_and_fines_the_fakers_it_catches():
    settings = {"n_people": 20_000, "detection": 0.5, "seed": 1}
    deterred, enforced = gameable.run(**settings).people, gameable.run(enforce=True, **settings).people
    caught = enforced.caught

    assert enforced.reported_x.equals(deterred.reported_x)
    assert enforced.accepted.equals(deterred.accepted & ~caught)
    assert (enforced.cost - deterred.cost).to_numpy() == pytest.approx(4.5 * caught.to_numpy())
    expected = ((enforced.reported_x - enforced.real_x) ** 2).sum()
    assert caught.sum() == pytest.approx(expected, abs=4 * np.sqrt(expected))


def test_improvement_lasts_and_a_retrained_lender_raises_the_bar_on_fakers():
    first = gameable.run(n_people=2000).people
    result = gameable.run(n_people=2000, rounds=4, retrain_every=1)
    bar = result.rules.threshold / result.rules.weight_x

    assert (result.people.real_x >= first.real_x).all()
    assert bar[1] > bar[0] + 0.03


def test_a_group_that_finds_effort_dearer_bears_more_of_the_burden():
    alike = gameable.run("lending").groups.set_index("group")
    unequal = gameable.run("lending", groups={"B": {"improve_cost": 9}}).groups.set_index("group")

    assert unequal.loc["A"].equals(alike.loc["A"])
    assert unequal.social_burden["B"] == pytest.approx(3 * alike.social_burden["B"])
    assert unequal.acceptance_rate["B"] < alike.acceptance_rate["B"]
