"""scikit-learn's default logistic regression: the same objective, optimiser and stopping rule.

Calling SciPy directly gives the same fit in a quarter of the time, and spares a sweep the second that
importing scikit-learn takes.
"""

from typing import Any

import numpy as np

from gameable.core.arrays import Column, Vector, chunks, in_threads
from gameable.core.counting import total

_OPTIONS: Any = {"maxiter": 1000, "maxls": 50, "gtol": 1e-4, "ftol": 64 * np.finfo(float).eps}
_ROWS_AT_ONCE = 16_384  # so that the gradient finds them still in the cache


def logistic(log_odds: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-log_odds))


def logit(probability: float) -> float:
    return float(np.log(probability / (1 - probability)))


def fit_logistic(inputs: Any, good: Column, sample_weight: Column | None = None) -> tuple[Vector, float]:
    """The weights and intercept that minimise the log loss plus ‖weights‖²/2. `inputs` may be sparse."""
    from scipy.optimize import minimize

    count, signs = len(good), np.where(good, 1.0, -1.0)
    # Not BLAS, whose rounding depends on its number of threads.
    product: Any = np.einsum if isinstance(inputs, np.ndarray) else _sparse_product
    people = count if sample_weight is None else sample_weight.sum()
    cuts = chunks(count, _ROWS_AT_ONCE)
    pieces = [
        (inputs[cut], signs[cut], None if sample_weight is None else sample_weight[cut]) for cut in cuts
    ]

    def objective(point: Vector) -> tuple[float, Vector]:
        weights, gradient = point[:-1], point.copy()

        def terms(piece: tuple[Any, Column, Column | None]) -> tuple[float, Vector, float]:
            rows, sign, repeats = piece
            margin = sign * (product("pf,f->p", rows, weights) + point[-1])
            odds = np.exp(-np.abs(margin))  # of the less likely outcome, which cannot overflow
            pull = sign * np.where(margin > 0, odds, 1.0) / (1 + odds)
            pull = pull if repeats is None else pull * repeats
            loss = total(np.log1p(odds), repeats) - total(np.minimum(margin, 0.0), repeats)
            return float(loss), product("pf,p->f", rows, pull), pull.sum()

        loss, gradient[-1] = weights @ weights / 2, 0.0
        for own_loss, slopes, slope in in_threads(terms, pieces, count * len(point) // 2):
            loss += own_loss
            gradient[:-1] -= slopes
            gradient[-1] -= slope
        return loss / people, gradient / people

    point = minimize(
        objective, np.zeros(inputs.shape[1] + 1), jac=True, method="L-BFGS-B", options=_OPTIONS
    ).x
    return point[:-1], float(point[-1])


def _sparse_product(subscripts: str, rows: Any, vector: np.ndarray) -> np.ndarray:
    return rows @ vector if subscripts.endswith("p") else vector @ rows
