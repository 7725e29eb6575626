"""Lies that are not a matter of degree: another category, flag or one-hot value, and blanks filled or left.

A person's lies are a number for each switch: `AS_IS`, NaN for a blank, or one of the switch's `options`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson
from gameable.core.features import Feature

AS_IS = -np.inf
_FILLS = 33  # quantiles that are tried for a blank, beside its limits


@dataclass(frozen=True, eq=False)
class Switch:
    """A field whose report can be replaced, at one price whatever it is replaced with."""

    names: tuple[Any, ...]  # one column, or a one-hot set
    places: tuple[int, ...]  # among the numeric features; none for a category
    options: Column  # numbers; for a category, a row that has each value; for a set, the member that is 1
    changes: bool  # a value that is there may be replaced
    fills: bool
    withholds: bool
    length: float
    caught: float  # the chance that a check finds it
    direction: str = "any"

    def permitted(self, option: float, values: Matrix, blank: Column) -> Column:
        """Who may report this `option`, given their real `values` and whether the field is `blank`."""
        if np.isnan(option):
            return ~blank & self.withholds
        may_change = self.changes
        if self.changes and self.direction != "any" and len(self.places) == 1:
            may_change = (option > values[:, self.places[0]]) == (self.direction == "up")
        return np.where(blank, self.fills, may_change)

    def write(self, values: PerFeature, told: PerPerson) -> None:
        """Puts what is `told` into the numeric `values`."""
        for member, place in enumerate(self.places):
            new = told if len(self.places) == 1 else told == member
            values[..., place] = np.where(told == AS_IS, values[..., place], new)


class Offers(NamedTuple):
    """The best option of each switch for each person, shaped (..., switches)."""

    gains: PerFeature  # the score that it brings
    options: PerFeature
    clears: PerFeature  # whether it gets the person past a knock-out


def switches_of(
    features: Mapping[Any, Feature], frame: pd.DataFrame, values: Matrix, one_hot: Sequence[Collection[Any]]
) -> tuple[Switch, ...]:
    """The switches that a table's `features` allow. `values` are its numeric ones, NaN where missing."""
    places = {
        name: place for place, name in enumerate(n for n, each in features.items() if not each.categorical)
    }
    sets = {name: tuple(members) for members in one_hot for name in members}
    found: dict[tuple[Any, ...], Switch] = {}
    for name, feature in features.items():
        if (feature.change != "fake" and feature.blank == "fixed") or feature.formula:
            continue
        names = sets.get(name, (name,))
        own = tuple(places[each] for each in names if each in places)
        discrete = not own or len(own) > 1 or _is_flag(values[:, own[0]])
        changes = discrete and feature.change == "fake"
        blanks = feature.blank if len(names) == 1 else "fixed"
        if names in found or not (changes or blanks != "fixed"):
            continue
        found[names] = Switch(
            names,
            own,
            _options(values[:, list(own)], feature) if own else _first_rows(frame[name]),
            changes,
            fills=blanks in ("fill", "both"),
            withholds=blanks in ("withhold", "both"),
            length=feature.switch,
            caught=float(1 - np.prod([1 - features[each].caught for each in names])),
            direction=feature.direction,
        )
    return tuple(found.values())


def _is_flag(column: Column) -> bool:
    return set(np.unique(column[~np.isnan(column)])) == {0, 1}


def _first_rows(column: pd.Series) -> Column:
    return np.flatnonzero(~column.duplicated() & column.notna()).astype(float)


def _options(columns: Matrix, feature: Feature) -> Column:
    if columns.shape[1] > 1:
        # A set may leave out its reference value, which is then written as all zeros.
        return np.arange(-float((columns == 0).all(axis=1).any()), columns.shape[1])
    seen = columns[~np.isnan(columns)]
    typical = np.quantile(seen, np.linspace(0, 1, _FILLS), method="nearest") if seen.size else seen
    limits = [each for each in (feature.min, feature.max) if each is not None]
    return within_limits(np.append(typical, limits), feature)


def within_limits(values: Column, feature: Feature) -> Column:
    """The different `values` that a feature's limits allow."""
    values = np.unique(values)
    low, high = feature.bounds
    return values[(values >= low) & (values <= high) & (~np.isin(values, feature.missing_codes))]
