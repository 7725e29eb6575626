"""Estimates with 95% intervals."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gameable.core.arrays import Column

_UPPER = 0.975


class Estimate(NamedTuple):
    """A value, and the ends of its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or -1 where the whole interval is on that side of zero, and otherwise 0."""
        return int(self.low > 0) - int(self.high < 0)

    def times(self, factor: float) -> "Estimate":
        """`factor` must not be negative."""
        return Estimate(*(each * factor for each in self))

    def at_least(self, floor: float) -> "Estimate":
        return Estimate(*(max(each, floor) for each in self))

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    @classmethod
    def read(cls, row: pd.Series, name: str) -> "Estimate":
        return cls(float(row[name]), float(row[f"{name}_low"]), float(row[f"{name}_high"]))


def mean(values: Column) -> Estimate:
    """The mean of the values that are not NaN, with Student's interval, which is NaN for fewer than two."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else np.nan, np.nan, np.nan)
    value, half = float(values.mean()), _half_width(values)
    return Estimate(value, value - half, value + half)


def total(column: pd.Series, people: int) -> Estimate:
    """The sum of any column over so many `people`, with Student's interval."""
    value = float(column.sum() * (people / len(column)))
    half = _half_width(column.to_numpy()) * people if len(column) > 1 else np.inf
    return Estimate(value, value - half, value + half)


def share(hits: float, among: float) -> Estimate:
    """A proportion with Wilson's interval, which is sound for few hits. NaN among nobody."""
    from scipy.special import ndtri

    if not among:
        return Estimate(np.nan, np.nan, np.nan)
    z, rate = float(ndtri(_UPPER)), hits / among
    middle = rate + z * z / (2 * among)
    half = z * np.sqrt(max(rate * (1 - rate), 0) / among + (z / (2 * among)) ** 2)
    low, high = ((middle + side * half) / (1 + z * z / among) for side in (-1, 1))
    return Estimate(rate, min(max(low, 0.0), rate), max(min(high, 1.0), rate))


def count(column: pd.Series, people: int) -> Estimate:
    """How many of so many `people` a column of yes and no applies to."""
    _, low, high = share(column.sum(), len(column))
    return Estimate(column.sum() * (people / len(column)), low * people, high * people)


def ratio_of_shares(hits: float, among: float, other_hits: float, other_among: float) -> Estimate:
    """One proportion over another, from their Wilson intervals (Donner and Zou's MOVER-R)."""
    if not (among and other_hits):
        return Estimate(np.nan, np.nan, np.nan)
    (p, p_low, p_high), (q, q_low, q_high) = share(hits, among), share(other_hits, other_among)

    def end(own: float, other: float, side: int) -> float:
        a, c = other * (2 * q - other), own * (2 * p - own)
        root = np.sqrt(max((p * q) ** 2 - a * c, 0))
        return float(c / (p * q + root) if side < 0 else (p * q + root) / a) if p or side > 0 else 0.0

    return Estimate(p / q, max(end(p_low, q_high, -1), 0.0), end(p_high, q_low, 1))


def change_in_share(before: tuple[pd.Series, pd.Series], after: tuple[pd.Series, pd.Series]) -> Estimate:
    """Each is a pair of columns, the hits and those that they are among, for the same people."""
    if not (before[1].any() and after[1].any()):
        return Estimate(np.nan, np.nan, np.nan)
    rates = [hits.sum() / among.sum() for hits, among in (before, after)]
    first, last = ((h - rate * n) / n.mean() for (h, n), rate in zip((before, after), rates, strict=True))
    return Estimate(*(float(rates[1] - rates[0] + each) for each in total(last - first, 1)))


def _half_width(values: Column) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(len(values) - 1, _UPPER) * values.std(ddof=1) / np.sqrt(len(values)))
