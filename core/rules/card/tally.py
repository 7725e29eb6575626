"""A card laid over a table: the points of every cell."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, Vector
from gameable.core.errors import InputError, first_few
from gameable.core.exposure.curves import Steps
from gameable.core.features import Feature
from gameable.core.people.frames import Cases, numeric_values
from gameable.core.people.population import Source
from gameable.core.people.schema import Schema
from gameable.core.rules.card.scorecard import BLANK_WORDS, Bin, Interval, number_text
from gameable.core.rules.names import spelling
from gameable.core.solvers.bins import Bins

POINTS_ERROR = 1e-12  # of the most that a card can give
_EDGE_ERROR, _INSET = 1e-12, 1e-9  # of the size of a feature's values


class CategoryPoints:
    """The points of a column of categories. They are NaN for a cell that has no bin."""

    def __init__(self, bins: Sequence[Bin]) -> None:
        listed = [
            (value, each.points) for each in sorted(bins, key=lambda b: b.special) for value in each.values
        ]
        self.blank, self.fewest = _of_blanks(bins), min(each.points for each in bins)
        self._other = next((each.points for each in bins if each.other), np.nan)
        self._exactly = dict(listed)
        blanks = BLANK_WORDS if np.isfinite(self.blank) else ()
        self._loosely: dict[str | float, float] = dict.fromkeys(blanks, self.blank)
        self._loosely |= {spelling(value): points for value, points in listed}

    def of_cells(self, column: pd.Series) -> Column:
        codes, values = pd.factorize(column)
        points = [self._exactly.get(str(v), self._loosely.get(spelling(v), self._other)) for v in values]
        blank = self.blank
        # Reading a file makes a blank of the word None, which may be a category here.
        if "None" in self._exactly and "None" not in map(str, values) and (codes < 0).any():
            if np.isfinite(blank) and blank != self._exactly["None"]:
                raise InputError(
                    f"The points table tells None from Missing in {column.name!r}, but the table has only "
                    "blanks: a file's None is read as one. Give that category another name in both."
                )
            blank = self._exactly["None"]
        return np.array([*points, blank])[codes]


class NumberPoints:
    """The points of a column of numbers, by stretches that do not overlap. A code is a stretch of its own."""

    def __init__(self, bins: Sequence[Bin], feature: Feature, size: float) -> None:
        stretches = [(span, each.points) for each in bins for span in each.intervals]
        single: dict[float, float] = {}
        codes = set(map(float, feature.missing_codes))
        for each in sorted(bins, key=lambda b: b.special):
            single |= dict.fromkeys(map(float, each.values), each.points)
            codes |= set(map(float, each.values)) if each.special else set()
        self.blank, self.fewest = _of_blanks(bins), min(each.points for each in bins)
        for code in codes - single.keys():  # the card knows nothing of it, and scores it as the number it is
            single[code] = next((points for span, points in stretches if span.holds(code)), self.blank)
        for number, points in single.items():
            stretches = [(piece, own) for span, own in stretches for piece in _without(span, number)]
            if np.isfinite(points):
                stretches.append((Interval(number, number, True, True), points))
        stretches.sort(key=lambda each: (each[0].low, not each[0].has_low))
        self.low, self.high, has_low, has_high = np.array([span for span, _ in stretches]).reshape(-1, 4).T
        self.has_low, self.has_high = has_low > 0, has_high > 0
        self.points = np.array([points for _, points in stretches])
        self.open = ~((self.low == self.high) & np.isin(self.low, list(codes)))
        self._size, self._step = size, feature.whole_step
        # The least and the greatest number in each stretch.
        above, below = np.nextafter([self.low, self.high], [self.high, self.low])
        self._first = np.where(self.has_low, self.low, above)
        self._last = np.where(self.has_high, self.high, below)
        # How far inside a stretch a move lands, so that rounding cannot undo it.
        self._inset = _INSET * np.maximum(self._scale(self.low), self._scale(self.high))
        self._edges = np.unique([*self.low, *self.high, np.inf])
        self._edge_errors = _EDGE_ERROR * self._scale(self._edges)

    def of_cells(self, column: pd.Series) -> Column:
        return self.at(_floats(column))

    def at(self, values: Column) -> Column:
        """NaN for a value that has no bin."""
        place = np.searchsorted(self._first, values, side="right") - 1
        inside = values <= np.append(self._last, np.nan)[place]
        points = np.where(inside, np.append(self.points, np.nan)[place], np.nan)
        return np.where(np.isnan(values), self.blank, points)

    def steps(self, *, derived: bool) -> Steps:
        """The stretches that are no codes. Nobody aims a `derived` figure, so it keeps no margin."""
        inset, kept = np.minimum(self._inset, (self.high - self.low) / 2), self.open
        margins = (np.where(has_end | derived, 0.0, inset)[kept] for has_end in (self.has_low, self.has_high))
        return Steps(self._first[kept], self._last[kept], self.points[kept], self.fewest, *margins)

    def stretches(self) -> tuple[Column, Column, Column, Column, Column]:
        """The arrays of `Bins`, in the user's units. Each end allows for rounding error."""
        below, above = (_EDGE_ERROR / 2 * self._scale(each) for each in (self.low, self.high))
        low = self.low + np.where(self.has_low, -below, below)
        high = self.high + np.where(self.has_high, above, -above)
        return low, high, np.minimum(self._inset, (high - low) / 2), self.points - self.fewest, self.open

    def on_edges(self, values: Column) -> Column:
        """The `values`, with any that only rounding error keeps from an edge put on it."""
        edges, error = self._edges, self._edge_errors
        near = np.searchsorted((edges + error)[:-1], values)
        return np.where(values >= (edges - error)[near], edges[near], values)

    def inside(self) -> Column:
        """A value in each stretch that is no code, in whole steps if there are any."""
        size, step = self._size, self._step
        low = np.where(np.isfinite(self.low), self.low, np.minimum(self.high, size) - size - step)
        high = np.where(np.isfinite(self.high), self.high, low + size + step)
        middle = (low + high) / 2
        tried = np.concatenate([np.floor(middle / step), np.ceil(middle / step)]) * step if step else middle
        return tried[np.isfinite(self.at(tried)) & ~np.isin(tried, self.low[~self.open])]

    def _scale(self, edges: Column) -> Column:
        return self._size + np.where(np.isfinite(edges), np.abs(edges), 0.0)


def _of_blanks(bins: Sequence[Bin]) -> float:
    return next((each.points for each in bins if each.missing), np.nan)


def _without(span: Interval, number: float) -> list[Interval]:
    if not span.holds(number):
        return [span]
    pieces = span._replace(high=number, has_high=False), span._replace(low=number, has_low=False)
    return [each for each in pieces if each.low < each.high]


class Tally:
    """A card laid over a table's inputs. `bins` are each input's, with their meaning settled."""

    def __init__(self, bins: Mapping[Any, list[Bin]], base: float, schema: Schema) -> None:
        self.bins, self.base = bins, base
        # By their place among the numeric features, which the arrays run over.
        self.numeric = {
            place: NumberPoints(
                bins[name], schema.features[name], abs(schema.median[place]) + schema.spread[place]
            )
            for place, name in enumerate(schema.names)
            if name in bins
        }
        numbers = {schema.names[place]: column for place, column in self.numeric.items()}
        self.columns = {name: numbers.get(name) or CategoryPoints(own) for name, own in bins.items()}
        # Of a total, for rounding errors.
        self.size = abs(base) + sum(max(abs(each.points) for each in own) for own in bins.values())

    def with_points(self, points: Callable[[Bin], float], base: float, schema: Schema) -> "Tally":
        bins = {name: [each._replace(points=points(each)) for each in own] for name, own in self.bins.items()}
        return Tally(bins, base, schema)

    def total(self, cases: Cases) -> Column:
        return sum(self.by_input(cases).values(), np.zeros(len(cases))) + self.base

    def by_input(self, cases: Cases) -> dict[Any, Column]:
        """A value without a bin, which only a move can lead to, gets its feature's fewest points."""
        return {
            name: np.where(np.isnan(points), self.columns[name].fewest, points)
            for name, points in self._points(cases)
        }

    def check(self, cases: Cases) -> None:
        """Refuses a table that has a cell for which the card has no bin."""
        for name, points in self._points(cases):
            if not (lost := np.isnan(points)).any():
                continue
            cells = cases.take(lost).frame()[name]
            rows = f"{lost.sum():,} of the table's rows (the first is row {lost.argmax() + 1:,})"
            if cells.isna().all():
                raise InputError(
                    f"{name!r} is blank in {rows}, but the points table has no Missing bin for it. Add one."
                )
            values, numeric = cells.dropna().unique().tolist(), isinstance(self.columns[name], NumberPoints)
            what = "falls in a gap between the bins" if numeric else "has a category that is in no bin"
            shown = first_few(map(number_text, sorted(values)) if numeric else map(repr, values), 4)
            raise InputError(f"{name!r} {what} of the points table, in {rows}: {shown:.200}. Add a bin.")

    def _points(self, cases: Cases) -> Iterator[tuple[Any, Column]]:
        schema, table = cases.source.schema, cases.source.table
        coded = any(each.missing_codes for each in schema.features.values())
        frame = cases.frame() if coded else None  # which has the codes where `values` has NaN
        for name, column in self.columns.items():
            if isinstance(column, CategoryPoints):
                assert table is not None  # only a table has categories
                rows = cases.rows_for(name)
                yield name, np.where(rows < 0, column.blank, column.of_cells(table[name])[rows])
                continue
            values = cases.values[:, schema.names.index(name)] if frame is None else _floats(frame[name])
            settled = column.on_edges(values)
            if table is not None and (near := np.flatnonzero(np.abs(settled - values) > 0)).size:
                as_written = near[_floats(table[name].iloc[cases.rows_for(name)[near]]) == values[near]]
                settled[as_written] = values[as_written]
            yield name, column.at(settled)

    def in_coordinates(self, schema: Schema, weights: Vector) -> Bins:
        shape = len(weights), max((len(column.points) for column in self.numeric.values()), default=0) + 1
        low, high, inset, points, is_open = arrays = np.zeros((5, *shape))
        low += 1  # a stretch from 1 to 0 is empty
        for place, column in self.numeric.items():
            arrays[:, place, : len(column.points)] = column.stretches()
        center, unit = schema.center[:, None], schema.unit[:, None]
        low, high = (low - center) / unit, (high - center) / unit
        return Bins(low, high, inset / unit, points, is_open > 0, POINTS_ERROR / 2 * self.size, weights)


def _floats(column: pd.Series) -> Column:
    return column.to_numpy(dtype=float, na_value=np.nan)


def whole_table(source: Source) -> Cases:
    assert source.table is not None
    return Cases(source, numeric_values(source.table, source.schema.features), np.arange(len(source.table)))
