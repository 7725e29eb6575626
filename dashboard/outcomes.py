"""Which columns of an uploaded table could be the outcome or the group, and why the others cannot."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from gameable.core.arrays import plain
from gameable.core.errors import InputError
from gameable.data.tables.columns import value_key
from gameable.data.tables.labels import read_labels
from gameable.views.style import label

_MOST_OUTCOMES = 12  # spellings included
_MOST_GROUPS = 30
_NEAR_MISSES = 4


@dataclass(frozen=True, eq=False)
class Candidates:
    outcomes: dict[Any, list[Any]]  # each column that could be the label, and its values
    undecided: set[Any]  # those with more than two values, each of which must be given a side
    unfit: dict[Any, str]  # why each other column cannot
    near_misses: list[str]  # the same, in full, of those that look like a label
    groupings: list[Any]

    @classmethod
    def in_table(cls, frame: pd.DataFrame, named: Any = None) -> Self:
        """A column that a scenario has `named` as its outcome is one, however many values it has."""
        distinct = {column: _distinct(values) for column, values in frame.items()}
        few = {
            each: _values(frame[each])
            for each, count in distinct.items()
            if 0 < count <= _MOST_OUTCOMES or each == named
        }
        clean = {
            each: values
            for each, values in few.items()
            if len(values) == 2 and _is_label(frame[each], values[0])
        }
        others = {
            each: values
            for each, values in few.items()
            if each not in clean and (2 <= len(values) <= len(frame) / 2 or each == named)
        }
        outcomes = clean | others
        unfit = {
            each: _why_unfit(len(few[each]) if each in few else count)
            for each, count in distinct.items()
            if each not in outcomes
        }
        # An outcome is usually among the last columns.
        near = [each for each in unfit if distinct[each] in (1, 2)][-_NEAR_MISSES:]
        near_misses = [f"{label(each)} cannot be the outcome: it {unfit[each]}." for each in near]
        groupings = [each for each, count in distinct.items() if 2 <= count <= _MOST_GROUPS]
        return cls(
            outcomes, {each for each in others if len(others[each]) > 2}, unfit, near_misses, groupings
        )

    def title(self, column: Any) -> str:
        return label(column) + (f" ({len(self.outcomes[column])} values)" if column in self.undecided else "")


def evident_good(column: pd.Series) -> Any:
    try:
        return read_labels(column).favorable
    except InputError:
        return None


def _distinct(values: pd.Series) -> int:
    try:
        return values.nunique()
    except TypeError:  # lists or records
        return 0


def _values(column: pd.Series) -> list[Any]:
    """Each outcome once, in its first spelling."""
    spellings = [plain(each) for each in column.dropna().unique()]
    first = {value_key(each): each for each in reversed(spellings)}
    return sorted((each for key, each in first.items() if key != ""), key=str)


def _is_label(column: pd.Series, good: Any) -> bool:
    try:
        read_labels(column, good)
    except InputError:
        return False
    return True


def _why_unfit(distinct: int) -> str:
    return {0: "holds no outcomes", 1: "has only one value"}.get(distinct, f"has {distinct:,} values")
