"""How many people crossed the cutoff: the later rows just above it, less those that drift explains.

People leave a hole below the cutoff and land in a pile above it. Whoever crosses stays within the two
together, so drift is fitted to their total and to every band outside them. Those who move but fall
short stay within the hole, and so are not counted.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from gameable.batch.intervals import Estimate
from gameable.batch.monitoring.scores import LEVEL, Counts, Scores
from gameable.batch.monitoring.step import curve_terms
from gameable.core.arrays import Column

UNKNOWN = Estimate(np.nan, np.nan, np.nan)

_WIDTHS = (1, 2, 3, 4, 6, 8, 11, 15, 20, 28, 40)  # in bands
_PRICE = 2.0  # of setting a band aside, in chi-squared: Akaike's
# A response thins out with distance, and its edges are lost in the noise. So the best widths are enlarged.
_WIDER, _EXTRA = 1.5, 1
_FEWEST_OUTSIDE = 2  # bands above the pile


class Excess(NamedTuple):
    """The rows in a pile beyond those that drift explains."""

    rows: float
    error: float
    pile: float  # all of its rows

    def times(self, factor: float) -> "Excess":
        return Excess(*(each * factor for each in self))

    def crossed(self, *, alarm: bool) -> Estimate:
        """Without an alarm, only a ceiling is known."""
        value, half = max(self.rows, 1.0), float(ndtri(1 - LEVEL / 2)) * self.error
        high = max(value, min(value + half, self.pile))
        return Estimate(value, max(value - half, 1.0), high) if alarm else Estimate(0.0, 0.0, high)


@dataclass(frozen=True, eq=False)
class Crossing:
    bands: Counts
    hole: Column  # which bands
    pile: Column
    ratio: Column  # by band: the later rows for each earlier one, by drift alone
    error: float  # the standard error of `excess`, from sampling alone
    misfit: float  # chi-squared, outside the hole and the pile
    freedom: int

    @property
    def expected(self) -> Column:
        return self.ratio * self.bands.earlier

    @property
    def excess(self) -> float:
        return float((self.bands.later - self.expected)[self.pile].sum())

    @property
    def span(self) -> tuple[float, float]:
        """The scores from the bottom of the hole to the top of the pile."""
        edges = self.bands.edges
        return float(edges[:-1][self.hole].min()), float(edges[1:][self.pile].max())

    @property
    def count(self) -> Excess:
        """Less sure where drift fits worse than sampling explains."""
        error = self.error * np.sqrt(max(1.0, self.misfit / max(self.freedom, 1)))
        return Excess(self.excess, float(error), float(self.bands.later[self.pile].sum()))


def find_crossing(scores: Scores) -> Crossing | None:
    """With the hole and pile that suit the tables best. None if drift cannot be fitted."""
    bands = scores.bands
    below = int(np.count_nonzero(~bands.accepted))
    above = len(bands.score) - below - _FEWEST_OUTSIDE
    if min(below, above) < 1:
        return None
    widths = product(*(sorted({min(each, most) for each in _WIDTHS}) for most in (below, above)))
    fits = {each: fit for each in widths if (fit := _fitted(bands, *each))}
    if not fits:
        return None
    best = min(fits, key=lambda each: fits[each].misfit / scores.roughness + _PRICE * sum(each))
    hole, pile = (int(_WIDER * each) + _EXTRA for each in best)
    return _fitted(bands, min(hole, below), min(pile, above)) or fits[best]


def crossing_within(scores: Scores, span: tuple[float, float]) -> Crossing | None:
    """For part of the tables, with a hole and pile that cover the `span` found in the whole."""
    bands = scores.bands
    hole = np.count_nonzero(~bands.accepted & (bands.edges[1:] > span[0]))
    pile = np.count_nonzero(bands.accepted & (bands.edges[:-1] < span[1]))
    return _fitted(bands, int(hole), int(min(pile, np.count_nonzero(bands.accepted) - _FEWEST_OUTSIDE)))


def _fitted(bands: Counts, hole_bands: int, pile_bands: int) -> Crossing | None:
    place = np.arange(len(bands.score)) - np.count_nonzero(~bands.accepted)
    hole, pile = (-hole_bands <= place) & (place < 0), (place >= 0) & (place < pile_bands)
    inside, earlier, later = hole | pile, bands.earlier, bands.later
    totals = int(np.count_nonzero(~inside)) + 1
    if not (earlier[hole].any() and earlier[pile].any() and later.any()) or totals < 3:
        return None
    terms = curve_terms(bands.score, 2 if totals > 3 else 1)
    # A logistic regression's estimating equations, in which the bands inside count as one.
    pooled = terms.copy()
    pooled[inside] = np.average(terms[inside], axis=0, weights=earlier[inside])
    ratio = np.full(len(later), later.sum() / earlier.sum())
    for _ in range(40):
        shared = np.where(inside, (ratio * earlier)[inside].sum() / earlier[inside].sum(), ratio)
        equations = pooled / (1 + shared[:, None])
        slopes = terms * (ratio * earlier)[:, None]
        try:
            response = np.linalg.solve(equations.T @ slopes, equations.T)  # of the curve, to each band's rows
        except np.linalg.LinAlgError:
            return None
        change = terms @ (response @ (later - ratio * earlier))
        if (largest := np.abs(change).max()) < 1e-4:
            break
        ratio = ratio * np.exp(change / max(1.0, largest))
    else:
        return None
    influence = pile - slopes[pile].sum(axis=0) @ response
    variance = later * bands.later_noise + ratio**2 * earlier * bands.earlier_noise
    surplus = later - ratio * earlier
    noise = (
        ratio * (earlier + later) * (bands.later_noise + ratio * bands.earlier_noise) / (1 + ratio) + 1e-12
    )
    misfit = (surplus**2 / noise)[~inside].sum() + surplus[inside].sum() ** 2 / noise[inside].sum()
    error = float(np.sqrt(influence**2 @ variance))
    return Crossing(bands, hole, pile, ratio, error, float(misfit), totals - terms.shape[1])
