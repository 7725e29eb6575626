"""What formulas and knock-outs can come to while the inputs stay within a box, by interval arithmetic."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from gameable.core.arrays import Column, Matrix
from gameable.core.moves.formulas import Formula
from gameable.core.moves.knockouts import SIDES_ERROR, Knockout
from gameable.core.people.frames import Cases

Span = tuple[Column, Column]  # the least and the most; NaN for a blank


def span(formula: Formula, low: Callable[[Any], Column], high: Callable[[Any], Column]) -> Span:
    """Bounds on a formula's value, given bounds on each column."""
    with np.errstate(all="ignore"):
        return formula.folded(
            lambda number: (np.asarray(number), np.asarray(number)),
            lambda name: (low(name), high(name)),
            lambda name, *operands: _ARITHMETIC[name](*operands),
        )


def with_derived(cases: Cases, low: Matrix, high: Matrix) -> tuple[Matrix, Matrix]:
    """The box, with bounds on each derived feature as it follows its parents from `cases`."""
    formulas = cases.source.schema.space.formulas
    if formulas is None:
        return low, high
    low, high = low.copy(), high.copy()
    for name, formula in formulas.by_name.items():
        place = formulas.places[name]
        written, old = cases.values[:, place], formula.value(formulas.reader(cases.values, cases.rows))
        least, most = span(formula, formulas.reader(low, cases.rows), formulas.reader(high, cases.rows))
        # The table's own figure, which may be rounded, stands until the formula's value changes.
        may_stand = ~((old < least) | (old > most))
        stands = ((old == least) & (old == most)) | (np.isnan(written) & ~np.isnan(old))
        low[:, place] = np.where(stands, written, np.where(may_stand, np.fmin(least, written), least))
        high[:, place] = np.where(stands, written, np.where(may_stand, np.fmax(most, written), most))
    return low, high


def surely_applies(knockout: Knockout, cases: Cases, low: Matrix, high: Matrix) -> Column:
    """Whether it declines every report in the box, which must have bounds on derived features too."""
    real = cases.values, cases.rows, cases.category_rows
    if knockout.sign == "present":
        return knockout.applies(*real)
    box = [knockout.reader(each, cases.rows, cases.category_rows) for each in (low, high)]
    left = span(knockout.left, *box)
    if knockout.sign == "blank":
        return np.isnan(left[0])
    right = np.ones(2) if knockout.right is None else span(knockout.right, *box)
    error = SIDES_ERROR if knockout.inclusive else -SIDES_ERROR
    with np.errstate(invalid="ignore"):
        over, under = (
            a - b + error * (abs(a) + abs(b)) for a, b in ((left[0], right[1]), (right[0], left[1]))
        )
    least = {">": over, "<": under, "=": np.minimum(over, under), "!": np.fmax(over, under)}[knockout.sign[0]]
    # A side that has no value, as after dividing by 0, may go on having none.
    return (least >= 0 if knockout.inclusive else least > 0) & np.isfinite(knockout.excess(*real)[0])


def _hull(values: list[Column], *operands: Span) -> Span:
    blank = reduce(np.logical_or, (np.isnan(each[0]) for each in operands))
    least, most = (reduce(extreme, values) for extreme in (np.fmin, np.fmax))
    return np.where(blank, np.nan, least), np.where(blank, np.nan, most)


def _times(first: Span, second: Span) -> Span:
    products = [np.where((a == 0) | (b == 0), 0.0, a * b) for a in first for b in second]
    return _hull(products, first, second)


def _over(first: Span, second: Span) -> Span:
    # An end at 0 is approached from within the span, which the sign of the zero records.
    low, high = np.where(second[0] == 0, 0.0, second[0]), np.where(second[1] == 0, -0.0, second[1])
    least, most = _hull([np.where(a == 0, 0.0, a / b) for a in first for b in (low, high)], first, second)
    unbounded = (low < 0) & (high > 0) & ~np.isnan(least)
    by_zero = (low == 0) & (high == 0)
    least, most = np.where(unbounded, -np.inf, least), np.where(unbounded, np.inf, most)
    return np.where(by_zero, np.nan, least), np.where(by_zero, np.nan, most)


def _power(base: Span, exponent: Span) -> Span:
    """It is monotone on either side of a base of 0, so its extremes are at the ends or at 0."""
    across = (base[0] <= 0) & (base[1] >= 0)
    ends = [*base, np.where(across, 0.0, base[0]), np.where(across & (base[0] < 0), -0.0, base[0])]
    least, most = _hull([np.power(a, b) for a in ends for b in exponent], base, exponent)
    wild = (base[0] < 0) & (exponent[0] < exponent[1])
    return np.where(wild, -np.inf, least), np.where(wild, np.inf, most)


def _rising(function: Callable[..., Column], *operands: Span) -> Span:
    least, most = map(function, *operands)
    return least, most


_ARITHMETIC: dict[str, Callable[..., Span]] = {
    "+": partial(_rising, np.add),
    "-": lambda first, second: (first[0] - second[1], first[1] - second[0]),
    "*": _times,
    "/": _over,
    "**": _power,
    "negative": lambda only: (-only[1], -only[0]),
    "log": partial(_rising, lambda end: np.log(np.maximum(end, 0.0))),
    "min": partial(_rising, np.minimum),
    "max": partial(_rising, np.maximum),
}
