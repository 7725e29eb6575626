"""Categories and missing cells as 0/1 columns, for the linear models that are fitted here."""

from functools import lru_cache
from typing import Any
from weakref import ref

import numpy as np
import pandas as pd
from scipy import sparse

from gameable.core.arrays import Array
from gameable.core.population import Source

_DENSE_CELLS = 20_000_000


def indicators(source: Source) -> Any:
    """A sparse matrix with a row per row of the source's table, or None if it would have no column."""
    return None if source.table is None else _indicators(ref(source))


def design_matrix(numeric: Array, source: Source, rows: Array | None) -> Any:
    """`numeric` (people, features), followed by the indicators of the table's `rows`."""
    extra = indicators(source)
    if extra is None:
        return numeric
    if len(numeric) * extra.shape[1] <= _DENSE_CELLS:
        return np.hstack([numeric, extra[rows].toarray()])
    return sparse.hstack([sparse.csr_matrix(numeric), extra[rows]], format="csr")


def split_coefficients(coefficients: Array, source: Source) -> tuple[Array, Array | None]:
    """The numeric features' weights, and what the indicators add to the score of each row of the table."""
    numeric = len(source.schema.names)
    extra = indicators(source)
    return coefficients[:numeric], None if extra is None else extra @ coefficients[numeric:]


@lru_cache(maxsize=1)
def _indicators(reference: Any) -> Any:
    source = reference()
    blocks = []
    for name, column in source.table.items():
        feature = source.schema.features[name]
        if feature.categorical:
            codes, values = pd.factorize(column, use_na_sentinel=False)
            cells = (np.ones(len(codes)), (np.arange(len(codes)), codes))
            blocks.append(sparse.csr_matrix(cells, shape=(len(codes), len(values))))
        else:
            kinds = (column.isna(), *(column.isin([code]) for code in feature.missing_codes))
            blocks += [sparse.csr_matrix(each.to_numpy(dtype=float)[:, None]) for each in kinds if each.any()]
    return sparse.hstack(blocks, format="csr") if blocks else None
