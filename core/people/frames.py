"""People as a table in the user's own units."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, Matrix, PerFeature
from gameable.core.features import Feature
from gameable.core.people.population import People, Source


def numeric_values(table: pd.DataFrame, features: Mapping[Any, Feature]) -> Matrix:
    """The table's numeric features, with NaN for a missing cell and for a code that stands for one."""
    numeric = {name: each for name, each in features.items() if not each.categorical}
    coded = {place: each.missing_codes for place, each in enumerate(numeric.values()) if each.missing_codes}
    values = table[list(numeric)].to_numpy(dtype=float, na_value=np.nan)
    values = values.copy() if coded else values
    for place, codes in coded.items():
        values[np.isin(values[:, place], codes), place] = np.nan
    return values


@dataclass(frozen=True, eq=False)
class Cases:
    """Applications that a rule is asked about: numeric features in the user's units, and rows of a table."""

    source: Source
    values: Matrix  # (cases, features), NaN where missing
    rows: Column | None
    # For a category that is not the row's own, the row that it is taken from; -1 for a blank.
    category_rows: Mapping[Any, Column] = field(default_factory=dict)
    group: Column | None = None  # an index into the source's `groups`. It is no input

    @classmethod
    def of_people(cls, people: People, features: PerFeature) -> "Cases":
        """The people of a single run, when they have these `features`."""
        rows, group, switches = (
            None if each is None else each[0]
            for each in (people.arrivals.rows, people.arrivals.group, people.switches_with(features))
        )
        values = people.values(features).reshape(-1, features.shape[-1])
        category_rows = people.source.schema.space.category_rows(rows, switches, {})
        return cls(people.source, values, rows, category_rows, group)

    @classmethod
    def everyone(cls, people: People) -> "Cases":
        """All rows of the source's table, or without one these people, as a rule is shown them."""
        source, schema = people.source, people.source.schema
        if source.table is None:
            return cls.of_people(shown := people.without_hidden(), shown.reported)
        values = numeric_values(source.table, schema.features)
        if (hidden := schema.space.hidden).any():
            values = np.where(hidden, schema.center, values)
        return cls(source, values, np.arange(len(source.table)))

    def __len__(self) -> int:
        return len(self.values)

    def take(self, chosen: Column | slice) -> "Cases":
        category_rows = {name: each[chosen] for name, each in self.category_rows.items()}
        rows, group = (None if each is None else each[chosen] for each in (self.rows, self.group))
        return Cases(self.source, self.values[chosen], rows, category_rows, group)

    def sample(self, most: int) -> "Cases":
        return self.take(np.random.default_rng(0).choice(len(self), min(len(self), most), replace=False))

    def with_values(self, values: Matrix) -> "Cases":
        """Exactly these `values`, whatever any formula says."""
        return replace(self, values=values)

    def changed(self, values: Matrix, switches: Matrix | None = None) -> "Cases":
        """With these `values` and `switches`, and with derived features following them."""
        space = self.source.schema.space
        reported = space.reported(values, self.values, self.rows, switches)
        category_rows = space.category_rows(self.rows, switches, self.category_rows)
        return Cases(self.source, reported, self.rows, category_rows, self.group)

    def failed_knockouts(self) -> Matrix:
        """(cases, knock-outs): which of them decline each case."""
        space = self.source.schema.space
        if not space.knockouts:
            return np.zeros((len(self), 0), dtype=bool)
        return space.failed_knockouts(self.values, self.rows, self.category_rows)

    def with_input_of(self, name: Any, others: "Cases") -> "Cases":
        """Each case with one input as in the same place of `others`."""
        names = self.source.schema.names
        if name not in names:
            return replace(self, category_rows={**self.category_rows, name: others.rows_for(name)})
        values = self.values.copy()
        values[:, names.index(name)] = others.values[:, names.index(name)]
        return self.with_values(values)

    def rows_for(self, category: Any) -> Column:
        assert self.rows is not None  # only a table has categories
        return self.category_rows.get(category, self.rows)

    def frame(self, *, with_hidden: bool = False) -> pd.DataFrame:
        """The inputs in their order, as the user's own model expects them."""
        schema, table = self.source.schema, self.source.table
        shown = schema.features if with_hidden else schema.inputs
        numeric = dict(zip(schema.names, self.values.T, strict=True))
        if table is None:
            return pd.DataFrame({name: numeric[name] for name in shown})
        columns = {
            name: self._numbers(column, numeric[name]) if name in numeric else self._category(column)
            for name, column in table.items()
            if name in shown
        }
        return pd.DataFrame(columns, copy=False)

    def _category(self, column: pd.Series) -> pd.Series:
        rows = self.rows_for(column.name)
        cells = column.iloc[rows].reset_index(drop=True)
        return cells.mask(rows < 0) if column.name in self.category_rows and (rows < 0).any() else cells

    def _numbers(self, column: pd.Series, values: Column) -> Column | pd.Series:
        feature = self.source.schema.features[column.name]
        if feature.change != "none" and not feature.missing_codes:
            return _in_own_type(values, column.dtype)
        cells = column.iloc[self.rows].reset_index(drop=True)
        written = cells.to_numpy(dtype=float, na_value=np.nan)
        if codes := feature.missing_codes:
            # A cell without a value is written as it was, and a withheld one as the table would write it.
            had_none = np.isnan(written) | np.isin(written, codes)
            values = np.where(
                np.isnan(values), np.where(had_none, written, np.nan if column.hasnans else codes[0]), values
            )
        unchanged = feature.change == "none" and np.array_equal(values, written, equal_nan=True)
        return cells if unchanged else _in_own_type(values, column.dtype)


def people_frame(people: People, features: PerFeature) -> pd.DataFrame:
    """Every column of a single run's people, hidden or not, when they have these `features`."""
    return Cases.of_people(people, features).frame(with_hidden=True)


def with_columns(table: pd.DataFrame, columns: Mapping[Any, Any]) -> pd.DataFrame:
    """As `DataFrame.assign`, but for any name that a user may give a column, such as "self"."""
    table = table.copy(deep=False)
    for name, values in columns.items():
        table[name] = values
    return table


def _in_own_type(values: Column, dtype: np.dtype) -> Column:
    """Whole numbers go back to being integers, widened because a move may leave a narrow type's range."""
    fits = dtype.kind in "iu" and (values == np.rint(values)).all() and (np.abs(values) < 2**62).all()
    return values.astype(np.int64) if fits else values
