"""Estimates with 95% intervals."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.core import counting
from gameable.core.arrays import Column, Matrix

_UPPER = 0.975
_ENOUGH_FOR_QUANTILES = 39  # the least and greatest of so many draws enclose 95% of further ones
_REACH = 2.37  # standard deviations: Student's 95% prediction interval from ten draws


class Estimate(NamedTuple):
    """A value, and the ends of its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or -1 where the whole interval is on that side of zero, and otherwise 0."""
        return int(self.low > 0) - int(self.high < 0)

    def within(self, floor: float, ceiling: float = np.inf) -> "Estimate":
        return Estimate(*(min(max(each, floor), ceiling) for each in self))

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    @classmethod
    def read(cls, row: pd.Series | Mapping[str, Any], name: str) -> "Estimate":
        return cls(float(row[name]), float(row[f"{name}_low"]), float(row[f"{name}_high"]))


UNKNOWN, ZERO = Estimate(np.nan, np.nan, np.nan), Estimate(0.0, 0.0, 0.0)


def tabulated(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """A table in which an estimate `X` takes three columns: `X`, `X_low` and `X_high`."""
    records = []
    for row in rows:
        record: dict[str, Any] = {}
        for name, cell in row.items():
            record |= cell.columns(name) if isinstance(cell, Estimate) else {name: cell}
        records.append(record)
    return pd.DataFrame(records)


def mean(values: Column) -> Estimate:
    """The mean of the values that are not NaN, with Student's interval, which is NaN for fewer than two."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return UNKNOWN._replace(value=values.item()) if len(values) else UNKNOWN
    return total(values, 1)


def total(column: Column, people: float, weight: Column | None = None) -> Estimate:
    """The sum of any column, scaled to so many `people`, with Student's interval."""
    from scipy.special import stdtrit

    weight = np.ones(len(column)) if weight is None else weight
    scale, size = people / weight.sum(), counting.effective_size(weight > 0, weight).item()
    value, half = float((column * weight).sum() * scale), np.inf
    if size > 1:
        errors = (column - value / people) * weight
        half = float(stdtrit(size - 1, _UPPER) * np.sqrt(errors @ errors * size / (size - 1)) * scale)
    return Estimate(value, value - half, value + half)


def share(hits: float, among: float) -> Estimate:
    """A proportion with Wilson's interval, which is sound for few hits. NaN among nobody."""
    from scipy.special import ndtri

    if not among:
        return UNKNOWN
    z, rate = float(ndtri(_UPPER)), hits / among
    middle = rate + z * z / (2 * among)
    half = z * np.sqrt(max(rate * (1 - rate), 0) / among + (z / (2 * among)) ** 2)
    low, high = ((middle + side * half) / (1 + z * z / among) for side in (-1, 1))
    return Estimate(rate, min(max(low, 0.0), rate), max(min(high, 1.0), rate))


def rate(hits: Column, among: Column, weight: Column | None = None) -> Estimate:
    """The proportion of `hits` among some people, as precise as their effective size allows."""
    found, size = (counting.total(each, weight).item() for each in (hits, among))
    effective = counting.effective_size(among, weight).item()
    return share(found * (effective / size) if size else 0, effective)


def count(column: Column, people: float, weight: Column | None = None) -> Estimate:
    """How many of so many `people` a column of yes and no applies to."""
    everyone = np.ones(len(column))
    found, size = (counting.total(each, weight).item() for each in (column, everyone))
    _, low, high = rate(column, everyone, weight)
    return Estimate(found * (people / size), low * people, high * people)


def ratio_of_shares(one: Estimate, other: Estimate) -> Estimate:
    """One proportion over another, from their Wilson intervals (Donner and Zou's MOVER-R)."""
    (p, p_low, p_high), (q, q_low, q_high) = one, other
    if np.isnan(p) or not q > 0:
        return UNKNOWN

    def root(p_end: float, q_end: float) -> float:
        return np.sqrt(max((p * q) ** 2 - q_end * (2 * q - q_end) * (p_end * (2 * p - p_end)), 0))

    low = p_low * (2 * p - p_low) / (p * q + root(p_low, q_high)) if p else 0.0
    return Estimate(p / q, low, (p * q + root(p_high, q_low)) / (q_low * (2 * q - q_low)))


def change_in_share(
    before: tuple[Column, Column], after: tuple[Column, Column], weight: Column | None = None
) -> Estimate:
    """Each is a pair of columns, the hits and those that they are among, for the same people."""
    rates = [rate(*each, weight).value for each in (before, after)]
    if np.isnan(rates).any():
        return UNKNOWN
    first, last = (
        (hits - own * among) / counting.mean(among, weight)
        for (hits, among), own in zip((before, after), rates, strict=True)
    )
    return Estimate(*(float(rates[1] - rates[0] + each) for each in total(last - first, 1, weight)))


def auc_gain(scores: Column, rival: Column, good: Column) -> tuple[float, float]:
    """By how much the `scores` beat the `rival` ones in area under the ROC curve, and its standard error."""
    from scipy.stats import rankdata

    # The area is linear in the ranks, so each row has a term of its own.
    terms = (rankdata(scores) - rankdata(rival)) / len(good) * (good - good.mean()) / good.var()
    return float(terms.mean()), float(terms.std() / np.sqrt(len(terms)))


def across_draws(own: Estimate, by_draw: Matrix) -> Estimate:
    """`own`, widened to cover a calibration's draws. `by_draw` has a row of value, low and high for each.

    More runs do not make behaviour better known, so on each side the draws' whole spread is added, in
    quadrature.
    """
    by_draw = by_draw[np.isfinite(by_draw[:, 0])]
    values = by_draw[:, 0]
    if len(values) < 2:
        return own
    if len(values) >= _ENOUGH_FOR_QUANTILES:
        least, most = np.quantile(values, [0.025, 0.975], method="weibull")
        floor, ceiling = min(own.low, by_draw[:, 1].min()), max(own.high, by_draw[:, 2].max())
    else:
        least, most = values.mean() + _REACH * values.std(ddof=1) * np.array([-1, 1])
        floor, ceiling = -np.inf, np.inf
    low = own.value - np.hypot(own.value - own.low, max(own.value - least, 0))
    high = own.value + np.hypot(own.high - own.value, max(most - own.value, 0))
    return Estimate(own.value, float(max(low, floor)), float(min(high, ceiling)))
