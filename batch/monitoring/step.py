"""The test for a step or a bunch at the cutoff, in the ratio of the later to the earlier density of scores.

Honest drift changes that ratio smoothly. A response takes rows from just below the cutoff and puts them just
above it, or on both sides if people aim badly. Selection makes a step too; `arrivals` tells the two apart.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr, ndtr, ndtri

from gameable.batch.monitoring.scores import FEWEST_SCORES, LEVEL, ROUNDING, Counts, Scores, fewest_by_side
from gameable.core.arrays import Column, Matrix

FEWEST_ROWS = 30  # near the cutoff: of the earlier table on each side, and twice that of the later one

_POWER_AIMED_AT = 0.8  # for the best shape alone; the others add to it
_MOST_NEEDED = 10_000_000
_FALL = -2.0  # standard errors


class _Shape(NamedTuple):
    """What a response may add to the log of the ratio."""

    height: Callable[[Column], Column]  # by score, in reaches of its window
    share: float  # of the level
    bunch: bool = False
    wide: bool = False  # whether its window is twice the usual one


def _bell(score: Column, width: float, middle: float = 0.0) -> Column:
    return np.exp(-(((score - middle) / width) ** 2) / 2)


# The shares add up to less than 1, which leaves room for drift that is not quite smooth. Bunches get little:
# a response that hides its step is a large one, and drift among a tree model's leaves makes small bunches.
_SHAPES = (
    _Shape(lambda score: 1.0 * (score >= 0), 0.35),
    # On a coarse scorecard people leave the nearest values, but land on many.
    _Shape(lambda score: -np.exp(-4 * np.abs(score)) * (score < 0), 0.3),
    # Those who aim with noise land on both sides, and come from further below.
    _Shape(lambda score: _bell(score, 0.05), 0.04, bunch=True),
    _Shape(lambda score: _bell(score, 0.15) - _bell(score, 0.3, -0.4), 0.04, bunch=True),
    _Shape(lambda score: _bell(score, 0.15) - _bell(score, 0.25, -0.4), 0.04, bunch=True, wide=True),
)
_SHARES = np.array([shape.share for shape in _SHAPES])


@dataclass(frozen=True)
class Step:
    z: float  # positive for a step up onto the accepted side; NaN if there is an `obstacle`
    reach: float  # of the window, on each side of the cutoff
    obstacle: str | None  # why there can be no verdict
    p_value: float = math.nan  # the least of the shapes' upper tails, each over its share (Bonferroni)
    bunched: bool = False  # whether that shape is a bunch

    @property
    def found(self) -> bool:
        return self.p_value < LEVEL


def find_step(scores: Scores) -> Step:
    if not (scores.earlier.size and scores.later.size):
        return Step(math.nan, math.nan, "one of the tables has no rows")
    cells = scores.window(scores.later.size)
    reach = float(cells.edges[-1])
    if obstacle := _obstacle(cells):
        return Step(math.nan, reach, obstacle)
    z = _z_by_shape(cells, scores.cells(2 * reach)) / math.sqrt(scores.roughness)
    tails = log_ndtr(-z) - np.log(_SHARES)
    p_value, clearest = min(1.0, math.exp(tails.min())), _SHAPES[tails.argmin()]
    return Step(float(z[0]), reach, None, p_value, clearest.bunch)


def peak_p_value(scores: Scores) -> float:
    """For a ratio that rises towards the cutoff from both sides, more sharply than a parabola can.

    That is a pile which covers all accepted scores. A gradual selection bends the ratio too, but leaves it
    level above the cutoff, so the nearer half of the accepted must show a fall.
    """
    bands = scores.bands
    rows = (bands.earlier + bands.later) * bands.accepted
    rows *= np.cumsum(rows) - rows < rows.sum() / 2
    share, place = bands.later @ (rows > 0) / rows.sum(), bands.score - np.average(bands.score, weights=rows)
    if (rows > 0) * place @ bands.later >= _FALL * math.sqrt(share * (1 - share) * rows @ place**2):
        return 1.0
    peak = _Shape(lambda score: -np.abs(score), 1.0)
    return float(ndtr(-_score_test(scores.bands, beside_step=True)(peak) / math.sqrt(scores.roughness)))


def applications_needed(before: Column, after: Column) -> int | None:
    """How many later applications would show this response as a step, with 80% power at the 5% level.

    The scores are those of the same people, before and after a simulated response. The earlier table keeps
    its size, so the answer is None where no later table could make up for it, or there is nothing to see.
    """
    scores = Scores.sorted(before, after)
    if not (scores.earlier.size and scores.later.size):
        return None
    # People aim at the cutoff and miss it by rounding error; a model marks a rejected tie by the least float.
    scores = Scores.sorted(
        *(
            np.where((each > -ROUNDING * scores.spread) & (each < -np.finfo(float).tiny), 0.0, each)
            for each in (before, after)
        )
    )

    def enough(rows: int) -> bool:
        cells = scores.window(rows)
        cells, wide = (
            replace(each, later=each.later * rows / scores.later.size)
            for each in (cells, scores.cells(2 * cells.edges[-1]))
        )
        # The rows near the cutoff are a matter of chance too, and must suffice nearly always.
        fewest = cells.later.sum() - 2 * math.sqrt(cells.later.sum())
        if _obstacle(cells) or fewest < 2 * FEWEST_ROWS:
            return False
        return bool((_z_by_shape(cells, wide) >= ndtri(1 - LEVEL * _SHARES) + ndtri(_POWER_AIMED_AT)).any())

    sizes = np.geomspace(2 * FEWEST_ROWS, _MOST_NEEDED, 160)
    return next((rows for rows in (int(float(f"{size:.2g}")) for size in sizes) if enough(rows)), None)


def curve_terms(score: Column, degree: int = 2) -> Matrix:
    """A change of mean and spread makes the log of the ratio of two normal densities a parabola."""
    return np.vander((score - score.mean()) / (score.std() or 1.0), degree + 1, increasing=True)


def _z_by_shape(cells: Counts, wide: Counts) -> Column:
    usual_test, wide_test = _score_test(cells), _score_test(wide)
    return np.array([(wide_test if shape.wide else usual_test)(shape) for shape in _SHAPES])


def _score_test(cells: Counts, *, beside_step: bool = False) -> Callable[[_Shape], float]:
    """The z for adding a shape to a logistic regression of "is later" on a parabola in the score."""
    rows = cells.earlier + cells.later
    columns = rows, cells.later, cells.score, cells.accepted, cells.earlier_noise, cells.later_noise
    rows, later, score, accepted, earlier_noise, later_noise = (each[rows > 0] for each in columns)
    terms = np.column_stack([curve_terms(score), accepted]) if beside_step else curve_terms(score)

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
    variance = weights * (chance * earlier_noise + (1 - chance) * later_noise)
    # The mean of scores that are short by the least float can round to 0.
    place = np.where(accepted, score / cells.edges[-1], np.minimum(score / cells.edges[-1], -ROUNDING))

    def z(shape: _Shape) -> float:
        height = shape.height(place)
        contrast = height - projected(height, weights)
        return float(contrast @ surplus / math.sqrt(max(contrast**2 @ variance, 1e-12)))

    return z


def _obstacle(cells: Counts) -> str | None:
    if (rows := fewest_by_side(cells, cells.earlier)) < FEWEST_ROWS:
        return (
            f"the earlier table has too few rows near the cutoff ({rows} on one side, where {FEWEST_ROWS} "
            "are needed on each)"
        )
    if fewest_by_side(cells, cells.earlier > 0) < FEWEST_SCORES:
        return (
            f"the score takes fewer than {FEWEST_SCORES} values on one side near the cutoff, so a step "
            "cannot be told from drift"
        )
    if (rows := int(cells.later.sum())) < 2 * FEWEST_ROWS:
        return (
            f"the later table has too few rows near the cutoff ({rows}, where {2 * FEWEST_ROWS} are needed)"
        )
    return None
