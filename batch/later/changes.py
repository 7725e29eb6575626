"""How a later table differs from the scenario's in what was recorded. None of this is a response.

People who respond land among the accepted. So a heap of equal or round values counts as a change of recording
only if the declined show it too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.later.scored import Scored, input_column, with_values
from gameable.core.arrays import Column, plain
from gameable.core.people.population import People
from gameable.data.tables.missing_codes import missing_codes

Kind = Literal["unit", "collapsed", "blanks", "code", "rounding", "accepted_only", "repeats"]
BREAKING: tuple[Kind, ...] = ("unit", "collapsed")  # after these, the scores cannot be compared at all

_CLEARLY = 4.0  # standard errors, as every column is tried in several ways
LEAST_SHARE = 0.01  # of the rows, that a change must touch
_OTHER_UNIT = 2.5  # times as large or as small
_MANY_VALUES = 20  # with fewer, ordinary drift can make one of them much more common


@dataclass(frozen=True)
class Change:
    kind: Kind
    sentence: str
    column: Any = None
    value: float = np.nan  # the code, or the step that figures are rounded to
    share: float = np.nan  # of the figures that are newly rounded; negative if the earlier table has more


class _Figures(NamedTuple):
    """One column's values without the blanks, and whether the rule declines each row."""

    values: Column
    declined: Column

    def without(self, codes: list[float]) -> "_Figures":
        kept = ~np.isin(self.values, codes)
        return _Figures(self.values[kept], self.declined[kept])


def find_changes(earlier: Scored, later: Scored) -> list[Change]:
    inputs = earlier.people.source.schema.inputs
    changes = [each for name in inputs for each in _column_changes(plain(name), earlier, later)]
    before, after = ~earlier.accepted, ~later.accepted
    comparable = not any(each.kind in BREAKING for each in changes)
    if comparable and after.mean() < before.mean() / 10 and _rise(before, after):
        sentence = (
            f"The rule declines {after.mean():.1%} of the later table, against {before.mean():.0%} earlier, "
            "so it seems to hold accepted applications only. Give the declined too."
        )
        changes.append(Change("accepted_only", sentence))
    return changes


def _column_changes(name: Any, earlier: Scored, later: Scored) -> Iterator[Change]:
    old, new = input_column(earlier.people, name), input_column(later.people, name)
    if abs(_rise(old.isna().to_numpy(), new.isna().to_numpy())) >= LEAST_SHARE:
        shares = f"{new.isna().mean():.0%} of the later rows, against {old.isna().mean():.0%} earlier"
        yield Change("blanks", f"{name!r} is blank in {shares}.", name)
    old, new = old.dropna(), new.dropna()
    if old.empty or new.empty:
        return
    if collapsed := _collapsed(old, new):
        yield collapsed
    elif name in earlier.people.source.schema.names:
        before = _Figures(old.to_numpy(), ~earlier.accepted[old.index])
        yield from _numeric_changes(name, before, _Figures(new.to_numpy(), ~later.accepted[new.index]))


def _numeric_changes(name: Any, old: _Figures, new: _Figures) -> Iterator[Change]:
    low, high = old.values.min(), old.values.max()
    codes = [float(code) for code in missing_codes(new.values) if not low <= code <= high]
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
    before, after = old.value_counts(normalize=True), new.value_counts(normalize=True)
    # The shares of rows with another value than the later table's commonest.
    others_now, others_before = 1 - after.iloc[0], 1 - before.get(after.index[0], 0.0)
    varied = min(others_before, 1 - before.iloc[0]) * len(new) >= 30
    if others_now > min(0.05, others_before / 10) or not varied:
        return None
    same = f"the same value in {after.iloc[0]:.0%} of the later rows"
    return Change("collapsed", f"{new.name!r} has {same}, though it varied earlier.", new.name)


def _other_unit(name: Any, old: Column, new: Column) -> Change | None:
    sizes = [np.abs(each[each != 0]) for each in (old, new)]
    if min(map(len, sizes)) < 30:
        return None
    ratios = np.quantile(sizes[1], [0.5, 0.9]) / np.quantile(sizes[0], [0.5, 0.9])
    if not ((ratios > _OTHER_UNIT).all() or (ratios < 1 / _OTHER_UNIT).all()):
        return None
    how = f"{ratios[0]:,.1f} times as large" if ratios[0] > 1 else f"{1 / ratios[0]:,.1f} times as small"
    sentence = f"{name!r} is typically {how} in the later table, which looks like another unit."
    return Change("unit", sentence, name)


def _new_heap(old: _Figures, new: _Figures) -> list[float]:
    """A single value that has become common, such as a default that a form fills in."""
    values, counts = np.unique(new.values, return_counts=True)
    if len(values) < _MANY_VALUES:
        return []
    known = np.sort(old.values)
    before = np.searchsorted(known, values, "right") - np.searchsorted(known, values)
    gains = counts / len(new.values) - 3 * before / len(known)
    second, first = np.argsort(gains)[-2:]
    if gains[first] < max(LEAST_SHARE, 3 * gains[second]):  # rounding makes several heaps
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
        if np.abs(shares).max() < 3 * LEAST_SHARE:
            return
        # What is rounded to 10 is a multiple of 5 too, so the largest step that explains as much is taken.
        chosen = np.flatnonzero(np.abs(shares) >= 0.85 * np.abs(shares).max())[-1]
        step, share = steps[chosen], float(shares[chosen])
        which = "later" if share > 0 else "earlier"
        more = f"{abs(share):.0%} more of {name!r} rounded to multiples of {step:,g}"
        yield Change("rounding", f"The {which} table has {more}.", name, step, share)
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
    sign = 1 if table == "earlier" else -1
    roundings = [each for each in changes if each.kind == "rounding" and sign * each.share > 0]
    if not roundings:
        return people
    values = np.array(people.arrivals.values)
    for each in roundings:
        place = people.source.schema.names.index(each.column)
        values[0, :, place] = _rounded(values[0, :, place], each.value, abs(each.share))
    return with_values(people, values, people.arrivals.values)
