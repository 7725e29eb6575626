"""A logistic rule for a table in which a few values lie far beyond all others.

A linear rule cannot suit both the usual values of such a feature and the wild ones. Which to give up
depends on the table, so each way is tried and judged by how it ranks people on their values as they are.
"""

from typing import Any, NamedTuple

import numpy as np

from gameable.core.arrays import Array, dot
from gameable.core.design import design_matrix, split_coefficients
from gameable.core.logistic import fit_logistic
from gameable.core.population import Source

_FEW = 0.0005  # of the people; fewer wild values than this do little harm once they are capped
_MOST_FEATURES = 5
_MOST_PEOPLE = 30_000
_CLEARLY_BETTER = 0.97


class Treatment(NamedTuple):
    """Who is `kept` in a fit, and what each feature is divided by before it is capped."""

    kept: Array
    divisor: Array


def fit_despite_wild_values(
    features: Array, reach: Array, good: Array, source: Source, rows: Array | None
) -> tuple[Array, float, Array | None]:
    """The weights, intercept and offsets of a fit to `features`, whose values beyond `reach` are wild."""
    wild = np.abs(features) > reach
    rows = np.arange(len(good)) if rows is None else rows

    def fit(treatment: Treatment, among: Any) -> tuple[Array, float, Array | None]:
        chosen = treatment.kept & among
        capped = np.clip(features[chosen] / treatment.divisor, -reach, reach)
        coefficients, intercept = fit_logistic(design_matrix(capped, source, rows[chosen]), good[chosen])
        weights, offsets = split_coefficients(coefficients, source)
        return weights / treatment.divisor, intercept, offsets

    def error(treatment: Treatment) -> float:
        sample = np.random.default_rng(0).random(len(good)) < _MOST_PEOPLE / len(good)
        if len(np.unique(good[treatment.kept & sample])) < 2:
            return np.inf
        weights, _, offsets = fit(treatment, sample)
        return _misranked(dot(weights, features) + (0.0 if offsets is None else offsets[rows]), good)

    best = Treatment(np.ones(len(good), dtype=bool), np.ones(len(reach)))
    shares = wild.mean(axis=0)
    troubled = [each for each in np.argsort(-shares, kind="stable")[:_MOST_FEATURES] if shares[each] >= _FEW]
    least = error(best) if troubled else np.inf
    for feature in troubled:
        uncapped = best.divisor.copy()
        uncapped[feature] = np.abs(features[:, feature]).max() / reach[feature]
        for trial in (best._replace(divisor=uncapped), best._replace(kept=best.kept & ~wild[:, feature])):
            if (found := error(trial)) < _CLEARLY_BETTER * least:
                best, least = trial, found
    return fit(best, np.True_)


def _misranked(scores: Array, good: Array) -> float:
    """One less the area under the ROC curve, in which no one person can count for much."""
    bad = np.sort(scores[~good])
    beaten = np.searchsorted(bad, scores[good], "left") + np.searchsorted(bad, scores[good], "right")
    return float(1 - beaten.mean() / (2 * len(bad)))
