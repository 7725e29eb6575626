"""Logistic regression whose weights are shares: none negative, and summing to 1."""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, brentq, minimize
from scipy.special import log_expit

_MOST_PASSES = 30
_SETTLED = 1e-12  # the relative fall in the loss below which another pass is not worth making
_FAR = 36.0  # beyond this margin a person's loss is exp(-margin) to machine precision


def fit_simplex_logistic(
    features: np.ndarray, qualified: np.ndarray, sample_weight: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """The most likely θ ≥ 0, Σθ = 1 and t under P(qualified) = expit(θ·x − t), with no regularisation.

    Both outcomes must occur. The weights are bounded, so separable data has a finite answer too.
    """
    features, qualified = np.asarray(features, dtype=float), np.asarray(qualified, dtype=bool)
    count = features.shape[1]
    centre = np.median(features, axis=0)
    centred = features - centre
    signs = np.where(qualified, 1.0, -1.0)
    repeats = np.ones(len(signs)) if sample_weight is None else sample_weight
    weights = 1 / np.maximum(np.abs(centred).mean(axis=0), 1.0)
    weights /= weights.sum()
    threshold = _best_threshold(centred @ weights, qualified, repeats)
    loss = _log_loss(signs * (centred @ weights - threshold), repeats)[0]
    for _ in range(_MOST_PASSES if count > 1 else 0):
        new_weights = _better_weights(centred, signs, repeats, weights, threshold)
        new_threshold = _best_threshold(centred @ new_weights, qualified, repeats)
        new_loss = _log_loss(signs * (centred @ new_weights - new_threshold), repeats)[0]
        gain = loss - new_loss
        if gain > 0:
            weights, threshold, loss = new_weights, new_threshold, new_loss
        if not gain > _SETTLED * max(1.0, abs(loss)):
            break
    return weights, float(threshold + centre @ weights)


def _log_loss(margins: np.ndarray, repeats: np.ndarray) -> tuple[float, np.ndarray]:
    """The logarithm of the total loss, and how fast it falls with each person's margin.

    The loss itself underflows to 0 on well-separated data, long before its minimum.
    """
    shift = max(margins.min() - _FAR, 0.0)
    margins = margins - shift
    losses = -log_expit(margins)
    total = (losses * repeats).sum()
    return float(np.log(total) - shift), -np.expm1(-losses) * repeats / total


def _best_threshold(scores: np.ndarray, qualified: np.ndarray, repeats: np.ndarray) -> float:
    """The threshold at which the expected false negatives and false positives balance."""
    good, bad = scores[qualified], scores[~qualified]

    def imbalance(threshold: float) -> float:
        false_negatives = _log_errors(good - threshold, repeats[qualified])
        return false_negatives - _log_errors(threshold - bad, repeats[~qualified])

    beyond = np.log(repeats.sum() / repeats.min()) + 1 + 1e-9 * np.abs(scores).max()
    return brentq(imbalance, scores.min() - beyond, scores.max() + beyond, maxiter=1000)


def _log_errors(margins: np.ndarray, repeats: np.ndarray) -> float:
    logs = log_expit(-margins)
    return logs.max() + np.log((np.exp(logs - logs.max()) * repeats).sum())


def _better_weights(
    features: np.ndarray, signs: np.ndarray, repeats: np.ndarray, weights: np.ndarray, threshold: float
) -> np.ndarray:
    """One pass of SLSQP, in units taken from the people on whom the loss now depends.

    No fixed units would do: an outlier rules the loss under some weights and is irrelevant under others.
    """
    margins = signs * (features @ weights - threshold)
    pull = _log_loss(margins, repeats)[1]
    pull /= pull.sum()
    centred = features - pull @ features
    score_unit = max(pull @ np.abs(margins), 1.0)
    units = score_unit / np.maximum(pull @ np.abs(centred), score_unit)
    slopes = signs[:, None] * np.column_stack([centred * units, np.full(len(signs), -score_unit)])
    loss_unit = score_unit if margins.min() > 0 else 1.0

    def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
        loss, falls = _log_loss(margins + slopes @ step, repeats)
        return loss / loss_unit, -(falls @ slopes) / loss_unit

    step = minimize(
        objective,
        np.zeros(len(weights) + 1),
        jac=True,
        method="SLSQP",
        bounds=Bounds(np.append(-weights / units, -np.inf), np.inf),
        constraints=LinearConstraint(np.append(units / units.max(), 0.0), 0.0, 0.0),
        options={"ftol": 1e-15, "maxiter": 100},
    ).x[:-1]
    moved = weights + units * step
    # An unused feature gets exactly 0, since people treat a tiny weight differently from none.
    moved[moved < 1e-12 * weights] = 0.0
    return moved / moved.sum()
