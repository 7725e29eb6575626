"""The test for a step or a bunch at the cutoff, in the ratio of the later to the earlier density of scores.

A lead is a score less the cutoff, so 0 is accepted. Honest drift changes that ratio smoothly, while a
response takes rows from just below 0 and puts them just above it, or on both sides if people aim badly.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtrc, chdtri, expit, log_ndtr, ndtri

from gameable.core.arrays import Column, Matrix

LEVEL = 0.05
FEWEST_ROWS = 30  # near the cutoff: of the earlier table on each side, and twice that of the later one
FEWEST_SCORES = 3  # different ones on each side; with fewer, a curve cannot be told from a step

_AMPLE_SCORES = 4
_CELLS = 100  # on each side of the cutoff, within the window
_BANDS = 40  # over all scores
_ROWS_PER_BAND = 25
_FULL_WINDOW = 5000  # rows; past this the window narrows, so that a curve's misfit stays below the noise
_ROUNDING = 1e-9  # of the scores' spread
_POWER_AIMED_AT = 0.8  # for the best shape alone; the others add to it
_MOST_NEEDED = 10_000_000


class _Shape(NamedTuple):
    """What a response may add to the log of the ratio."""

    height: Callable[[Column], Column]  # by lead, in reaches of its window
    share: float  # of the level
    bunch: bool = False
    wide: bool = False  # whether its window is twice the usual one


def _bell(lead: Column, width: float, middle: float = 0.0) -> Column:
    return np.exp(-(((lead - middle) / width) ** 2) / 2)


# The shares add up to less than 1, which leaves room for drift that is not quite smooth. Bunches get little:
# a response that hides its step is a large one, and drift among a tree model's leaves makes small bunches.
_SHAPES = (
    _Shape(lambda lead: 1.0 * (lead >= 0), 0.35),
    # On a coarse scorecard people leave the nearest values, but land on many.
    _Shape(lambda lead: -np.exp(-4 * np.abs(lead)) * (lead < 0), 0.3),
    # Those who aim with noise land on both sides, and come from further below.
    _Shape(lambda lead: _bell(lead, 0.05), 0.04, bunch=True),
    _Shape(lambda lead: _bell(lead, 0.15) - _bell(lead, 0.3, -0.4), 0.04, bunch=True),
    _Shape(lambda lead: _bell(lead, 0.15) - _bell(lead, 0.25, -0.4), 0.04, bunch=True, wide=True),
)
_SHARES = np.array([shape.share for shape in _SHAPES])


@dataclass(frozen=True, eq=False)
class Counts:
    """Rows of each table between `edges`, of which one is 0. A band includes its lower edge."""

    edges: Column
    earlier: Column
    later: Column
    lead: Column  # the mean of the band's earlier rows, or else its middle

    @property
    def accepted(self) -> Column:
        return self.edges[:-1] >= 0


@dataclass(frozen=True, eq=False)
class Leads:
    """Both tables' leads, each in rising order."""

    earlier: Column
    later: Column

    @classmethod
    def of(cls, earlier: Column, later: Column) -> Self:
        return cls(np.sort(np.ravel(earlier)), np.sort(np.ravel(later)))

    def quantiles(self, shares: Column) -> Column:
        """Of the earlier table."""
        return self.earlier[np.minimum((shares * len(self.earlier)).astype(int), len(self.earlier) - 1)]

    @cached_property
    def spread(self) -> float:
        """The earlier interquartile range, or a wider range where most rows tie."""
        ranges = (np.ptp(self.quantiles(np.array([tail, 1 - tail]))) for tail in (0.25, 0.05, 0.0))
        return float(next((each for each in ranges if each > 0), 1.0))

    def edges_at(self, leads: Column) -> Column:
        """Edges at 0 and just below these `leads`, so that rounding error splits no tie."""
        error = _ROUNDING * self.spread
        edges = np.unique(leads[np.abs(leads) > 2 * error] - error)
        return np.union1d(edges[np.diff(edges, prepend=-np.inf) > error], [0.0])

    def counted(self, edges: Column) -> Counts:
        places = np.searchsorted(self.earlier, edges)
        earlier, later = np.diff(places), np.diff(np.searchsorted(self.later, edges))
        lead, filled = (edges[1:] + edges[:-1]) / 2, earlier > 0
        lead[filled] = np.add.reduceat(self.earlier[: places[-1]], places[:-1][filled]) / earlier[filled]
        return Counts(edges, earlier.astype(float), later.astype(float), lead)

    @cached_property
    def bands(self) -> Counts:
        """Bands with about as many earlier rows in each, leaving out tails in which outliers would rule."""
        rows, below = len(self.earlier), np.searchsorted(self.earlier, 0.0) / len(self.earlier)
        wanted = min(_BANDS, rows / _ROWS_PER_BAND)
        shares = [
            np.linspace(low, high, max(round(wanted * (high - low)), 2 * FEWEST_SCORES) + 1)
            for low, high in ((0.02 * below, below), (below, 1 - 0.02 * (1 - below)))
        ]
        lower, upper = (self.quantiles(each) for each in shares)
        top = upper[-1] + 3 * _ROUNDING * self.spread
        # The lowest accepted score starts no band: whoever lands between it and the cutoff belongs with it.
        return self.counted(self.edges_at(np.r_[lower[lower < 0], upper[upper > upper[0]][:-1], top]))

    def cells(self, reach: float) -> Counts:
        return self.counted(self.edges_at(np.linspace(-1, 1, 2 * _CELLS + 1) * reach))

    def window(self, later_rows: float) -> Counts:
        """Narrow cells around the cutoff, for a later table of so many rows."""
        rows = 2 / (1 / len(self.earlier) + 1 / later_rows)
        reach = self.spread / 2 * min(1.0, _FULL_WINDOW / rows) ** (1 / 7)
        # Lumpy scores need more room, or a curve through their few values could pass for a step.
        for wider in (1, 1.5, 2, 3, 4):
            cells = self.cells(reach * wider)
            if _fewest_by_side(cells, cells.earlier > 0) >= (_AMPLE_SCORES if wider < 2 else FEWEST_SCORES):
                break
        return cells

    @cached_property
    def roughness(self) -> float:
        """How many times more neighbouring bands' ratios vary than sampling explains; 1 unless that is clear.

        Each value of a lumpy score is another mix of people, whom drift in one field touches differently.
        """
        bands = self.bands
        earlier, later = bands.earlier + 0.5, bands.later + 0.5
        ratio, variance, lead = np.log(later / earlier), 1 / earlier + 1 / later, bands.lead
        left = (lead[2:] - lead[1:-1]) / np.maximum(lead[2:] - lead[:-2], np.finfo(float).tiny)
        bends = (ratio[1:-1] - left * ratio[:-2] - (1 - left) * ratio[2:]) ** 2 / (
            variance[1:-1] + left**2 * variance[:-2] + (1 - left) ** 2 * variance[2:]
        )
        # A response bends the ratio in the bands nearest the cutoff.
        apart = np.abs(np.arange(1, len(lead) - 1) - np.count_nonzero(~bands.accepted) + 0.5) > 3
        bends, usual = bends[apart], chdtri(1, 0.5)
        if not bends.size or bdtrc(np.count_nonzero(bends > usual) - 1, bends.size, 0.5) > 2 * LEVEL:
            return 1.0
        return max(1.0, float(np.median(bends) / usual))

    @property
    def psi(self) -> float:
        """The population stability index, over the earlier table's deciles."""
        edges = np.unique(self.quantiles(np.arange(1, 10) / 10)) - _ROUNDING * self.spread
        earlier, later = (
            np.maximum(np.diff(np.r_[0, np.searchsorted(each, edges), len(each)]), 0.5) / len(each)
            for each in (self.earlier, self.later)
        )
        return float((later - earlier) @ np.log(later / earlier))


@dataclass(frozen=True)
class Step:
    z: float  # positive for a step up onto the accepted side; NaN if there is an `obstacle`
    reach: float  # of the window, on each side of the cutoff
    near: tuple[int, int, int, int]  # rows in the window: earlier below and above, later below and above
    obstacle: str | None  # why there can be no verdict
    p_value: float = math.nan  # the least of the shapes' upper tails, each over its share (Bonferroni)
    bunched: bool = False  # whether that shape is a bunch

    @property
    def alarm(self) -> bool | None:
        return None if self.obstacle else self.p_value < LEVEL


def find_step(leads: Leads) -> Step:
    if not (len(leads.earlier) and len(leads.later)):
        return Step(math.nan, math.nan, (0, 0, 0, 0), "one of the tables has no rows")
    cells = leads.window(len(leads.later))
    a, b, c, d = (
        int(rows[side].sum())
        for rows in (cells.earlier, cells.later)
        for side in (~cells.accepted, cells.accepted)
    )
    reach = float(cells.edges[-1])
    if obstacle := _obstacle(cells):
        return Step(math.nan, reach, (a, b, c, d), obstacle)
    z = _z_by_shape(cells, leads.cells(2 * reach)) / math.sqrt(leads.roughness)
    tails = log_ndtr(-z) - np.log(_SHARES)
    p_value, clearest = min(1.0, math.exp(tails.min())), _SHAPES[tails.argmin()]
    return Step(float(z[0]), reach, (a, b, c, d), None, p_value, clearest.bunch)


def applications_needed(earlier_leads: Column, later_leads: Column) -> int | None:
    """How many later applications would show this response, with 80% power at the 5% level.

    The leads are those of the same people, before and after a simulated response. The earlier table keeps
    its size, so the answer is None where no later table could make up for it, or there is nothing to see.
    """
    leads = Leads.of(earlier_leads, later_leads)
    if not (len(leads.earlier) and len(leads.later)):
        return None
    # People aim at the cutoff and miss it by rounding error; a model marks a rejected tie by the least float.
    leads = Leads.of(
        *(
            np.where((each > -_ROUNDING * leads.spread) & (each < -np.finfo(float).tiny), 0.0, each)
            for each in (leads.earlier, leads.later)
        )
    )

    def enough(rows: int) -> bool:
        cells = leads.window(rows)
        cells, wide = (
            replace(each, later=each.later * rows / len(leads.later))
            for each in (cells, leads.cells(2 * cells.edges[-1]))
        )
        # The rows near the cutoff are a matter of chance too, and must suffice nearly always.
        fewest = cells.later.sum() - 2 * math.sqrt(cells.later.sum())
        if _obstacle(cells) or fewest < 2 * FEWEST_ROWS:
            return False
        return bool((_z_by_shape(cells, wide) >= ndtri(1 - LEVEL * _SHARES) + ndtri(_POWER_AIMED_AT)).any())

    sizes = np.geomspace(2 * FEWEST_ROWS, _MOST_NEEDED, 160)
    return next((rows for rows in (int(float(f"{size:.2g}")) for size in sizes) if enough(rows)), None)


def curve_terms(lead: Column, degree: int = 2) -> Matrix:
    """A change of mean and spread makes the log of the ratio of two normal densities a parabola."""
    return np.vander((lead - lead.mean()) / (lead.std() or 1.0), degree + 1, increasing=True)


def _z_by_shape(cells: Counts, wide: Counts) -> Column:
    usual_test, wide_test = _score_test(cells), _score_test(wide)
    return np.array([(wide_test if shape.wide else usual_test)(shape) for shape in _SHAPES])


def _score_test(cells: Counts) -> Callable[[_Shape], float]:
    """The z for adding a shape to a logistic regression of "is later" on a parabola in the lead."""
    rows = cells.earlier + cells.later
    rows, later, lead, accepted = (each[rows > 0] for each in (rows, cells.later, cells.lead, cells.accepted))
    terms = curve_terms(lead)

    def projected(target: Column, weights: Column) -> Column:
        root = np.sqrt(weights)
        return terms @ np.linalg.lstsq(terms * root[:, None], target * root)[0]

    log_odds = np.full(len(rows), math.log(later.sum() / cells.earlier.sum()))
    for _ in range(50):
        chance = expit(np.clip(log_odds, -30, 30))
        weights, surplus = rows * chance * (1 - chance), later - rows * chance
        change = projected(surplus / weights, weights)
        if (largest := np.abs(change).max()) < 1e-8:
            break
        log_odds += change / max(1.0, largest / 2)
    # The mean of leads that are short by the least float can round to 0.
    place = np.where(accepted, lead / cells.edges[-1], np.minimum(lead / cells.edges[-1], -_ROUNDING))

    def z(shape: _Shape) -> float:
        height = shape.height(place)
        contrast = height - projected(height, weights)
        return float(contrast @ surplus / math.sqrt(max(contrast**2 @ weights, 1e-12)))

    return z


def _fewest_by_side(cells: Counts, values: Column) -> int:
    return int(min(values[cells.accepted].sum(), values[~cells.accepted].sum()))


def _obstacle(cells: Counts) -> str | None:
    if (rows := _fewest_by_side(cells, cells.earlier)) < FEWEST_ROWS:
        return (
            f"the earlier table has too few rows near the cutoff ({rows} on one side, where {FEWEST_ROWS} "
            "are needed on each)"
        )
    if _fewest_by_side(cells, cells.earlier > 0) < FEWEST_SCORES:
        return (
            f"the score takes fewer than {FEWEST_SCORES} values on one side near the cutoff, so a step "
            "cannot be told from drift"
        )
    if (rows := int(cells.later.sum())) < 2 * FEWEST_ROWS:
        return (
            f"the later table has too few rows near the cutoff ({rows}, where {2 * FEWEST_ROWS} are needed)"
        )
    return None
