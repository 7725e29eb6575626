"""People as a table in the user's own units, and its categories as 0/1 columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any
from weakref import ref

import numpy as np
import pandas as pd
from scipy import sparse

from gameable.core.arrays import Column, Matrix, PerFeature
from gameable.core.features import Feature
from gameable.core.people.population import People, Source

_DENSE_CELLS = 20_000_000
_DENSE_COLUMNS = 200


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


class Indicators:
    """A table's categories, missing cells and missing codes as 0/1 columns, for linear fits."""

    def __init__(self, table: pd.DataFrame, features: Mapping[Any, Feature]) -> None:
        self._levels: dict[Any, pd.Series] = {}
        self._blanks: dict[Any, list[float]] = {}  # NaN for an empty cell
        for name, column in table.items():
            if features[name].categorical:
                self._levels[name] = column.drop_duplicates()
            else:
                codes = (np.nan, *features[name].missing_codes)
                self._blanks[name] = [code for code in codes if _holds(column, code).any()]
        self.by_row = self.of_table(table)  # sparse, or None if it would have no column

    @staticmethod
    def of_source(source: Source, *, with_hidden: bool = False) -> "Indicators | None":
        names = tuple(source.schema.features if with_hidden else source.schema.inputs)
        found = None if source.table is None else _indicators(ref(source), names)
        return None if found is None or found.by_row is None else found

    def of_table(self, table: pd.DataFrame) -> Any:
        """For any table with the same inputs. A value that the first one lacked has no column."""
        blocks = []
        for name, column in table.items():
            if (levels := self._levels.get(name)) is not None:
                codes = level_codes(levels, column)
                known = np.flatnonzero(codes >= 0)
                cells = np.ones(len(known)), (known, codes[known])
                blocks.append(sparse.csr_matrix(cells, shape=(len(codes), len(levels))))
            else:
                blocks += [
                    sparse.csr_matrix(_holds(column, code)[:, None].astype(float))
                    for code in self._blanks.get(name, ())
                ]
        return sparse.hstack(blocks, format="csr") if blocks else None

    def of_reports(self, people: People) -> Any:
        if people.switches is not None:
            return self.of_table(people_frame(people, people.reported))
        assert people.arrivals.rows is not None
        return self.by_row[people.arrivals.rows[0]]


def level_codes(levels: pd.Series, column: pd.Series) -> Column:
    """Each cell's place among `levels`, which are all different; -1 for a value that is not there."""
    codes = pd.factorize(pd.concat([levels, column], ignore_index=True))[0]
    places = np.full(codes.max() + 2, -1)  # the last is for a blank
    places[codes[: len(levels)]] = np.arange(len(levels))
    return places[codes[len(levels) :]]


def design_matrix(numeric: Matrix, indicators: Any) -> Any:
    """`numeric` (people, features), followed by those people's `indicators`, if there are any."""
    if indicators is None:
        return numeric
    if indicators.shape[1] <= _DENSE_COLUMNS and len(numeric) * indicators.shape[1] <= _DENSE_CELLS:
        return np.hstack([numeric, indicators.toarray()])
    return sparse.hstack([sparse.csr_matrix(numeric), indicators], format="csr")


def _holds(column: pd.Series, code: float) -> Column:
    return (column.isna() if np.isnan(code) else column.isin([code])).to_numpy(dtype=bool)


@lru_cache(maxsize=1)
def _indicators(reference: Any, names: tuple[Any, ...]) -> Indicators:
    source = reference()
    return Indicators(source.table[list(names)], source.schema.features)
