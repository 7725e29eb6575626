import numpy as np
import pytest
from response_cases import limits_of, random_position
from sklearn.ensemble import RandomForestClassifier

from gameable.core.moves.costs import Costs
from gameable.core.moves.position import Position
from gameable.core.norms import L1, L2
from gameable.core.rules.black_box.explanations import counterfactuals
from gameable.core.rules.black_box.probing import Prober
from gameable.core.solvers.linear import follow
from gameable.core.solvers.movers import Movers


def search(lead, position, norm=L2, examples=None):
    examples = position.real if examples is None else examples
    return counterfactuals(Prober(lambda points, _: lead(points), position, examples, norm), lead(examples))


def forest_lead(points, rng):
    merit = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-9) @ rng.normal(size=points.shape[1])
    forest = RandomForestClassifier(10, random_state=0).fit(
        points, merit + rng.normal(size=len(points)) > 0.3
    )
    return lambda points: forest.predict_proba(points)[:, 1] - 0.55


@pytest.mark.parametrize(("norm", "dual"), [(L2, 2), (L1, np.inf)])
def test_the_way_into_a_half_space_is_the_projection(norm, dual):
    real, weights = np.random.default_rng(0).normal(size=(200, 4)), np.array([2.0, -1.0, 0.5, 0.0])
    moves, found = search(lambda points: points @ weights - 1, Position(real, limits_of(4)), norm)
    shortest = np.maximum(1 - real @ weights, 0) / np.linalg.norm(weights, dual)
    assert found.all()
    assert ((real + moves) @ weights >= 1).all()
    assert (norm.length(moves) <= 1.01 * shortest).all()


def test_the_way_into_a_ball_is_nearly_straight():
    real = np.random.default_rng(0).normal(size=(300, 3))
    moves, found = search(lambda points: 0.8 - L2.length(points), Position(real, limits_of(3)))
    outside = L2.length(real) > 0.8
    excess = L2.length(moves)[outside] / (L2.length(real)[outside] - 0.8)
    assert found.all()
    assert np.median(excess) < 1.03
    assert excess.max() < 1.3


def test_a_way_in_beyond_everyone_is_found():
    real = np.random.default_rng(0).random((50, 2))
    moves, found = search(lambda points: np.tanh(points.sum(axis=1) / 5) - 0.9, Position(real, limits_of(2)))
    shortest = (5 * np.arctanh(0.9) - real.sum(axis=1)) / np.sqrt(2)
    assert found.all()
    assert (L2.length(moves) < 1.2 * shortest).all()


def test_on_a_grid_it_finds_what_enumeration_finds():
    rng = np.random.default_rng(1)
    real = rng.integers(0, 8, (400, 5)).astype(float)
    lead, movable = forest_lead(real, rng), np.arange(5) < 3
    limits = limits_of(5, improvable=movable, fakeable=movable, low=0.0, high=7.0, step=1.0)
    moves, found = search(lead, Position(real, limits))

    everywhere = np.repeat(real[:, None], 8**3, axis=1)
    everywhere[..., :3] = np.indices((8, 8, 8)).reshape(3, -1).T
    accepted = lead(everywhere.reshape(-1, 5)).reshape(400, -1) >= 0
    shortest = np.where(accepted, L2.length(everywhere - real[:, None]), np.inf).min(axis=1)
    needs_a_move = np.isfinite(shortest) & (shortest > 0)
    assert needs_a_move.sum() > 100
    assert found[needs_a_move].mean() >= 0.97
    assert not found[np.isinf(shortest)].any()
    both = needs_a_move & found
    assert np.mean(L2.length(moves)[both] / shortest[both]) < 1.15


@pytest.mark.parametrize("seed", range(12))
def test_points_obey_every_limit_and_survive_being_followed(seed):
    rng = np.random.default_rng(seed)
    real, limits, *_ = random_position(rng, 5, (150,), integers=seed % 4)
    missing = rng.random(real.shape) < 0.1
    position = Position(np.where(missing, 0.0, real), limits, missing)
    real, lead = position.real, forest_lead(position.real, rng)
    moves, found = search(lead, position, (L2, L1)[seed % 2])

    assert not moves[missing | ~limits.movable].any()
    assert not moves[(lead(real) >= 0) | ~found].any()
    assert ((moves <= 0) | (limits.can_rise & (real + moves <= limits.high + 1e-9))).all()
    assert ((moves >= 0) | (limits.can_fall & (real + moves >= limits.low - 1e-9))).all()
    steps = moves[:, limits.step > 0] / limits.step[limits.step > 0]
    np.testing.assert_allclose(steps, steps.round(), atol=1e-9)
    followed = follow(Movers(*L2.steepest(moves), Costs().effort_only(), position))
    np.testing.assert_array_equal(lead(real + followed.improve + followed.fake) >= 0, found)


def test_no_point_sits_on_a_split_at_an_observed_value():
    real = np.random.default_rng(0).integers(0, 5, (100, 2)) / 10

    def lead(points):
        return np.where((points >= 0.3).all(axis=1), 1.0, -1.0)

    moves, found = search(lead, Position(real, limits_of(2)))
    assert found.all()
    for error in (-1e-12, 1e-12):
        assert (lead(real + moves * (1 + error)) > 0).all()


def test_each_person_is_judged_as_themselves():
    real, bars = np.zeros((3, 1)), np.array([0.5, 2.0, 9.0])
    examples = np.linspace(0, 3, 20)[:, None]
    position = Position(real, limits_of(1, high=3.0))
    moves, found = counterfactuals(
        Prober(lambda points, owners: points[:, 0] - bars[owners], position, examples, L2), examples[:, 0]
    )
    assert found.tolist() == [True, True, False]
    np.testing.assert_allclose(moves[:, 0], [0.5, 2.0, 0.0], rtol=0.01)


def test_a_result_is_the_same_in_any_company_and_calls_are_few():
    rng = np.random.default_rng(2)
    real = rng.normal(size=(500, 4))
    lead, calls = forest_lead(real, rng), []

    def counted(points):
        calls.append(len(points))
        return lead(points)

    together, _ = search(counted, Position(real, limits_of(4)))
    apart, _ = search(lead, Position(real[100:120], limits_of(4)), examples=real)
    assert apart.any()
    np.testing.assert_array_equal(apart, together[100:120])
    assert len(calls) < 30
