"""What formulas and knock-outs can come to while the inputs stay within a box, by interval arithmetic."""

import ast
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from gameable.core.arrays import Column, Matrix
from gameable.core.moves.formulas import Formula
from gameable.core.moves.knockouts import Knockout
from gameable.core.people.frames import Cases

Span = tuple[Column, Column]  # the least and the most; NaN for a blank

_ROUNDING = 1e-12  # as in a knock-out's own comparison


def span(formula: Formula, column: Callable[[Any], Span]) -> Span:
    """Bounds on a formula's value, given bounds on each column."""

    def bounded(node: Any) -> Any:
        if isinstance(node, ast.Constant):
            return (np.float64(str(node.value)),) * 2
        if isinstance(node, ast.Name):
            return column(formula.parents[node.id])
        if isinstance(node, ast.Call):
            return _FUNCTIONS[ast.unparse(node.func)](*map(bounded, node.args))
        operands = [node.left, node.right] if isinstance(node, ast.BinOp) else [node.operand]
        return _OPERATORS[type(node.op)](*map(bounded, operands))

    with np.errstate(all="ignore"):
        return bounded(formula.tree)


def with_derived(cases: Cases, low: Matrix, high: Matrix) -> tuple[Matrix, Matrix]:
    """The box, with bounds on each derived feature as it follows its parents from `cases`."""
    formulas = cases.source.schema.space.formulas
    if formulas is None:
        return low, high
    low, high = low.copy(), high.copy()

    def column(name: Any, low: Matrix = low, high: Matrix = high) -> Span:
        if name in formulas.places:
            return low[:, formulas.places[name]], high[:, formulas.places[name]]
        return (formulas.constants[name][cases.rows],) * 2

    for name, formula in formulas.by_name.items():
        place = formulas.places[name]
        written = cases.values[:, place]
        old = formula.value(lambda parent: column(parent, cases.values, cases.values)[0])
        least, most = span(formula, column)
        # The table's own figure, which may be rounded, stands until the formula's value changes.
        may_stand = ~((old < least) | (old > most))
        stands = ((old == least) & (old == most)) | (np.isnan(written) & ~np.isnan(old))
        low[:, place] = np.where(stands, written, np.where(may_stand, np.fmin(least, written), least))
        high[:, place] = np.where(stands, written, np.where(may_stand, np.fmax(most, written), most))
    return low, high


def may_clear(cases: Cases, low: Matrix, high: Matrix) -> Column:
    """False where some knock-out is sure to decline every report in the box, derived features included."""
    clear = np.ones(len(cases), dtype=bool)
    for knockout in cases.source.schema.space.knockouts:
        clear &= ~_surely_applies(knockout, cases, low, high)
    return clear


def sides(knockout: Knockout, cases: Cases, low: Matrix, high: Matrix) -> tuple[Span, Span]:
    """Bounds on the two sides of a knock-out's comparison."""

    def column(name: Any) -> Span:
        if name in knockout.places:
            return low[:, knockout.places[name]], high[:, knockout.places[name]]
        return (knockout.columns[name][cases.rows_for(name)],) * 2

    one = np.ones(len(cases))
    least, most = (one, one) if knockout.right is None else span(knockout.right, column)
    return span(knockout.left, column), (least * one, most * one)


def _surely_applies(knockout: Knockout, cases: Cases, low: Matrix, high: Matrix) -> Column:
    left, right = sides(knockout, cases, low, high)
    # A side that has no value, as after dividing by 0, may go on having none.
    valued = np.isfinite(knockout.excess(cases.values, cases.rows, cases.category_rows)[0])
    if knockout.sign in ("blank", "present"):
        return (
            np.isnan(left[0])
            if knockout.sign == "blank"
            else knockout.applies(cases.values, cases.rows, cases.category_rows)
        )
    with np.errstate(invalid="ignore"):
        least, most = left[0] - right[1], left[1] - right[0]
        low_error, high_error = (
            _ROUNDING * (np.abs(a) + np.abs(b)) for a, b in zip(left, right[::-1], strict=True)
        )
        above, below = least > low_error, most < -high_error
        not_below = (least >= -low_error) & np.isfinite(least)
        not_above = (most <= high_error) & np.isfinite(most)
    by_sign = {">": above, "<": below, ">=": not_below, "<=": not_above}
    return valued & (by_sign | {"==": not_below & not_above, "!=": above | below})[knockout.sign]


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
    least, most = np.where(unbounded, -np.inf, least), np.where(unbounded, np.inf, most)
    return np.where((low == 0) & (high == 0), np.nan, least), np.where((low == 0) & (high == 0), np.nan, most)


def _power(base: Span, exponent: Span) -> Span:
    """It is monotone on either side of a base of 0, so its extremes are at the ends or at 0."""
    across = (base[0] <= 0) & (base[1] >= 0)
    ends = [*base, np.where(across, 0.0, base[0]), np.where(across & (base[0] < 0), -0.0, base[0])]
    least, most = _hull([np.power(a, b) for a in ends for b in exponent], base, exponent)
    wild = (base[0] < 0) & (exponent[0] < exponent[1])
    return np.where(wild, -np.inf, least), np.where(wild, np.inf, most)


def _rising(function: Callable[..., Column], *operands: Span) -> Span:
    least, most = (reduce(function, ends) for ends in zip(*operands, strict=True))
    return least, most


_OPERATORS: dict[type, Callable[..., Span]] = {
    ast.Add: partial(_rising, np.add),
    ast.Sub: lambda first, second: (first[0] - second[1], first[1] - second[0]),
    ast.Mult: _times,
    ast.Div: _over,
    ast.Pow: _power,
    ast.USub: lambda only: (-only[1], -only[0]),
    ast.UAdd: lambda only: only,
}
_FUNCTIONS: dict[str, Callable[..., Span]] = {
    "log": lambda only: (np.log(np.maximum(only[0], 0.0)), np.log(np.maximum(only[1], 0.0))),
    "min": partial(_rising, np.minimum),
    "max": partial(_rising, np.maximum),
}
