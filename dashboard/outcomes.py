"""Which columns of an uploaded table could be the outcome or the group, and why the others cannot."""

from typing import Any

import pandas as pd

from gameable.core.arrays import plain
from gameable.core.errors import InputError
from gameable.data.tables.columns import value_key
from gameable.data.tables.labels import read_labels
from gameable.views.style import label

_MOST_OUTCOMES = 12  # spellings included
_MOST_GROUPS = 30
_NEAR_MISSES = 4
_UNFIT = {0: "holds no outcomes", 1: "has only one value"}


class Candidates:
    def __init__(self, frame: pd.DataFrame, named: Any = None) -> None:
        """A column that a scenario has `named` as its outcome is one, however many values it has."""
        distinct = {name: _distinct(cells) for name, cells in frame.items()}
        clean, others = {}, {}
        self.unfit: dict[Any, str] = {}  # why a column cannot be the outcome
        for name, count in distinct.items():
            few = 0 < count <= _MOST_OUTCOMES or name == named
            values = _values(frame[name]) if few else []
            if len(values) == 2 and good_outcome(frame[name], values[0]) is not None:
                clean[name] = values
            elif 2 <= len(values) <= len(frame) / 2 or name == named:
                others[name] = values
            else:
                found = len(values) if few else count
                self.unfit[name] = _UNFIT.get(found, f"has {found:,} values")
        self.outcomes: dict[Any, list[Any]] = clean | others  # each column that could be, and its values
        self.undecided = {name for name in others if len(others[name]) > 2}  # each value must be given a side
        self.groupings = [name for name, count in distinct.items() if 2 <= count <= _MOST_GROUPS]
        # An outcome is usually among the last columns.
        near = [name for name in self.unfit if distinct[name] in (1, 2)][-_NEAR_MISSES:]
        self.near_misses = [f"{label(name)} cannot be the outcome: it {self.unfit[name]}." for name in near]


def good_outcome(cells: pd.Series, favorable: Any = None) -> Any:
    """The `favorable` value, or else the evident one. None if the column cannot be read as outcomes so."""
    try:
        return read_labels(cells, favorable).favorable
    except InputError:
        return None


def _distinct(cells: pd.Series) -> int:
    try:
        return cells.nunique()
    except TypeError:  # lists or records
        return 0


def _values(cells: pd.Series) -> list[Any]:
    """Each outcome once, in its first spelling."""
    spellings = [plain(each) for each in cells.dropna().unique()]
    first = {value_key(each): each for each in reversed(spellings)}
    return sorted((each for key, each in first.items() if key != ""), key=str)
