"""No output shows what became of a group so small that its members could be recognised."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

FEWEST_SHOWN = 10  # rows of a user's table, whatever they weigh
WITHHELD = f"Figures are withheld for a group of fewer than {FEWEST_SHOWN} rows."


def withheld(table: pd.DataFrame, sizes: ArrayLike, columns: Iterable[str]) -> pd.DataFrame:
    """The table with blanks in these `columns` for groups that have too few rows, as `sizes` counts them."""
    too_few = np.greater(sizes, 0) & np.less(sizes, FEWEST_SHOWN)
    if not too_few.any():
        return table
    shown = table.copy()
    for name in columns:
        shown[name] = np.where(too_few, np.nan, table[name])
    return shown
