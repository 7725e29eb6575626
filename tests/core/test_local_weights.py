import numpy as np
import pytest
from response_cases import limits_of, random_position
from sklearn.ensemble import RandomForestClassifier

from gameable.core.moves.costs import Costs
from gameable.core.moves.position import Position
from gameable.core.norms import L1, L2
from gameable.core.rules.black_box.explanations import local_weights
from gameable.core.rules.black_box.probing import Prober
from gameable.core.solvers.linear import best_response
from gameable.core.solvers.movers import Movers


def accounts(lead, position, examples=None):
    examples = position.real if examples is None else examples
    return local_weights(Prober(lambda points, _: lead(points), position, examples, L2))


def landing(weights, threshold, position):
    gap = threshold - (weights * position.real).sum(axis=1) + 1e-9
    move = best_response(Movers(weights, gap, Costs().effort_only(), position))
    return position.real + move.improve + move.fake


@pytest.mark.parametrize("seed", range(6))
def test_a_linear_model_gets_its_own_weights_and_a_threshold_just_past_the_true_one(seed):
    rng = np.random.default_rng(seed)
    real, limits, *_ = random_position(rng, 4, (100,), integers=0)
    true = rng.normal(size=4)
    bars = (real @ true).mean() + rng.normal(size=100)
    weights, threshold = local_weights(
        Prober(
            lambda points, owners: points @ true - bars[owners],
            Position(real, limits),
            real,
            (L2, L1)[seed % 2],
        )
    )
    np.testing.assert_allclose(weights, np.tile(true, (100, 1)), atol=1e-9)
    assert (threshold >= bars - 1e-9).all()
    assert (threshold <= bars + 0.01 * np.abs(bars - real @ true)).all()


def test_a_quadratic_model_gets_its_gradient():
    real = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    weights, _ = accounts(
        lambda points: 0.5 - (points**2).sum(axis=1), Position(real, limits_of(3)), 2 * real
    )
    inner = (np.abs(real) < 0.7).all(axis=1)
    np.testing.assert_allclose(weights[inner], -2 * real[inner], atol=1e-9)


def test_a_single_step_is_seen_from_afar_and_the_threshold_is_at_it():
    real = np.random.default_rng(0).random((300, 2))
    position = Position(real, limits_of(2))
    weights, threshold = accounts(lambda points: np.where(points[:, 0] > 0.8, 1.0, -1.0), position)
    rejected = real[:, 0] <= 0.8
    assert (weights[rejected, 0] > 0).all()
    assert not weights[:, 1].any()
    landed = landing(weights, threshold, position)[rejected, 0]
    assert ((landed > 0.8) & (landed < 0.83)).all()


def test_following_the_account_gets_people_past_a_forest():
    rng = np.random.default_rng(0)
    real = rng.normal(size=(1500, 6))
    good = real[:, 0] - real[:, 1] + real[:, 2] * real[:, 3] + rng.normal(size=1500) > 0
    forest, calls = RandomForestClassifier(20, min_samples_leaf=5, random_state=0).fit(real, good), []

    def lead(points):
        calls.append(len(points))
        return forest.predict_proba(points)[:, 1] - 0.5

    position = Position(real, limits_of(6))
    weights, threshold = accounts(lead, position)
    assert len(calls) < 20
    rejected = lead(real) < 0
    np.testing.assert_array_equal((weights * real).sum(axis=1) < threshold, rejected)
    assert (lead(landing(weights, threshold, position))[rejected] >= 0).mean() > 0.95

    alone = accounts(lead, Position(real[:10], limits_of(6)), real)
    np.testing.assert_array_equal(alone[0], weights[:10])
    np.testing.assert_array_equal(alone[1], threshold[:10])


def test_a_missing_cell_has_no_weight_and_is_never_probed():
    rng = np.random.default_rng(0)
    missing = rng.random((100, 3)) < 0.3
    real = np.where(missing, 0.0, rng.normal(size=(100, 3)))

    def score(points, owners):
        assert not points[missing[owners]].any()
        return np.tanh(points.sum(axis=1)) - 0.2

    weights, _ = local_weights(Prober(score, Position(real, limits_of(3), missing), real, L2))
    np.testing.assert_array_equal(weights == 0, missing)


def test_points_that_the_model_cannot_judge_leave_no_trace():
    real = np.random.default_rng(0).random((100, 2))
    weights, threshold = accounts(
        lambda points: np.where(points[:, 0] < 0, -np.inf, points.sum(axis=1) - 1),
        Position(real, limits_of(2)),
        2 * real - 1,
    )
    np.testing.assert_allclose(weights, 1.0)
    np.testing.assert_allclose(threshold, 1.0, atol=0.02)
