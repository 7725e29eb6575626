"""The figures by which a simulated later table is compared with the observed one.

Each is scaled so that 1 is about its sampling error or less: a smaller difference is no misfit.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gameable.core import counting
from gameable.core.arrays import Column, Matrix, ratio

# Scores are in standard deviations of the earlier ones, past the cutoff.
_STEPS = np.array([0.004, 0.012, 0.03, 0.06, 0.12, 0.25, 0.5])
_LANDINGS = np.concatenate([-_STEPS[::-1], [0], _STEPS])
_GAINS = np.array([0.01, 0.03, 0.06, 0.12, 0.25, 0.5, 1, 2])
_REJECTED_SHARES = (0.12, 0.28, 0.45, 0.6, 0.72, 0.82, 0.9, 0.96)  # finer towards the cutoff
_OFF_LUMPS = 1e-8  # an edge lies this far below the score that many people may share
_NEAR, _FAR = 0.15, 0.5
_SMALL_GAP = 0.01  # of a feature's spread
_FIRM = 10  # a mean over people is trusted to a tenth of its unit, and at best to that over their root


@dataclass(frozen=True, eq=False)
class Applications:
    """What a lender can see of one table. Paired tables have the same people in the same order."""

    score: Column  # below 0 for anyone whom a knock-out declines
    weight: Column  # how many applicants each row stands for
    values: Matrix  # the weightiest features, in their spreads
    groups: Matrix  # whether each is in the groups that have a parameter of their own fitted
    outcome: Column | None = None  # less the chance that the earlier application gave, if paired
    overstated: Matrix | None = None  # reported less verified, in spreads. Both are NaN where unknown

    def take(self, rows: Column) -> "Applications":
        taken: list[Any] = [None if each is None else each.take(rows, axis=0) for each in vars(self).values()]
        return Applications(*taken)

    def at_effective_size(self) -> Self:
        """With weights under which a count is as precise as that many unweighted rows."""
        return replace(self, weight=self.weight * (self.weight.sum() / (self.weight @ self.weight)))

    def counts(self, edges: Column, among: Column | slice = slice(None)) -> Column:
        return _counts(self.score[among], self.weight[among], edges)

    def mean(self, values: Matrix, among: Column) -> Column:
        """Of each column, over those for whom it is known."""
        values, weight = values[among], self.weight[among]
        return ratio(weight @ np.nan_to_num(values), weight @ np.isfinite(values), 0.0)


@dataclass(frozen=True, eq=False)
class Summaries:
    edges: Column  # of the bands of scores
    paired: bool
    least_move: float  # a gain in score that drift seldom gives
    by_field: bool

    @classmethod
    def in_bands(cls, earlier: Applications, *, paired: bool, least_move: float, by_field: bool) -> Self:
        def edges(among: Column, shares: tuple[float, ...]) -> Column:
            if not earlier.weight[among].any():
                return np.zeros(0)
            return counting.quantile(earlier.score[among], shares, earlier.weight[among]) - _OFF_LUMPS

        below = edges(earlier.score < 0, _REJECTED_SHARES)
        above = edges(earlier.score >= 0, (0.3,) if paired else (0.3, 0.5, 0.7, 0.85))
        return cls(np.unique([*below, *([0] if paired else _LANDINGS), *above]), paired, least_move, by_field)

    def __call__(self, earlier: Applications, later: Applications) -> dict[str, Column]:
        """Under the words that finish "The simulations miss ..."."""
        earlier, later = earlier.at_effective_size(), later.at_effective_size()
        figures = self._of_pairs(earlier, later) if self.paired else self._of_samples(earlier, later)
        if self.paired:
            arrived, settled = earlier.score < 0, earlier.score >= 0
        else:
            arrived, settled = later.score < _NEAR, later.score >= _NEAR
        # A lender learns the truth about the accepted alone.
        arrived, settled = arrived & (later.score >= 0), settled & (later.score >= 0)
        if later.outcome is not None:
            outcome = later.outcome[:, None]
            figures["the later outcomes"] = _FIRM**2 * (
                later.mean(outcome, arrived) - later.mean(outcome, settled)
            )
        if later.overstated is not None:
            gaps = np.hstack([np.clip(later.overstated, -1, 1), _beyond(later.overstated, _SMALL_GAP)])
            figures["the verified values"] = (
                5 * _FIRM * (later.mean(gaps, arrived) - later.mean(gaps, settled))
            )
        return figures

    def _of_pairs(self, earlier: Applications, later: Applications) -> dict[str, Column]:
        before, after, weight = earlier.score, later.score, earlier.weight
        band, gain, rejected = np.searchsorted(self.edges, before, "right"), after - before, before < 0

        def by_band(values: Column | float) -> Column:
            return np.bincount(band, weight * values, len(self.edges) + 1)

        halfway, movers = gain > np.abs(before) / 2, rejected & (gain > self.least_move)
        moving = weight[movers].sum() + 1
        figures = {
            "who crossed the cutoff": _root(by_band((after >= 0) == rejected)),
            "how far people moved": np.concatenate(
                [
                    _root(by_band(halfway)),
                    _FIRM * by_band(np.clip(gain, -2, 2)) / np.sqrt(np.maximum(by_band(1.0), 1)),
                    _root(_counts(gain[rejected], weight[rejected], _GAINS)[::-1].cumsum()[:-1]),
                ]
            ),
            "where people landed": np.concatenate(
                [
                    _root(later.counts(_LANDINGS, rejected)),
                    _root(later.counts(_LANDINGS[1::2], ~rejected)),
                    2 * _FIRM * later.counts(_LANDINGS, movers).cumsum()[:-1] / moving,
                    [_FIRM * weight[movers] @ np.log(np.abs(after[movers]) + _STEPS[0]) / moving],
                ]
            ),
        }
        if self.by_field:
            change = later.mean(np.clip(later.values - earlier.values, -1, 1), rejected)
            total = _FIRM * change * np.sqrt(weight[rejected].sum())
            figures["which fields changed"] = np.append(
                total, _FIRM * total / (np.linalg.norm(total) + _FIRM)
            )
        if earlier.groups.size:
            counts = [by_band(halfway & each) for each in earlier.groups.T]
            figures["how the groups differ"] = _root(np.concatenate(counts))
        return figures

    def _of_samples(self, earlier: Applications, later: Applications) -> dict[str, Column]:
        def growth(before: Column, after: Column) -> Column:
            return _root(after) - _root(before * after.sum() / max(before.sum(), 1))

        before, after = earlier.counts(self.edges), later.counts(self.edges)
        fewer_below = (before / before.sum() - after / after.sum()).cumsum()[:-1] * np.sqrt(after.sum())
        figures = {"the scores around the cutoff": np.append(growth(before, after), fewer_below)}
        if self.by_field:
            figures["which fields changed"] = _FIRM**2 * (_at_cutoff(later) - _at_cutoff(earlier))
        if earlier.groups.size:
            pairs = zip(earlier.groups.T, later.groups.T, strict=True)
            figures["how the groups differ"] = np.concatenate(
                [growth(earlier.counts(self.edges, old), later.counts(self.edges, new)) for old, new in pairs]
            )
        return figures


def _at_cutoff(table: Applications) -> Column:
    """How the features at the cutoff differ from those well above it, which takes out their drift."""
    return table.mean(table.values, np.abs(table.score) < _NEAR) - table.mean(
        table.values, table.score > _FAR
    )


def _counts(values: Column, weight: Column, edges: Column) -> Column:
    return np.bincount(np.searchsorted(edges, values, "right"), weight, len(edges) + 1)


def _root(counts: Column) -> Column:
    """Anscombe's transform, under which a count has a standard deviation of 1."""
    return 2 * np.sqrt(counts + 3 / 8)


def _beyond(gaps: Matrix, least: float) -> Matrix:
    return np.where(np.isnan(gaps), np.nan, np.abs(gaps) > least)
