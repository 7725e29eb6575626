"""The papers' statements, as corrected, on seeded random problems played by the whole model."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from numpy.linalg import norm
from scorecards import Response, respond

import gameable

SEEDS = range(12)
THRESHOLD, BUDGET = 10.0, 3.0


class Problem(NamedTuple):
    start: np.ndarray
    true: np.ndarray
    perceived: np.ndarray
    gamma: float
    rational: Response
    biased: Response

    def distance(self, weights):
        return (THRESHOLD - self.start @ weights) / norm(weights)

    @property
    def both_move(self):
        return self.rational.moved & self.biased.moved

    @property
    def extra(self):
        """How much further the biased person moves on each feature."""
        return self.biased.step - self.rational.step


@cache
def problem(seed, gamma=None):
    random = np.random.default_rng(seed)
    true = -np.sort(-random.dirichlet(np.ones(2 + seed % 4)))
    gamma = gamma or random.uniform(0.2, 0.9)
    shares = np.append(np.cumsum(true)[:-1], 1)
    perceived = np.diff(np.exp(-((-np.log(shares)) ** gamma)), prepend=0)
    start = random.normal(THRESHOLD - 1, 4, (1500, len(true)))
    responses = respond(start, true, THRESHOLD, prelec_gamma=gamma, budget=BUDGET)
    return Problem(start, true, perceived, gamma, *responses)


@pytest.mark.parametrize("seed", SEEDS)
def test_lemma_1_people_in_reach_step_straight_onto_the_boundary_they_believe_in(seed):
    p = problem(seed)
    for weights, response in ((p.true, p.rational), (p.perceived, p.biased)):
        distance = p.distance(weights)
        in_reach = (distance > 0) & (distance <= BUDGET)
        assert (response.moved == in_reach).all()
        np.testing.assert_allclose(
            response.step, np.outer(distance * in_reach, weights / norm(weights)), atol=1e-9
        )
        as_printed = p.start + np.outer(distance, weights)
        assert in_reach.any()
        assert (as_printed[in_reach] @ weights < THRESHOLD).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_regions_follow_from_the_two_distances(seed):
    p = problem(seed)
    row, column = (np.digitize(p.distance(each), [0, BUDGET], right=True) for each in (p.true, p.perceived))
    expected = np.array([[0, 5, 0], [1, 3, 6], [0, 2, 0]])[row, column]
    assert (p.biased.region == expected + ((expected == 3) & p.biased.accepted)).all()


def _meets_proposition_1(p):
    overlap = p.true @ p.perceived / norm(p.perceived) ** 2
    return (1 - overlap) * THRESHOLD <= p.start @ (p.true - overlap * p.perceived)


@pytest.mark.parametrize("seed", SEEDS)
def test_proposition_1_tells_which_biased_movers_are_accepted(seed):
    p = problem(seed)
    moved = p.biased.moved
    assert set(p.biased.accepted[moved]) == {False, True}
    assert (_meets_proposition_1(p) == p.biased.accepted)[moved].all()


def test_proposition_1_fails_for_people_who_do_not_move():
    p = problem(0)
    assert (_meets_proposition_1(p) & ~p.biased.accepted & ~p.biased.moved).any()


@pytest.mark.parametrize("gamma", [None, 2.0])
def test_proposition_2_parts_1_and_2_hold_for_unit_weights(gamma):
    under, over = [], []
    for p in (problem(seed, gamma) for seed in SEEDS):
        nearer = p.distance(p.perceived) <= p.distance(p.true)
        lighter = p.perceived / norm(p.perceived) < p.true / norm(p.true)
        under += p.extra[p.both_move & nearer][:, lighter].ravel().tolist()
        over += p.extra[p.both_move & ~nearer][:, ~lighter].ravel().tolist()
    assert min(len(under), len(over)) > 500
    assert max(under) < 0 < min(over)


def test_proposition_2_as_printed_fails_with_three_features():
    true, start = np.array([0.7, 0.25, 0.05]), np.array([0.0, 0.0, 1.0])
    perceived = np.diff(np.exp(-np.sqrt(-np.log([0.7, 0.95, 1]))), prepend=0)
    rational, biased = respond([start] * 2, true, 1, budget=5)
    assert (1 - perceived @ start) / norm(perceived) <= (1 - true @ start) / norm(true)
    assert perceived[1] < true[1]
    assert (biased.step[0, 1], rational.step[0, 1]) == pytest.approx((0.486, 0.428), abs=5e-4)


def _extra_on_the_heaviest_feature(gamma):
    extra = []
    for p in (problem(seed, gamma) for seed in SEEDS):
        constant = np.exp(p.gamma ** (1 / (1 - p.gamma)) - p.gamma ** (p.gamma / (1 - p.gamma)))
        applies = (p.distance(p.true) <= constant * p.distance(p.perceived)) & (p.perceived[0] < p.true[0])
        extra += p.extra[p.both_move & applies, 0].tolist()
    return np.array(extra)


def test_proposition_2_part_3_holds_below_gamma_1():
    extra = _extra_on_the_heaviest_feature(None)
    assert len(extra) > 500
    assert (extra > 0).all()


def test_proposition_2_part_3_fails_at_gamma_2():
    start = np.random.default_rng(0).normal(0.5, 1, (500, 4))
    true = np.array([0.28, 0.26, 0.24, 0.22])
    perceived = np.diff(np.exp(-(np.log([0.28, 0.54, 0.78, 1]) ** 2)), prepend=0)
    rational, biased = respond(start, true, 1, prelec_gamma=2)
    distance, believed = ((1 - start @ each) / norm(each) for each in (true, perceived))
    applies = rational.moved & biased.moved & (distance <= np.exp(2**-1 - 2**-2) * believed)
    assert perceived[0] < true[0]
    assert (biased.step[applies, 0] < rational.step[applies, 0]).any()


@pytest.mark.parametrize("seed", SEEDS)
def test_faking_turns_into_improvement_at_the_switching_penalty(seed):
    benefit, fake_cost, switch = np.random.default_rng(seed).uniform(0.3, 2, 3)
    costs = {"benefit": benefit, "fake_cost": fake_cost, "improve_cost": benefit + fake_cost + switch}
    below, above = (
        gameable.run(seed=seed, detection=1, penalty=switch + offset, **costs).metrics.iloc[0]
        for offset in (-1e-6, 1e-6)
    )
    assert below.fakers == below.movers == above.movers == above.improvers > 0
    assert below.improvers == above.fakers == 0
