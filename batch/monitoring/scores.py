"""Both tables' scores, counted in bands. A score is given less the cutoff, so 0 is accepted."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtrc, chdtri, ndtri

from gameable.core.arrays import Column

LEVEL = 0.05
Z = float(ndtri(1 - LEVEL / 2))  # standard errors in half of an interval
FEWEST_SCORES = 3  # different ones on each side; with fewer, a curve cannot be told from a step
ROUNDING = 1e-9  # of the scores' spread

_AMPLE_SCORES = 4
_CELLS = 100  # on each side of the cutoff, within the window
_BANDS = 40  # over all scores
_ROWS_PER_BAND = 25
_FULL_WINDOW = 5000  # rows; past this the window narrows, so that a curve's misfit stays below the noise


class Tally(NamedTuple):
    """One table's scores in rising order, with running totals from 0.

    Weights are scaled to add up to the table's effective size, so totals behave like counts of rows.
    """

    scores: Column
    weights: Column
    squared_weights: Column
    weighted_scores: Column
    applicants_per_row: float

    @classmethod
    def sorted(cls, scores: Column, weight: Column | None = None) -> "Tally":
        if weight is None or not weight.any():
            scores, rows = np.sort(scores), np.arange(len(scores) + 1.0)
            return cls(scores, rows, rows, np.r_[0, np.cumsum(scores)], 1.0)
        order, weight = np.argsort(scores), weight.ravel()
        scale = float(weight @ weight / weight.sum())
        scores, weight = scores[order], weight[order] / scale
        rows, squares, sums = (np.r_[0, np.cumsum(each)] for each in (weight, weight**2, weight * scores))
        return cls(scores, rows, squares, sums, scale)

    @property
    def size(self) -> float:
        return float(self.weights[-1])

    def between(self, edges: Column) -> tuple[Column, Column, Column]:
        """By band: the rows, their variance for each row, and the sum of their scores."""
        places = np.searchsorted(self.scores, edges)
        rows, squares, sums = (
            np.diff(each[places]) for each in (self.weights, self.squared_weights, self.weighted_scores)
        )
        return rows, np.divide(squares, rows, out=np.ones(len(rows)), where=rows > 0), sums


@dataclass(frozen=True, eq=False)
class Counts:
    """Rows of each table between `edges`, of which one is 0. A band includes its lower edge."""

    edges: Column
    earlier: Column
    later: Column
    score: Column  # the mean of the band's earlier rows, or else its middle
    earlier_noise: Column  # a count's variance for each row in it, which is 1 without weights
    later_noise: Column

    @property
    def accepted(self) -> Column:
        return self.edges[:-1] >= 0

    @property
    def place(self) -> Column:
        """Each band's number, where the first accepted one is 0."""
        return np.arange(len(self.score)) - np.count_nonzero(~self.accepted)


@dataclass(frozen=True, eq=False)
class Scores:
    earlier: Tally
    later: Tally

    @classmethod
    def sorted(cls, earlier: Column, later: Column) -> Self:
        return cls(Tally.sorted(earlier), Tally.sorted(later))

    def quantiles(self, shares: Column) -> Column:
        """Of the earlier table."""
        places = np.searchsorted(self.earlier.weights, shares * self.earlier.size, "right") - 1
        return self.earlier.scores[np.minimum(places, len(self.earlier.scores) - 1)]

    @cached_property
    def spread(self) -> float:
        """The earlier interquartile range, or a wider range where most rows tie."""
        ranges = (np.ptp(self.quantiles(np.array([tail, 1 - tail]))) for tail in (0.25, 0.05, 0.0))
        return float(next((each for each in ranges if each > 0), 1.0))

    def edges_at(self, scores: Column) -> Column:
        """Edges at 0 and just below these `scores`, so that rounding error splits no tie."""
        error = ROUNDING * self.spread
        edges = np.unique(scores[np.abs(scores) > 2 * error] - error)
        return np.union1d(edges[np.diff(edges, prepend=-np.inf) > error], [0.0])

    def counted(self, edges: Column) -> Counts:
        earlier, earlier_noise, sums = self.earlier.between(edges)
        later, later_noise, _ = self.later.between(edges)
        means = np.divide(sums, earlier, out=(edges[1:] + edges[:-1]) / 2, where=earlier > 0)
        return Counts(edges, earlier, later, means.clip(edges[:-1], edges[1:]), earlier_noise, later_noise)

    @cached_property
    def bands(self) -> Counts:
        """Bands with about as many earlier rows in each, leaving out tails in which outliers would rule."""
        rows = self.earlier.size
        below = self.earlier.weights[np.searchsorted(self.earlier.scores, 0.0)] / rows
        wanted = min(_BANDS, rows / _ROWS_PER_BAND)
        shares = [
            np.linspace(low, high, max(round(wanted * (high - low)), 2 * FEWEST_SCORES) + 1)
            for low, high in ((0.02 * below, below), (below, 1 - 0.02 * (1 - below)))
        ]
        lower, upper = (self.quantiles(each) for each in shares)
        top = upper[-1] + 3 * ROUNDING * self.spread
        # The lowest accepted score starts no band: whoever lands between it and the cutoff belongs with it.
        return self.counted(self.edges_at(np.r_[lower[lower < 0], upper[upper > upper[0]][:-1], top]))

    def cells(self, reach: float) -> Counts:
        return self.counted(self.edges_at(np.linspace(-1, 1, 2 * _CELLS + 1) * reach))

    def window(self, later_rows: float) -> Counts:
        """Narrow cells around the cutoff, for a later table of so many rows."""
        rows = 2 / (1 / self.earlier.size + 1 / later_rows)
        reach = self.spread / 2 * min(1.0, _FULL_WINDOW / rows) ** (1 / 7)
        # Lumpy scores need more room, or a curve through their few values could pass for a step.
        for wider in (1, 1.5, 2, 3, 4):
            cells = self.cells(reach * wider)
            if fewest_by_side(cells, cells.earlier > 0) >= (_AMPLE_SCORES if wider < 2 else FEWEST_SCORES):
                break
        return cells

    @cached_property
    def roughness(self) -> float:
        """How many times more neighbouring bands' ratios vary than sampling explains; 1 unless that is clear.

        Each value of a lumpy score is another mix of people, whom drift in one field touches differently.
        """
        bands = self.bands
        earlier, later, score = bands.earlier + 0.5, bands.later + 0.5, bands.score
        ratio, variance = np.log(later / earlier), bands.earlier_noise / earlier + bands.later_noise / later
        left = (score[2:] - score[1:-1]) / np.maximum(score[2:] - score[:-2], np.finfo(float).tiny)
        bends = (ratio[1:-1] - left * ratio[:-2] - (1 - left) * ratio[2:]) ** 2 / (
            variance[1:-1] + left**2 * variance[:-2] + (1 - left) ** 2 * variance[2:]
        )
        # A response bends the ratio in the bands nearest the cutoff.
        apart = np.abs(bands.place[1:-1] + 0.5) > 3
        bends, usual = bends[apart], chdtri(1, 0.5)
        if not bends.size or bdtrc(np.count_nonzero(bends > usual) - 1, bends.size, 0.5) > 2 * LEVEL:
            return 1.0
        return max(1.0, float(np.median(bends) / usual))

    @property
    def psi(self) -> float:
        """The population stability index, over the earlier table's deciles."""
        if not (self.earlier.size and self.later.size):
            return np.nan
        edges = np.unique(self.quantiles(np.arange(1, 10) / 10)) - ROUNDING * self.spread
        earlier, later = (
            np.maximum(each.between(np.r_[-np.inf, edges, np.inf])[0], 0.5) / each.size
            for each in (self.earlier, self.later)
        )
        return float((later - earlier) @ np.log(later / earlier))


def fewest_by_side(cells: Counts, values: Column) -> int:
    return int(min(values[cells.accepted].sum(), values[~cells.accepted].sum()))
