"""The exact best threshold for one direction, when each person is accepted on known intervals of it."""

from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Array

# Scores that differ by less than this share of their size are one score, with no room for a threshold.
_TOO_CLOSE = 1e-8
_PARALLEL = 1e-12


class Reach(NamedTuple):
    """How people respond to one direction. Each field is a number or has a value per person."""

    believed: Array  # the score that they think they have
    widest: Array  # the largest believed gap that they will close
    rate: Array  # the true score gained per unit of believed score
    margin: Array  # how far beyond the believed threshold they aim, in score


def extra_interval(score: Array, reach: Reach) -> tuple[Array, Array]:
    """The thresholds above `score` at which a person moves and gets in. Empty where the end comes first."""
    believed, widest, rate, margin = reach
    # A mover ends at score + rate·(t + margin - believed), which must reach t.
    spare = score + rate * (margin - believed)
    slope = 1.0 - rate
    with np.errstate(divide="ignore", invalid="ignore"):
        edge = spare / slope
    start = np.maximum(np.maximum(score, believed), np.where(slope < -_PARALLEL, edge, -np.inf))
    end = np.minimum(believed + widest - margin, np.where(slope > _PARALLEL, edge, np.inf))
    always_short = (np.abs(slope) <= _PARALLEL) & (spare < -_PARALLEL * np.abs(score).max())
    return start, np.where(always_short, -np.inf, end)


def best_threshold(score: Array, gain: Array, reach: Reach | None = None) -> tuple[float, float]:
    """The threshold with the greatest total `gain` of the accepted, and that total.

    It lies in the middle of the widest of the best intervals, so that it rests on nobody's exact score.
    """
    places, changes = score, -gain
    if reach is not None:
        start, end = extra_interval(score, reach)
        moves = end > start
        joined = moves & (start <= score)
        apart = moves & ~joined
        places = np.concatenate([np.where(joined, end, score), start[apart], end[apart]])
        changes = np.concatenate([changes, gain[apart], -gain[apart]])
    order = np.argsort(places)
    order = order[: np.isfinite(places).sum()]
    places = places[order]
    totals = gain.sum() + np.concatenate([[0.0], np.cumsum(changes[order])])
    if not places.size:
        return float(np.median(score)), float(totals[0])
    beyond = float(np.ptp(score)) / 10 or abs(places[0]) or 1.0
    edges = np.concatenate([[places[0] - beyond], places, [places[-1] + beyond]])
    widths = np.diff(edges)
    roomy = widths > _TOO_CLOSE * (np.abs(edges[1:]) + np.abs(score).mean())
    roomy[[0, -1]] = True
    best = np.flatnonzero(roomy & (totals >= totals[roomy].max() - 1e-12 * np.abs(gain).sum()))
    chosen = best[widths[best].argmax()]
    return float(edges[chosen] + widths[chosen] / 2), float(totals[chosen])
