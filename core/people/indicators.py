"""A table's categories and blanks as 0/1 columns, for linear fits."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from weakref import ref

import numpy as np
import pandas as pd
from scipy import sparse

from gameable.core.arrays import Column, Matrix
from gameable.core.features import Feature
from gameable.core.people.frames import people_frame
from gameable.core.people.population import People, Source

_DENSE_CELLS = 20_000_000
_DENSE_COLUMNS = 200


class Indicators:
    """A column for each category, and for each way in which a number is missing."""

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
