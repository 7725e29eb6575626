"""The figures by which a simulated later table is compared with the observed one.

Each is scaled so that 1 is about its sampling error or less: a smaller difference is no misfit.
They are grouped under words that finish the sentence "The simulations miss ...".
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gameable.core import counting
from gameable.core.arrays import Column, Matrix, ratio

# Scores are in standard deviations of the earlier ones, past the cutoff.
_STEPS = np.array([0.004, 0.012, 0.03, 0.06, 0.12, 0.25, 0.5])
LANDINGS = np.concatenate([-_STEPS[::-1], [0], _STEPS])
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


def band_edges(earlier: Applications, accepted_shares: tuple[float, ...], also: Iterable[float]) -> Column:
    """Quantiles of the rejected and of the accepted, and some fixed scores."""
    edges = list(also)
    for among, shares in ((earlier.score < 0, _REJECTED_SHARES), (earlier.score >= 0, accepted_shares)):
        if earlier.weight[among].any():
            edges.extend(counting.quantile(earlier.score[among], shares, earlier.weight[among]) - _OFF_LUMPS)
    return np.unique(edges)


def of_pairs(
    earlier: Applications, later: Applications, edges: Column, least_move: float
) -> dict[str, Column]:
    """Of the same people. `least_move` is a gain in score that drift seldom gives."""
    earlier, later = earlier.at_effective_size(), later.at_effective_size()
    before, after, weight = earlier.score, later.score, earlier.weight
    band, gain, rejected = np.searchsorted(edges, before, "right"), after - before, before < 0

    def by_band(values: Column | float) -> Column:
        return np.bincount(band, weight * values, len(edges) + 1)

    halfway, movers = gain > np.abs(before) / 2, rejected & (gain > least_move)
    moving = weight[movers].sum() + 1
    change = later.mean(np.clip(later.values - earlier.values, -1, 1), rejected)
    total = _FIRM * change * np.sqrt(weight[rejected].sum())
    distances = (
        _root(by_band(halfway)),
        _FIRM * by_band(np.clip(gain, -2, 2)) / np.sqrt(np.maximum(by_band(1.0), 1)),
        _root(_counts(gain[rejected], weight[rejected], _GAINS)[::-1].cumsum()[:-1]),
    )
    landings = (
        _root(later.counts(LANDINGS, rejected)),
        _root(later.counts(LANDINGS[1::2], ~rejected)),
        2 * _FIRM * later.counts(LANDINGS, movers).cumsum()[:-1] / moving,
        _FIRM * weight[movers] @ np.log(np.abs(after[movers]) + _STEPS[0]) / moving,
    )
    return {
        "who crossed the cutoff": _root(by_band((after >= 0) == rejected)),
        "how far people moved": np.hstack(distances),
        "where people landed": np.hstack(landings),
        "which fields changed": np.append(total, _FIRM * total / (np.linalg.norm(total) + _FIRM)),
        "how the groups differ": _root(np.ravel([by_band(halfway & each) for each in earlier.groups.T])),
        **_of_the_truth(later, arrived=rejected),
    }


def of_samples(
    earlier: Applications, later: Applications, edges: Column, *, by_field: bool
) -> dict[str, Column]:
    """Of different people."""
    earlier, later = earlier.at_effective_size(), later.at_effective_size()

    def growth(before: Column, after: Column) -> Column:
        return _root(after) - _root(before * after.sum() / max(before.sum(), 1))

    before, after = earlier.counts(edges), later.counts(edges)
    fewer_below = (before / before.sum() - after / after.sum()).cumsum()[:-1] * np.sqrt(after.sum())
    groups = zip(earlier.groups.T, later.groups.T, strict=True)
    by_group = [growth(earlier.counts(edges, old), later.counts(edges, new)) for old, new in groups]
    fields = _FIRM**2 * (_at_cutoff(later) - _at_cutoff(earlier)) if by_field else np.zeros(0)
    return {
        "the scores around the cutoff": np.append(growth(before, after), fewer_below),
        "which fields changed": fields,
        "how the groups differ": np.ravel(by_group),
        **_of_the_truth(later, arrived=later.score < _NEAR),
    }


def _of_the_truth(later: Applications, arrived: Column) -> dict[str, Column]:
    """Those who may have `arrived` against the rest. A lender learns the truth about the accepted alone."""
    accepted, figures = later.score >= 0, {}

    def contrast(values: Matrix) -> Column:
        return later.mean(values, accepted & arrived) - later.mean(values, accepted & ~arrived)

    if later.outcome is not None:
        figures["the later outcomes"] = _FIRM**2 * contrast(later.outcome[:, None])
    if (gaps := later.overstated) is not None:
        wrong = np.where(np.isnan(gaps), np.nan, np.abs(gaps) > _SMALL_GAP)
        figures["the verified values"] = 5 * _FIRM * contrast(np.hstack([np.clip(gaps, -1, 1), wrong]))
    return figures


def _at_cutoff(table: Applications) -> Column:
    """How the features at the cutoff differ from those well above it, which takes out their drift."""
    near, far = np.abs(table.score) < _NEAR, table.score > _FAR
    return table.mean(table.values, near) - table.mean(table.values, far)


def _counts(values: Column, weight: Column, edges: Column) -> Column:
    return np.bincount(np.searchsorted(edges, values, "right"), weight, len(edges) + 1)


def _root(counts: Column) -> Column:
    """Anscombe's transform, under which a count has a standard deviation of 1."""
    return 2 * np.sqrt(counts + 3 / 8)
