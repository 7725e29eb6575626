"""What holds for every move: it is valid, and it does not depend on who else was solved with it."""

from dataclasses import replace

import numpy as np
import pytest
from response_cases import (
    assert_within_limits,
    effort_of,
    lengths_of,
    limits_of,
    random_case,
    random_costs,
    room_of,
)

from gameable.core.moves.costs import Costs
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.norms import NORMS
from gameable.core.solvers.linear import best_response, follow
from gameable.core.solvers.movers import Movers

pytestmark = pytest.mark.filterwarnings("error")

KINDS = ("free", "bounded", "integer")


def cohorts(kind, count, people):
    rng = np.random.default_rng(KINDS.index(kind))
    for _ in range(count):
        features = rng.choice([1, 2, 3, 5, 11])
        integers = rng.integers(1, min(features, 5) + 1) if kind == "integer" else 0
        case = random_case(rng, features, people, bounded=kind != "free", integers=integers)
        if rng.random() < 0.5:
            case = case._replace(weights=case.weights.reshape(-1, features)[0])
        yield (
            rng,
            case._replace(gap=case.gap * rng.choice([1.0, 0.2, 0.0, -1.0], people, p=[0.5, 0.4, 0.05, 0.05])),
        )


def follow_weights(case):
    return follow(case._replace(weights=NORMS["l2"].steepest(case.weights)[0]))


def fit_a_wild_move(case):
    weights, gap, costs, position = case
    wild = Move(np.asarray(gap)[..., None] * weights, position.real % 1 - 0.5)
    return position.clipped(wild, weights, costs)


SOLVERS = [best_response, follow_weights, fit_a_wild_move]


def assert_within_budget(move, weights, costs):
    if costs.budget is None:
        return
    improved, faked = lengths_of(move, costs)
    spent = {"distance": improved + faked, "cost": effort_of(improved, faked, costs)}
    if costs.budget_on in spent:
        assert np.all(spent[costs.budget_on] <= costs.budget + 1e-9)


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(*np.broadcast_arrays(one, other))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("solve", SOLVERS)
def test_no_move_breaks_a_constraint(solve, kind):
    for _, case in cohorts(kind, 50, (30,)):
        move = solve(case)
        assert_within_limits(move, case.position)
        assert_within_budget(move, case.weights, case.costs)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("solve", SOLVERS)
def test_feasible_leaves_a_valid_move_alone(solve, kind):
    for _, case in cohorts(kind, 40, (20,)):
        move = solve(case)
        assert_same(case.position.clipped(move, case.weights, case.costs), move)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("solve", SOLVERS)
def test_a_result_is_identical_alone_in_a_cohort_and_in_a_block(solve, kind):
    for rng, (weights, gap, _, position) in cohorts(kind, 15, (2, 5)):
        costs = random_costs(rng, (3, 1, 1))
        block = [
            np.broadcast_to(part, (3, *position.real.shape))
            for part in solve(Movers(weights, gap, costs, position))
        ]
        for cell in range(3):
            cell_costs = costs.select(lambda term, cell=cell: float(term[cell, 0, 0]))
            for who in [(rng.integers(2), rng.integers(5)), np.nonzero(rng.random((2, 5)) < 0.6)]:
                missing = None if position.missing is None else position.missing[who]
                here = Position(position.real[who], position.space, missing)
                move = solve(
                    Movers(weights if weights.ndim == 1 else weights[who], gap[who], cell_costs, here)
                )
                assert_same(move, [part[cell][who] for part in block])


@pytest.mark.parametrize("kind", KINDS)
def test_with_effort_only_a_gap_stays_open_only_if_there_is_no_way_in(kind):
    for _, (weights, gap, costs, position) in cohorts(kind, 40, (30,)):
        move = best_response(Movers(weights, gap * 2, costs.effort_only(), position))
        reach = (np.abs(weights) * room_of(weights, position)).sum(axis=-1)
        moves = np.any(list(move), axis=(0, -1))
        np.testing.assert_array_equal(moves, (gap > 0) & (reach >= gap * 2))
        gained = (weights * (move.improve + move.fake)).sum(axis=-1)
        assert np.all(gained[moves] >= gap[moves] * 2 * (1 - 1e-9))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("detection", [0.0, 0.5, 1.0, 2.0])
def test_free_improvement_closes_every_gap_that_it_can(kind, detection):
    for _, (weights, gap, costs, position) in cohorts(kind, 10, (20,)):
        free = replace(costs, improve_cost=0.0, fake_cost=0.0, penalty=0.0, detection=detection, budget=None)
        move = best_response(Movers(weights, gap, free, position))
        assert_within_limits(move, position)
        reach = (np.abs(weights) * np.where(position.space.improvable, room_of(weights, position), 0)).sum(-1)
        gained = (weights * (move.improve + move.fake)).sum(axis=-1)
        assert np.all((gained >= gap * (1 - 1e-9)) | (reach < gap))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("solve", [best_response, follow_weights])
def test_extreme_inputs_give_valid_moves(solve, kind):
    gap = np.array([-np.inf, 0.0, 1e-300, 1e-15, 0.1, 1e9, np.inf])
    for rng, (weights, _, costs, position) in cohorts(kind, 40, gap.shape):
        extreme = replace(
            costs,
            benefit=rng.choice([0.0, 1.0, 1e9]),
            detection=rng.choice([1e-6, 0.5, 1 - 1e-9, 1 + 1e-9, 1e3]),
            budget=rng.choice([None, 0.0, 1.0, np.inf]),
        )
        scale = rng.choice([0.0, 1e-12, 1.0, 1e9])
        move = solve(Movers(weights * scale, gap, rng.choice([extreme, costs.effort_only()]), position))
        assert_within_limits(move, position)
        assert not np.any(np.broadcast_to(list(move), (2, *position.real.shape))[:, :2])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("solve", SOLVERS)
def test_a_cohort_may_be_empty(solve, kind):
    rng = np.random.default_rng(0)
    for _ in range(10):
        case = random_case(rng, 3, (0,), bounded=kind != "free", integers=kind == "integer")
        assert solve(case).fake.shape == (0, 3)


def test_a_large_cohort_equals_its_parts():
    rng = np.random.default_rng(0)
    limits = limits_of(3, high=[1.0, 1.0, 1.0], step=[0.125, 0.0, 0.0], improvable=[True, False, True])
    real = rng.integers(0, 9, (12_000, 3)) / 8
    case = Movers(np.array([1.0, 0.7, 0.4]), rng.uniform(0, 0.3, 12_000), Costs(), Position(real, limits))
    part = best_response(Movers(case.weights, case.gap[::97], case.costs, Position(real[::97], limits)))
    assert_same([whole[::97] for whole in best_response(case)], part)


@pytest.mark.parametrize(("budget_on", "factor"), [("distance", 1 / 7), ("cost", 1 / 15), ("score", 2 / 7)])
def test_feasible_shrinks_a_move_onto_the_budget(budget_on, factor):
    move = Move(np.array([3.0, 0.0]), np.array([0.0, 4.0]))
    costs = Costs(budget=1.0, budget_on=budget_on)
    fitted = Position(np.zeros(2), limits_of(2)).clipped(move, np.ones(2), costs)
    np.testing.assert_allclose(list(fitted), np.array(list(move)) * factor)
