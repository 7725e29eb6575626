"""The report's numbers, which are estimates and so rounder than a run's, and its charts in plain HTML."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.intervals import Estimate
from gameable.views.style import label
from gameable.views.text import NOTHING, number


def amount(value: float, signed: bool = False) -> str:
    """People or utility: whole from 10 up, and to two figures below."""
    if abs(value) >= 9.95:
        return _typeset(value, signed, places=0)
    return _typeset(float(f"{round(value, 2):.2g}"), signed)


def change(value: float) -> str:
    return amount(value, signed=True)


class Money(NamedTuple):
    """Writes a sum over the audited people as one per 1,000 applications."""

    people: float
    currency: str | None

    def plain(self, value: float) -> str:
        return amount(1000 * value / self.people)

    def change(self, value: float) -> str:
        return change(1000 * value / self.people)

    def sum(self, value: float, signed: bool = False) -> str:
        return self.marked((self.change if signed else self.plain)(value))

    def price(self, value: float) -> str:
        """A single price, which is not scaled."""
        return self.marked(quantity(value))

    def estimate(self, value: Estimate) -> str:
        return f"{self.sum(value.value, True)} (95% interval {span(value, self.change)})"

    def marked(self, text: str) -> str:
        return f"{text} {self.currency}" if self.currency and text != NOTHING else text


def entry(value: Any) -> str:
    """What someone would write in a field."""
    if pd.isna(value):
        return "a blank"
    return quantity(value) if isinstance(value, float) else quoted(value)


def ratio(value: float) -> str:
    return _typeset(value, places=2)


def quantity(value: float, signed: bool = False) -> str:
    """A value in a feature's own units, to three figures."""
    return "no limit" if math.isinf(value) else _typeset(float(f"{value:.3g}"), signed)


def points(difference: float) -> str:
    """A change in a rate, in percentage points."""
    return _typeset(100 * difference, signed=True, places=1)


def span(estimate: Estimate, style: Callable[[float], str] = amount) -> str:
    return f"{style(estimate.low)} to {style(estimate.high)}"


def ranged(values: Iterable[float], style: Callable[[float], str] = "{:,.0f}".format) -> str:
    """From the least to the greatest, or one figure if they read alike."""
    least, *others = sorted(values)
    return " to ".join(dict.fromkeys(map(style, (least, *others[-1:]))))


def with_interval(estimate: Estimate, style: Callable[[float], str] = change) -> str:
    return f"{style(estimate.value)} (95% interval {span(estimate, style)})"


def people(count: float, one: str = "applicant") -> str:
    text = amount(count)
    return f"{text} {one}" if text == "1" else f"{text} {one}s"


def verb(count: float, one: str, many: str) -> str:
    return one if amount(count) == "1" else many


def more_or_fewer(difference: float, one: str) -> str:
    """Such as "3 fewer bad applicants"."""
    size = amount(abs(difference))
    if size == "0":
        return f"no more {one}s"
    return f"{size} {'more' if difference > 0 else 'fewer'} {one if size == '1' else f'{one}s'}"


def quoted(name: object) -> str:
    return f"“{label(name)}”"


def _typeset(value: float, signed: bool = False, places: int | None = None) -> str:
    """With a true minus sign and ∞, which a page can show and a terminal may not."""
    return re.sub(r"^-(?=.)", "−", number(value, signed=signed, places=places)).replace("inf", "∞")


class Cell(NamedTuple):
    x: float
    estimate: Estimate
    strength: float  # from 0 to 1, by size


class Whisker(NamedTuple):
    """Places along a row, in percent."""

    value: float
    low: float
    high: float
    zero: float


def heat_rows(table: pd.DataFrame, x: str, y: str, value: str) -> list[tuple[float, list[Cell]]]:
    """A row of cells for each `y`, with one for every `x`. An estimate is NaN where there is none."""
    largest, xs = table[value].abs().max() or 1.0, sorted(set(table[x]))
    return [
        (
            key,
            [
                Cell(place, Estimate.read(row, value), abs(row[value]) / largest)
                for place, (_, row) in zip(xs, rows.set_index(x).reindex(xs).iterrows(), strict=True)
            ],
        )
        for key, rows in table.groupby(y)
    ]


def whiskers(table: pd.DataFrame, value: str) -> list[Whisker]:
    """Each row's estimate on one scale that takes in zero."""
    estimates = [Estimate.read(row, value) for _, row in table.iterrows()]
    ends: Sequence[float] = [0.0, *(end for each in estimates for end in each if np.isfinite(end))]
    low, high = min(ends), max(ends)
    return [
        Whisker(*np.interp([*each, 0.0], [low, high if high > low else low + 1], [0, 100]).round(1).tolist())
        for each in estimates
    ]
