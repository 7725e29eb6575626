"""The report's own ways with numbers. Its figures are estimates, so they are rounder than a run's."""

import math
from collections.abc import Callable

from gameable.batch.intervals import Estimate
from gameable.views.names import NOTHING
from gameable.views.style import label


def amount(value: float, signed: bool = False) -> str:
    """People or utility: whole from 10 up, and to two figures below."""
    if not math.isfinite(value):
        return NOTHING if math.isnan(value) else _marked("∞", value, signed)
    size = abs(value)
    return _marked(f"{size:,.0f}" if size >= 9.95 else f"{round(size, 2):.2g}", value, signed)


def change(value: float) -> str:
    return amount(value, signed=True)


def quantity(value: float, signed: bool = False) -> str:
    """A value in a feature's own units, to three figures."""
    if not math.isfinite(value):
        return NOTHING if math.isnan(value) else "no limit"
    size = float(f"{abs(value):.3g}")
    return _marked(f"{size:,.0f}" if 100 <= size < 1e15 else f"{size:.3g}", value, signed)


def points(difference: float) -> str:
    """A change in a rate, in percentage points."""
    if not math.isfinite(difference):
        return amount(difference)
    return _marked(f"{abs(100 * difference):.1f}", difference, True)


def span(estimate: Estimate, style: Callable[[float], str] = amount) -> str:
    return f"{style(estimate.low)} to {style(estimate.high)}"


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


def _marked(text: str, value: float, signed: bool) -> str:
    if not text.strip("0.,"):
        return text
    return f"−{text}" if value < 0 else f"+{text}" if signed else text
