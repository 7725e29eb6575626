"""The figures by which a simulated later table is compared with the observed one.

Each is scaled so that 1 is about its sampling error or less: a smaller difference is no misfit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gameable.core.arrays import Column, Matrix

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

    score: Column
    values: Matrix  # the weightiest features, in their spreads
    groups: Matrix  # whether each is in the groups that have a parameter of their own fitted
    outcome: Column | None = None  # less the chance that the earlier application gave, if paired
    overstated: Matrix | None = None  # reported less verified, in spreads. Both are NaN where unknown


@dataclass(frozen=True, eq=False)
class Summaries:
    edges: Column  # of the bands of scores
    paired: bool
    stride: float  # a gain in score that drift seldom gives
    by_field: bool

    @classmethod
    def of(cls, earlier: Column, *, paired: bool, stride: float, by_field: bool) -> Self:
        rejected, accepted = earlier[earlier < 0], earlier[earlier >= 0]
        below = np.quantile(rejected, _REJECTED_SHARES, method="lower") - _OFF_LUMPS
        shares = (0.3,) if paired else (0.3, 0.5, 0.7, 0.85)
        above = np.quantile(accepted, shares, method="lower") - _OFF_LUMPS if accepted.size else []
        return cls(np.unique([*below, *([0] if paired else _LANDINGS), *above]), paired, stride, by_field)

    def __call__(self, earlier: Applications, later: Applications) -> dict[str, Column]:
        """Under the words that finish "The simulations miss ..."."""
        figures = self._of_pairs(earlier, later) if self.paired else self._of_samples(earlier, later)
        if self.paired:
            arrived, settled = earlier.score < 0, earlier.score >= 0
        else:
            arrived, settled = later.score < _NEAR, later.score >= _NEAR
        # A lender learns the truth about the accepted alone.
        arrived, settled = arrived & (later.score >= 0), settled & (later.score >= 0)
        if later.outcome is not None:
            contrast = _known_mean(later.outcome[arrived]) - _known_mean(later.outcome[settled])
            figures["the later outcomes"] = np.array([_FIRM**2 * contrast])
        if later.overstated is not None:
            gaps = np.hstack([np.clip(later.overstated, -1, 1), _beyond(later.overstated, _SMALL_GAP)])
            contrasts = [_known_mean(each[arrived]) - _known_mean(each[settled]) for each in gaps.T]
            figures["the verified values"] = 5 * _FIRM * np.array(contrasts)
        return figures

    def _of_pairs(self, earlier: Applications, later: Applications) -> dict[str, Column]:
        before, after = earlier.score, later.score
        band, gain, rejected = np.searchsorted(self.edges, before, "right"), after - before, before < 0
        bands = len(self.edges) + 1
        sizes = np.maximum(np.bincount(band, minlength=bands), 1)
        crossed = (after >= 0) == rejected
        halfway = gain > np.abs(before) / 2
        landed = after[rejected & (gain > self.stride)]
        figures = {
            "who crossed the cutoff": _root(np.bincount(band, crossed, bands)),
            "how far people moved": np.concatenate(
                [
                    _root(np.bincount(band, halfway, bands)),
                    _FIRM * np.bincount(band, np.clip(gain, -2, 2), bands) / np.sqrt(sizes),
                    _root(_counts(gain[rejected], _GAINS)[::-1].cumsum()[:-1]),
                ]
            ),
            "where people landed": np.concatenate(
                [
                    _root(_counts(after[rejected], _LANDINGS)),
                    _root(_counts(after[~rejected], _LANDINGS[1::2])),
                    2 * _FIRM * _counts(landed, _LANDINGS).cumsum()[:-1] / (len(landed) + 1),
                    [_FIRM * np.log(np.abs(landed) + _STEPS[0]).sum() / (len(landed) + 1)],
                ]
            ),
        }
        if self.by_field:
            change = np.clip(later.values[rejected] - earlier.values[rejected], -1, 1)
            total = change.sum(axis=0) * _FIRM / np.sqrt(len(change))
            figures["which fields changed"] = np.append(
                total, _FIRM * total / (np.linalg.norm(total) + _FIRM)
            )
        if earlier.groups.size:
            counts = [np.bincount(band, halfway & each, bands) for each in earlier.groups.T]
            figures["how the groups differ"] = _root(np.concatenate(counts))
        return figures

    def _of_samples(self, earlier: Applications, later: Applications) -> dict[str, Column]:
        def growth(before: Column, after: Column) -> Column:
            expected = _counts(before, self.edges) * len(after) / max(len(before), 1)
            return _root(_counts(after, self.edges)) - _root(expected)

        def shares_below(scores: Column) -> Column:
            return _counts(scores, self.edges).cumsum()[:-1] / len(scores)

        fewer_below = (shares_below(earlier.score) - shares_below(later.score)) * np.sqrt(len(later.score))
        figures = {"the scores around the cutoff": np.append(growth(earlier.score, later.score), fewer_below)}
        if self.by_field:
            figures["which fields changed"] = _FIRM**2 * (_at_cutoff(later) - _at_cutoff(earlier))
        if earlier.groups.size:
            pairs = zip(earlier.groups.T, later.groups.T, strict=True)
            figures["how the groups differ"] = np.concatenate(
                [growth(earlier.score[before], later.score[after]) for before, after in pairs]
            )
        return figures


def _at_cutoff(table: Applications) -> Column:
    """How the features at the cutoff differ from those well above it, which takes out their drift."""
    near, far = (table.values[rows] for rows in (np.abs(table.score) < _NEAR, table.score > _FAR))
    return np.array([_known_mean(a) - _known_mean(b) for a, b in zip(near.T, far.T, strict=True)])


def _counts(values: Column, edges: Column) -> Column:
    return np.bincount(np.searchsorted(edges, values, "right"), minlength=len(edges) + 1)


def _root(counts: Column) -> Column:
    """Anscombe's transform, under which a count has a standard deviation of 1."""
    return 2 * np.sqrt(counts + 3 / 8)


def _known_mean(values: Column) -> float:
    return float(np.nansum(values) / max(np.isfinite(values).sum(), 1))


def _beyond(gaps: Matrix, least: float) -> Matrix:
    return np.where(np.isnan(gaps), np.nan, np.abs(gaps) > least)
