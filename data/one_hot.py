"""Finding the 0/1 columns that together stand for one category."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from gameable.data.inference import TELLING_ROWS, is_numeric


def one_hot_columns(frame: pd.DataFrame, names: Iterable[Any]) -> set[Any]:
    """Those of `names` that share a prefix and exclude one another, or are neighbours that sum to 1."""
    if len(frame) < TELLING_ROWS:
        return set()
    wanted = set(names)
    flags = {
        name: (column == 1).to_numpy(dtype=bool, na_value=False)
        for name, column in frame.items()
        if name in wanted and is_numeric(column) and _is_flag(column)
    }
    return {name for find in (_by_prefix, _by_sum) for members in find(flags) for name in members}


def _is_flag(column: pd.Series) -> bool:
    # The first few nearly always settle it.
    return all(some.dropna().isin((0, 1)).all() for some in (column.head(100), column)) and column.any()


def _by_prefix(flags: dict[Any, np.ndarray]) -> Iterator[list[Any]]:
    families = defaultdict(list)
    for name in flags:
        for separator in re.finditer(r"[_=.: ]", str(name)):
            families[str(name)[: separator.end()]].append(name)
    for members in families.values():
        if len(members) > 1 and np.sum([flags[name] for name in members], axis=0).max() == 1:
            yield members


def _by_sum(flags: dict[Any, np.ndarray]) -> Iterator[list[Any]]:
    names = list(flags)
    for first, name in enumerate(names):
        covered = flags[name]
        for last in range(first + 1, len(names)):
            if (covered & flags[names[last]]).any():
                break
            covered = covered | flags[names[last]]
            if covered.all():
                yield names[first : last + 1]
