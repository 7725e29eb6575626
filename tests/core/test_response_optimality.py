"""The best response is the best: against closed forms, SLSQP and enumeration."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from response_cases import (
    achieved_loss,
    assert_within_limits,
    enumerated_loss,
    lengths_of,
    limits_of,
    loss_of,
    random_case,
    random_costs,
    random_integer_case,
    slsqp_loss,
    spare_budget,
)
from scipy.optimize import Bounds, LinearConstraint, milp

from gameable.core.moves.costs import Costs
from gameable.core.moves.position import Position
from gameable.core.norms import L2, NORMS
from gameable.core.solvers.linear import best_response, follow
from gameable.core.solvers.movers import Movers

pytestmark = pytest.mark.filterwarnings("error")

ONE_FEATURE = Position(np.zeros(1), limits_of(1))


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("cost_power", [1, 2])
def test_slsqp_finds_nothing_better(bounded, norm, cost_power):
    rng = np.random.default_rng([bounded, norm == "l1", cost_power])
    agreed = 0
    for _ in range(25):
        case = random_case(rng, rng.integers(2, 6), bounded=bounded)
        case = case._replace(costs=replace(case.costs, norm=NORMS[norm], cost_power=cost_power))
        found, truth = achieved_loss(best_response(case), case), slsqp_loss(case)
        assert found <= truth * (1 + 1e-5) + 1e-7, case
        agreed += truth < case.costs.benefit and found == pytest.approx(truth, rel=1e-4, abs=1e-6)
    assert agreed >= 12, "too few people move for the comparison to mean anything"


def test_no_split_on_a_dense_grid_is_better():
    rng = np.random.default_rng(0)
    shares = np.linspace(0, 1, 2001)
    for _ in range(1000):
        case = Movers(np.ones(1), rng.lognormal(-1, 1), random_costs(rng), ONE_FEATURE)
        split = case.gap * (1 - shares), case.gap * shares
        losses = np.where(spare_budget(*split, case) >= 0, loss_of(*split, case.costs), np.inf)
        assert achieved_loss(best_response(case), case) <= losses.min() + 1e-9, case


def test_whole_steps_are_within_one_percent_of_exact():
    rng = np.random.default_rng(0)
    close = []
    while len(close) < 400:
        case = random_integer_case(rng)
        found, exact = achieved_loss(best_response(case), case), enumerated_loss(case)
        if case.position.space.step.all():
            assert found >= exact - 1e-9, "the enumeration missed a move"
        if exact < case.costs.benefit:
            close.append(found <= 1.01 * exact + 1e-9)
    assert np.mean(close) >= 0.99


def test_many_coarse_and_fine_features_are_close_to_an_integer_program():
    rng = np.random.default_rng(0)
    step = np.r_[rng.uniform(0.1, 0.5, 8), rng.uniform(1e-4, 1e-3, 4)]
    most = np.r_[rng.integers(1, 5, 8), rng.integers(100, 400, 4)]
    position = Position(np.zeros(12), limits_of(12, high=most * step, step=step, fakeable=False))
    costs = Costs(improve_cost=1.0, norm=NORMS["l1"]).effort_only()
    for _ in range(20):
        weights = rng.uniform(0.1, 1, 12)
        case = Movers(weights, weights @ (most * step) * rng.uniform(0.05, 0.6), costs, position)
        closes = LinearConstraint(weights * step, lb=case.gap)
        exact = milp(step, integrality=1, bounds=Bounds(0, most), constraints=closes).fun
        assert achieved_loss(best_response(case), case) <= 1.01 * exact


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    benefit=st.integers(1, 30),
    fake_cost=st.integers(0, 30),
    switch=st.integers(1, 30),
    offset=st.sampled_from([-0.05, -1e-8, 0.0, 1e-8, 0.05]),
    share=st.floats(0.001, 0.99),
    weight=st.sampled_from([1.0, -0.3, 7.0]),
)
def test_people_improve_only_above_the_switching_penalty(benefit, fake_cost, switch, offset, share, weight):
    # Tenths are not exact in binary, so a tie is a tie only up to rounding error.
    b, c_f, c_i = benefit / 10, fake_cost / 10, (benefit + fake_cost + switch) / 10
    costs = Costs(benefit=b, improve_cost=c_i, fake_cost=c_f, penalty=c_i - b - c_f + offset, detection=1.0)
    distance = share * b / c_i
    move = best_response(Movers(np.array([weight]), distance * abs(weight), costs, ONE_FEATURE))
    chosen, other = move if offset > 0 else (move.fake, move.improve)
    assert chosen == pytest.approx(np.sign(weight) * distance)
    assert other == 0


def test_the_split_has_the_published_closed_form():
    gap = np.array([0.01, 0.2, 0.3, 0.5])
    move = best_response(Movers(np.ones(1), gap, Costs(), ONE_FEATURE))
    fake = 0.5 * (3 - 1.5) / (1 + 4.5)
    assert move.fake[:, 0] == pytest.approx([0.01, fake, fake, 0])
    assert move.improve[:, 0] == pytest.approx([0, 0.2 - fake, 0.3 - fake, 0])


def test_a_move_with_no_net_gain_is_not_made():
    costs = Costs(benefit=1.0, fake_cost=2.0, detection=0.0)
    move = best_response(Movers(np.ones(1), np.array([0.25, 0.5]), costs, ONE_FEATURE))
    assert move.fake[:, 0].tolist() == [0.25, 0.0]


def test_following_a_direction_splits_like_the_best_response_to_it():
    rng = np.random.default_rng(0)
    position = Position(np.zeros((20, 3)), limits_of(3))
    for _ in range(50):
        costs = replace(random_costs(rng), norm=NORMS["l2"])
        direction, gap = rng.normal(size=(20, 3)), rng.uniform(-0.1, 1, 20)
        direction /= np.linalg.norm(direction, axis=-1, keepdims=True)
        expected = best_response(Movers(direction, gap, costs, position))
        np.testing.assert_allclose(
            list(follow(Movers(direction, gap, costs, position))), list(expected), atol=1e-7
        )


def test_following_a_valid_step_lands_on_it():
    step = np.array([0.25, 0.0, 1e-5, 0.1])
    limits = limits_of(4, step=step, improvable=[True, True, False, True], fakeable=[True, True, True, False])
    target = np.array([0.75, -0.123, 0.04567, -0.2])
    length = np.linalg.norm(target)
    costs = Costs(benefit=50.0, detection_scale=10.0)
    move = follow(Movers(target / length, length, costs, Position(np.zeros(4), limits)))
    np.testing.assert_allclose(move.improve + move.fake, target, rtol=1e-12)


def test_exchanges_among_coarse_features_are_close_to_enumeration(monkeypatch):
    monkeypatch.setattr("gameable.core.solvers.steps._MOST_FOR_A_TREE", 0)
    rng, ratios = np.random.default_rng(2), []
    while len(ratios) < 100:
        case = random_integer_case(rng)
        if (
            case.costs.norm is L2
            and len(case.weights) > 2
            and (exact := enumerated_loss(case)) < case.costs.benefit
        ):
            ratios.append((achieved_loss(best_response(case), case) + 1e-9) / (exact + 1e-9))
    assert np.mean(np.less_equal(ratios, 1.01)) >= 0.97


def test_dozens_of_coarse_features_are_close_to_an_exact_knapsack():
    rng, step = np.random.default_rng(0), 1 / 24
    for _ in range(10):
        weights, room, gap = rng.uniform(0.05, 1, 40), rng.integers(0, 5, 40), rng.uniform(0.3, 2.5)
        limits = limits_of(40, improvable=np.zeros(40, bool), high=room * step, step=np.full(40, step))
        move = best_response(
            Movers(weights, np.array(gap), Costs(benefit=100, detection=0), Position(np.zeros(40), limits))
        )
        most = np.zeros(700)  # the greatest gain with each sum of squared steps
        for weight, count in zip(weights, room, strict=True):
            taken = (
                np.append(np.full(n * n, -np.inf), most[: 700 - n * n] + n * step * weight)
                for n in range(count + 1)
            )
            most = np.max(list(taken), axis=0)
        assert weights @ move.fake >= gap
        assert np.linalg.norm(move.fake) <= 1.01 * step * np.sqrt((most >= gap).argmax())


@pytest.mark.parametrize("seed", range(10))
def test_money_in_whole_units_costs_little_more_than_if_it_were_continuous(seed):
    weights, gap, costs, position = random_case(np.random.default_rng(seed), 4, (200,), bounded=False)
    stepped = position._replace(space=replace(position.space, step=np.array([1e-5, 1e-4, 0, 1e-5])))
    smooth, whole = (best_response(Movers(weights, gap, costs, each)) for each in (position, stepped))
    least, loss = (loss_of(*lengths_of(each, costs), costs) for each in (smooth, whole))
    both = smooth.moves & whole.moves

    assert_within_limits(whole, stepped)
    assert ((weights * whole.total).sum(axis=-1) >= gap * (1 - 1e-9))[whole.moves].all()
    assert (loss <= 1.005 * least + 1e-3)[both].all()
    assert (smooth.moves != whole.moves).sum() <= 1
