"""The best threshold for one direction: exactly, by sort and sweep, or by trying shifts of the boundary."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gameable.core.arrays import Column

Found = TypeVar("Found")

# Scores that differ by less than this share of their size are one score, with no room for a threshold.
_TOO_CLOSE = 1e-8
_PARALLEL = 1e-12

_GROWTH = 3.0
_MOST_STRIDES = 12


class Reach(NamedTuple):
    """How people respond to one direction. Each field is a number or has a value per person."""

    believed: Column  # the score that they think they have
    widest: Column  # the largest believed gap that they will close
    rate: Column  # the true score gained per unit of believed score
    margin: Column  # how far beyond the believed threshold they aim, in score

    def take(self, rows: Column) -> "Reach":
        return Reach(*(each[rows] if np.size(each) > 1 else each for each in self))


def _interval_by_moving(score: Column, reach: Reach) -> tuple[Column, Column]:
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


class Intervals:
    """The stretches of the threshold, from the lowest, within which the same people are accepted."""

    def __init__(self, score: Column, reach: Reach | None = None) -> None:
        places, self._apart = score, None
        if reach is not None:
            start, end = _interval_by_moving(score, reach)
            moves = end > start
            joined = moves & (start <= score)
            self._apart = apart = moves & ~joined
            places = np.concatenate([np.where(joined, end, score), start[apart], end[apart]])
        self._order = np.argsort(places)[: np.isfinite(places).sum()]
        places = places[self._order]
        if places.size:
            beyond = float(np.ptp(score)) / 10 or abs(places[0]) or 1.0
            edges = np.concatenate([[places[0] - beyond], places, [places[-1] + beyond]])
        else:
            edges = np.full(2, np.median(score))
        self._edges, self._widths = edges, np.diff(edges)
        self.roomy = self._widths > _TOO_CLOSE * (np.abs(edges[1:]) + np.abs(score).mean())
        self.roomy[[0, -1]] = True

    def middle(self, interval: Any) -> Any:
        """A threshold there rests on nobody's exact score."""
        return self._edges[:-1][interval] + self._widths[interval] / 2

    def totals(self, values: Column) -> Column:
        """In each interval, the sum of the `values` of the accepted."""
        changes = -values
        if self._apart is not None:
            changes = np.concatenate([changes, values[self._apart], -values[self._apart]])
        return np.asarray(values.sum() + np.concatenate([[0.0], np.cumsum(changes[self._order])]))

    def best(self, gain: Column) -> tuple[float, float]:
        """The middle of the widest interval with the greatest total `gain`, and that total."""
        totals, roomy = self.totals(gain), self.roomy
        best = np.flatnonzero(roomy & (totals >= totals[roomy].max() - 1e-12 * np.abs(gain).sum()))
        chosen = best[self._widths[best].argmax()]
        return float(self.middle(chosen)), float(totals[chosen])


def search_shifts(
    attempt: Callable[[float], Found],
    merit: Callable[[Found], Any],
    step: float,
    halvings: int,
    *,
    first: Sequence[float] = (0.0,),
    ceiling: Callable[[Found | None, Found | None], float] | None = None,
) -> dict[float, Found]:
    """What each shift that was tried brings: the `first` ones, strides beyond them, and points between.

    It goes only where a better shift may be. `ceiling` gives the most merit that can be had between a
    lenient attempt and a stricter one, with None for no end. Without it, that is beside the best so far.
    """
    tried = {shift: attempt(shift) for shift in first}

    def best() -> float:
        return max(tried, key=lambda shift: merit(tried[shift]))

    def promise(interval: tuple[float, float]) -> tuple[float, float]:
        low, high = interval
        return 0.0 if ceiling is None else ceiling(tried.get(low), tried.get(high)), high - low

    def promising(intervals: list[tuple[float, float]]) -> list[tuple[float, float]]:
        leader = best()
        if ceiling is None:
            return [each for each in intervals if leader in each]
        return [each for each in intervals if promise(each)[0] > merit(tried[leader])]

    for size, shift in ((step, max(tried)), (-step, min(tried))):
        for _ in range(_MOST_STRIDES):
            if not promising([(shift, np.inf) if size > 0 else (-np.inf, shift)]):
                break
            shift, size = shift + size, size * _GROWTH
            tried[shift] = attempt(shift)
    for halving in range(halvings):
        if not (intervals := promising(list(pairwise(sorted(tried))))):
            break
        most = merit(tried[best()])
        beside_best = [each for each in intervals if any(merit(tried[shift]) == most for shift in each)]
        # Every other halving stays by the best so far, which a short search would otherwise never refine.
        middle = sum(max(beside_best if halving % 2 and beside_best else intervals, key=promise)) / 2
        tried[middle] = attempt(middle)
    return tried
