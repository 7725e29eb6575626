"""The constrained logistic fit: against the paper's counts, geometry and a one-dimensional search."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit

from gameable.core.rules.simplex import fit_simplex_logistic

pytestmark = pytest.mark.filterwarnings("error")


def loss(scores, qualified, threshold):
    return np.logaddexp(0, np.where(qualified, -1, 1) * (scores - threshold)).sum()


def least_loss(scores, qualified):
    low, high = scores.min() - 50, scores.max() + 50
    for _ in range(110):
        middle = (low + high) / 2
        low, high = (middle, high) if expit(scores - middle).sum() > qualified.sum() else (low, middle)
    return loss(scores, qualified, low)


def hard_case(rng, count, trouble):
    features = rng.normal(size=(200, count))
    qualified = features @ rng.normal(0.7, 1, count) + rng.logistic(size=200) > 0
    if "outliers" in trouble:
        features[rng.integers(200, size=3), rng.integers(count, size=3)] *= 10.0 ** rng.integers(3, 10, 3)
    if "large" in trouble:
        features = features * 1e6 + 1e8
    if "tiny" in trouble:
        features *= 1e-3
    if "mixed" in trouble:
        features *= 10.0 ** rng.integers(-2, 7, count)
    return features, qualified


def best_exchange(features, qualified, weights):
    """The least loss reached by moving weight between two features; at the optimum it gains nothing."""
    losses = []
    for pair in combinations(range(len(weights)), 2):
        pair = list(pair)

        def shared(logit, pair=pair):
            trial = weights.copy()
            trial[pair] = weights[pair].sum() * expit([logit, -logit])
            return least_loss(features @ trial, qualified)

        grid = np.linspace(-36, 36, 13)
        near = min(grid, key=shared)
        losses.append(minimize_scalar(shared, bounds=(near - 6, near + 6), method="bounded").fun)
    return min(losses)


@pytest.mark.parametrize(
    ("mean", "first_weight", "published_threshold", "counts"),
    [((2, 4), 0.182057, 33.09568, (14139, 5947)), ((3, 5), 0.291504, 37.59072, (17779, 2387))],
)
def test_example_one_of_ebrahimi_et_al(mean, first_weight, published_threshold, counts):
    draw = np.random.RandomState(42).multivariate_normal
    features = 10 * np.r_[draw((2, 3), [[1, 0.5], [0.5, 1]], 20_000), draw(mean, np.eye(2) / 2, 20_000)]
    qualified = np.arange(40_000) >= 20_000
    weights, threshold = fit_simplex_logistic(features, qualified)
    assert weights == pytest.approx([first_weight, 1 - first_weight], abs=1e-6)
    assert threshold == pytest.approx(published_threshold, abs=1e-5)
    accepted = features @ weights >= threshold
    assert (accepted[qualified].sum(), accepted[~qualified].sum()) == counts


@pytest.mark.parametrize("trouble", ["none", "large", "tiny", "mixed", "outliers", "mixed outliers"])
@pytest.mark.parametrize("count", [2, 3])
def test_no_exchange_of_weight_is_more_likely(trouble, count):
    rng = np.random.default_rng(count)
    for _ in range(2):
        features, qualified = hard_case(rng, count, trouble)
        weights, threshold = fit_simplex_logistic(features, qualified)
        assert weights.min() >= 0
        assert weights.sum() == pytest.approx(1, abs=1e-12)
        found = loss(features @ weights, qualified, threshold)
        assert found <= best_exchange(features, qualified, weights) * (1 + 1e-6)


def test_one_feature_expects_as_many_qualified_as_there_are():
    features, qualified = hard_case(np.random.default_rng(0), 1, "none")
    weights, threshold = fit_simplex_logistic(features, qualified)
    assert weights.tolist() == [1.0]
    assert expit(features[:, 0] - threshold).sum() == pytest.approx(qualified.sum(), rel=1e-10)


@pytest.mark.parametrize("scale", [1e3, 1e6, 1e9])
def test_widely_separated_classes_get_the_widest_margin(scale):
    features = scale * np.array([[0.0, 0.0], [-1.0, -2.0], [4.0, 0.0], [0.0, 1.0], [5.0, 5.0]])
    weights, threshold = fit_simplex_logistic(features, np.arange(5) >= 2)
    assert weights == pytest.approx([0.2, 0.8], abs=1e-3)
    assert threshold == pytest.approx(0.4 * scale, rel=1e-2)


def test_a_feature_that_points_the_wrong_way_gets_exactly_no_weight():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 3))
    weights, _ = fit_simplex_logistic(features, features @ [1, -1, 1] + rng.logistic(size=500) > 0)
    assert weights[1] == 0
    assert weights[[0, 2]].min() > 0.3


def test_a_constant_feature_takes_the_weight_that_a_weak_one_does_not_need():
    # The odds are 1:3 at x = 0 and 3:1 at x = 10, so the free slope is ln(9) / 10.
    features = np.c_[np.repeat([0.0, 10.0], 4), np.full(8, 7.0)]
    weights, _ = fit_simplex_logistic(features, np.array([0, 0, 0, 1, 0, 1, 1, 1], dtype=bool))
    assert weights[0] == pytest.approx(np.log(9) / 10, abs=1e-6)
