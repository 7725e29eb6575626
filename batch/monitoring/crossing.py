"""How many people crossed the cutoff: the later rows just above it, less those that drift explains.

People leave a hole below the cutoff and land in a pile above it. Whoever crosses stays within the two
together, so drift is fitted to their total and to every band outside them. Those who move but fall
short stay within the hole, and so are not counted.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from gameable.batch.intervals import Estimate
from gameable.batch.monitoring.scores import Counts, Scores, Z
from gameable.batch.monitoring.step import curve_terms
from gameable.core.arrays import Column

_WIDTHS = (1, 2, 3, 4, 6, 8, 11, 15, 20, 28, 40)  # in bands
_PRICE = 2.0  # of setting a band aside, in chi-squared: Akaike's
# A response thins out with distance, and its edges are lost in the noise. So the best widths are enlarged.
_WIDER, _EXTRA = 1.5, 1
_FEWEST_OUTSIDE = 2  # bands above the pile


class Excess(NamedTuple):
    """The applicants in a pile beyond those that drift explains."""

    value: float
    error: float
    pile: float  # all of its applicants

    def crossed(self, *, alarm: bool) -> Estimate:
        """Without an alarm, only a ceiling is known."""
        value, half = max(self.value, 1.0), Z * self.error
        high = max(value, min(value + half, self.pile))
        return Estimate(value, max(value - half, 1.0), high) if alarm else Estimate(0.0, 0.0, high)


@dataclass(frozen=True, eq=False)
class Crossing:
    bands: Counts
    hole: Column  # which bands
    pile: Column
    ratio: Column  # by band: the later rows for each earlier one, by drift alone
    count: Excess  # less sure where drift fits worse than sampling explains
    excess: float  # the same in rows
    error: float  # its standard error, from sampling alone
    misfit: float  # chi-squared, outside the hole and the pile
    freedom: int

    @property
    def span(self) -> tuple[float, float]:
        """The scores from the bottom of the hole to the top of the pile."""
        edges = self.bands.edges
        return float(edges[:-1][self.hole].min()), float(edges[1:][self.pile].max())


def find_crossing(scores: Scores, span: tuple[float, float] | None) -> Crossing | None:
    """With the hole and pile that cover the `span`, or else suit the tables best. None if no drift fits."""
    bands = scores.bands
    below = int(np.count_nonzero(~bands.accepted))
    above = len(bands.score) - below - _FEWEST_OUTSIDE
    if min(below, above) < 1:
        return None
    if span is not None:
        hole = int(np.count_nonzero(~bands.accepted & (bands.edges[1:] > span[0])))
        pile = int(np.count_nonzero(bands.accepted & (bands.edges[:-1] < span[1])))
        return _fitted(scores, hole, min(pile, above))
    widths = product(*(sorted({min(each, most) for each in _WIDTHS}) for most in (below, above)))
    fits = {each: fit for each in widths if (fit := _fitted(scores, *each))}
    if not fits:
        return None
    best = min(fits, key=lambda each: fits[each].misfit / scores.roughness + _PRICE * sum(each))
    hole, pile = (int(_WIDER * each) + _EXTRA for each in best)
    return _fitted(scores, min(hole, below), min(pile, above)) or fits[best]


def _fitted(scores: Scores, hole_bands: int, pile_bands: int) -> Crossing | None:
    bands, place = scores.bands, scores.bands.place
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
    noise = ratio * (earlier + later) * (bands.later_noise + ratio * bands.earlier_noise) / (1 + ratio)
    noise += 1e-12
    misfit = (surplus**2 / noise)[~inside].sum() + surplus[inside].sum() ** 2 / noise[inside].sum()
    excess, error = float(surplus[pile].sum()), float(np.sqrt(influence**2 @ variance))
    freedom = max(totals - terms.shape[1], 1)
    rows = excess, error * np.sqrt(max(1.0, misfit / freedom)), later[pile].sum()
    count = Excess(*(float(each) * scores.later.applicants_per_row for each in rows))
    return Crossing(bands, hole, pile, ratio, count, excess, error, float(misfit), freedom)
