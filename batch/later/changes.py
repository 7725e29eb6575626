"""How a later table differs from the scenario's in what was recorded. None of this is a response.

People who respond land among the accepted. So a heap of equal or round values counts as a change of recording
only if the declined show it too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from gameable.core.arrays import Column
from gameable.core.people.population import People
from gameable.data.tables.missing_codes import missing_codes

Kind = Literal["unit", "collapsed", "blanks", "code", "rounding", "accepted_only", "repeats"]

_CLEARLY = 4.0  # standard errors, as every column is tried in several ways
_LEAST_SHARE = 0.01  # of the rows, that a change must touch
_OTHER_UNIT = 2.5  # times as large or as small
_MANY_VALUES = 20  # with fewer, ordinary drift can make one of them much more common
_MOST_COPIES = 5  # of one person; more are a kind of applicant, such as one with no credit history


@dataclass(frozen=True)
class Change:
    kind: Kind
    sentence: str
    column: Any = None
    value: float = np.nan  # the code, or the step that figures are rounded to
    share: float = np.nan  # of the figures that are newly rounded; negative if the earlier table has more

    @property
    def cause(self) -> Literal["selection", "recording"]:
        return "selection" if self.kind in ("accepted_only", "repeats") else "recording"

    @property
    def breaks_scores(self) -> bool:
        """Whether the later scores cannot be compared with the earlier ones at all."""
        return self.kind in ("unit", "collapsed")


class Sample(NamedTuple):
    """Some rows of a table: its inputs, with NaN for every blank number, and whom the rule declines."""

    inputs: pd.DataFrame
    declined: Column


def column_changes(earlier: Sample, later: Sample, numeric: tuple[Any, ...]) -> Iterator[Change]:
    for name in earlier.inputs.columns:
        old, new = earlier.inputs[name], later.inputs[name]
        if abs(_rise(old.isna().to_numpy(), new.isna().to_numpy())) >= _LEAST_SHARE:
            shares = f"{new.isna().mean():.0%} of the later rows, against {old.isna().mean():.0%} earlier"
            yield Change("blanks", f"{name!r} is blank in {shares}.", name)
        if not (old.notna().any() and new.notna().any()):
            continue
        if collapsed := _collapsed(old.dropna(), new.dropna()):
            yield collapsed
        elif name in numeric:
            before, after = (_Figures.present(each, name) for each in (earlier, later))
            yield from _numeric_changes(name, before, after)


class _Figures(NamedTuple):
    values: Column
    declined: Column

    @classmethod
    def present(cls, sample: Sample, name: Any) -> "_Figures":
        values = sample.inputs[name].to_numpy(dtype=float)
        return cls(values[~np.isnan(values)], sample.declined[~np.isnan(values)])

    def without(self, codes: list[float]) -> "_Figures":
        kept = ~np.isin(self.values, codes)
        return _Figures(self.values[kept], self.declined[kept])


def _numeric_changes(name: Any, old: _Figures, new: _Figures) -> Iterator[Change]:
    codes = [
        float(code) for code in missing_codes(new.values) if not old.values.min() <= code <= old.values.max()
    ]
    codes = codes or _new_heap(old, new)
    for code in codes:
        share = np.mean(new.values == code)
        sentence = f"{name!r} is {code:g} in {share:.0%} of the later rows, like a new code for no value."
        yield Change("code", f"{sentence} Those rows are left out.", name, code)
    new = new.without(codes)
    if unit := _other_unit(name, old.values, new.values):
        yield unit
    elif len(new.values):
        yield from _roundings(name, old, new)


def _rise(old: Column, new: Column) -> float:
    """How much more often `new` is true than `old`; 0 unless that is clear."""
    if not (len(old) and len(new)):
        return 0.0
    pooled, rise = (old.sum() + new.sum()) / (len(old) + len(new)), float(new.mean() - old.mean())
    error = np.sqrt(pooled * (1 - pooled) * (1 / len(old) + 1 / len(new)))
    return rise if abs(rise) > _CLEARLY * error else 0.0


def _collapsed(old: pd.Series, new: pd.Series) -> Change | None:
    before, after = (each.value_counts(normalize=True) for each in (old, new))
    others = 1 - after.iloc[0], 1 - before.get(after.index[0], 0.0)
    if others[0] > 0.05 or others[0] > others[1] / 10 or min(others[1], 1 - before.iloc[0]) * len(new) < 30:
        return None
    sentence = (
        f"{new.name!r} has the same value in {after.iloc[0]:.0%} of the later rows, though it varied earlier."
    )
    return Change("collapsed", sentence, new.name)


def _other_unit(name: Any, old: Column, new: Column) -> Change | None:
    sizes = [np.abs(each[each != 0]) for each in (old, new)]
    if min(map(len, sizes)) < 30:
        return None
    ratios = np.quantile(sizes[1], [0.5, 0.9]) / np.quantile(sizes[0], [0.5, 0.9])
    if not ((ratios > _OTHER_UNIT).all() or (ratios < 1 / _OTHER_UNIT).all()):
        return None
    how = f"{ratios[0]:,.1f} times as large" if ratios[0] > 1 else f"{1 / ratios[0]:,.1f} times as small"
    return Change(
        "unit", f"{name!r} is typically {how} in the later table, which looks like another unit.", name
    )


def _new_heap(old: _Figures, new: _Figures) -> list[float]:
    """A single value that has become common, such as a default that a form fills in."""
    values, counts = np.unique(new.values, return_counts=True)
    if len(values) < _MANY_VALUES:
        return []
    known = np.sort(old.values)
    before = np.searchsorted(known, values, "right") - np.searchsorted(known, values)
    gains = counts / len(new.values) - 3 * before / len(known)
    second, first = np.argsort(gains)[-2:]
    if gains[first] < max(_LEAST_SHARE, 3 * gains[second]):  # rounding makes several heaps
        return []
    heap = [(each.values == values[first])[each.declined] for each in (old, new)]
    return [float(values[first])] if _rise(*heap) >= gains[first] / 4 else []


def _roundings(name: Any, old: _Figures, new: _Figures) -> Iterator[Change]:
    """Each is made good before the next is looked for, as figures may be rounded to several steps."""
    spread = float(np.ptp(np.quantile(old.values, [0.1, 0.9])))
    if not spread:
        return
    decade = 10.0 ** np.floor(np.log10(spread))
    steps = [each * decade * 10.0**power for power in (-2, -1, 0) for each in (1, 2, 2.5, 5)]
    steps = [step for step in steps if spread / 100 <= step <= spread]
    for _ in range(3):
        shares = np.array([_newly_round(old, new, step) for step in steps])
        if np.abs(shares).max() < 3 * _LEAST_SHARE:
            return
        # What is rounded to 10 is a multiple of 5 too, so the largest step that explains as much is taken.
        chosen = np.flatnonzero(np.abs(shares) >= 0.85 * np.abs(shares).max())[-1]
        step, share = steps[chosen], float(shares[chosen])
        which = "later" if share > 0 else "earlier"
        sentence = (
            f"The {which} table has {abs(share):.0%} more of {name!r} rounded to multiples of {step:,g}."
        )
        yield Change("rounding", sentence, name, step, share)
        old = old._replace(values=_rounded(old.values, step, share))
        new = new._replace(values=_rounded(new.values, step, -share))


def _newly_round(old: _Figures, new: _Figures, step: float) -> float:
    """The share of one table's figures to round, for as many to be multiples of `step` as in the other."""
    if np.mean(old.values < 0) < 0.2:  # how many have none of an amount drifts for its own reasons
        old, new = old.without([0.0]), new.without([0.0])
    before, after = (np.abs(each.values / step - np.rint(each.values / step)) < 1e-6 for each in (old, new))
    rise, among_declined = _rise(before, after), _rise(before[old.declined], after[new.declined])
    if rise * among_declined <= 0 or len(np.unique(old.values if rise > 0 else new.values)) < _MANY_VALUES:
        return 0.0
    rise = rise if abs(among_declined) > abs(rise) / 2 else among_declined
    return rise / (1 - min(before.mean(), after.mean()))


def _rounded(values: Column, step: float, share: float) -> Column:
    chosen = np.random.default_rng(round(1e6 * abs(share))).random(len(values)) < share
    return np.where(chosen, np.round(np.rint(values / step) * step, 12), values)


def rounded_alike(people: People, changes: tuple[Change, ...], table: Literal["earlier", "later"]) -> People:
    """The people of one table, with their figures rounded as often as those of the other."""
    sign, schema = 1 if table == "earlier" else -1, people.source.schema
    roundings = [each for each in changes if each.kind == "rounding" and sign * each.share > 0]
    if not roundings:
        return people
    values = np.array(people.arrivals.values)
    for each in roundings:
        place = schema.names.index(each.column)
        values[0, :, place] = _rounded(values[0, :, place], each.value, abs(each.share))
    values = schema.space.reported(values, people.arrivals.values, people.arrivals.rows)
    arrivals = replace(people.arrivals, values=values, start=schema.coordinates(values))
    return People.arriving(people.source, arrivals)


def accepted_only(earlier: Sample, later: Sample) -> Iterator[Change]:
    before, after = earlier.declined.mean(), later.declined.mean()
    if after < before / 10 and _rise(earlier.declined, later.declined):
        yield Change(
            "accepted_only",
            f"The rule declines {after:.1%} of the later table, against {before:.0%} earlier, so it seems "
            "to hold accepted applications only. Give the declined too.",
        )


def copied_rows(inputs: pd.DataFrame) -> Column:
    """Rows that repeat an earlier row in every input, where the inputs are too varied for chance."""
    cells = [
        pd.util.hash_array(each.to_numpy(), categorize=each.dtype.kind != "f") for _, each in inputs.items()
    ]
    factors = np.random.default_rng(0).integers(2**62, size=len(cells), dtype=np.uint64) * 2 + 1

    def keys(apart: int) -> pd.Series:
        """With `apart`, each cell of a row is from another person, so rows agree by chance alone."""
        return pd.Series(
            sum(np.roll(each, apart * place) * factors[place] for place, each in enumerate(cells))
        )

    rows = keys(0)
    copies = rows.duplicated().to_numpy()
    if copies.mean() < _LEAST_SHARE or keys(len(inputs) // 7 + 1).duplicated().mean() > copies.mean() / 20:
        return np.zeros(len(inputs), dtype=bool)
    return copies & (rows.map(rows.value_counts()).to_numpy() <= _MOST_COPIES)
