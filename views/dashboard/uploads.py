"""A visitor's table, from pieces of bytes through their choices to a scenario. No name is ever opened."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from gameable.core.errors import InputError
from gameable.data import table_limits
from gameable.data.columns import plain
from gameable.data.files import size_text
from gameable.data.inference import infer_features
from gameable.data.labels import read_labels
from gameable.data.tables import Table, read_table_bytes
from gameable.model.scenario import prepare
from gameable.views.dashboard import limits
from gameable.views.dashboard.columns import Columns
from gameable.views.dashboard.controls import UPLOAD, Scenario
from gameable.views.dashboard.limits import whole_number
from gameable.views.style import label
from gameable.views.text import counted

_MOST_SPELLINGS = 8  # of the two outcomes
_MOST_GROUPS = 30
_PREVIEW_ROWS = 5
_NEAR_MISSES = 4


class FileReceiver:
    """Gathers a file that arrives in pieces, and refuses it as soon as it is known to be too large."""

    def __init__(self) -> None:
        self._content = bytearray()

    def add(self, name: str, size: Any, offset: Any, piece: bytes | memoryview) -> Table | None:
        """The table, once its last piece is here."""
        content, self._content = self._content if offset else bytearray(), bytearray()
        stated = whole_number(size, "A file's size", 0, 2**63)
        if max(stated, len(content) + len(piece)) > limits.UPLOAD_BYTES:
            raise InputError(
                f"{name} is larger than the limit of {size_text(limits.UPLOAD_BYTES)} for uploads. "
                f"Compress it, or use a sample of its rows. {limits.BEYOND}"
            )
        if offset != len(content):
            raise InputError(f"A part of {name} was lost on the way. Upload it again.")
        content += piece
        if len(content) < stated:
            self._content = content
            return None
        return _read(bytes(content), name)


def _read(content: bytes, name: str) -> Table:
    with table_limits.limited_to(limits.UNPACKED_BYTES):
        table = read_table_bytes(content, name)
    if table.frame.shape[1] > limits.UPLOAD_COLUMNS:
        raise InputError(
            f"{name} has {table.frame.shape[1]:,} columns, and the limit for uploads is "
            f"{limits.UPLOAD_COLUMNS}. Keep only those that the model uses. {limits.BEYOND}"
        )
    return table


@dataclass(frozen=True, eq=False)
class Upload:
    """A table and the choices made so far. The browser names columns and values by their places."""

    name: str
    table: Table
    outcomes: dict[Any, list[Any]]  # each column that could be the label, and its two values
    unfit: dict[Any, str]  # why each other column cannot
    near_misses: list[str]  # the same, in full, of those that look like a label
    groupings: list[Any]
    label: Any = None
    favorable: Any = None
    group: Any = None
    edits: Mapping[Any, Mapping[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, table: Table) -> Self:
        distinct = {column: _distinct(values) for column, values in table.frame.items()}
        few = (column for column, count in distinct.items() if 2 <= count <= _MOST_SPELLINGS)
        outcomes = {column: values for column in few if (values := _two_values(table.frame[column]))}
        unfit = {
            each: _why_unfit(table.frame[each], n) for each, n in distinct.items() if each not in outcomes
        }
        # An outcome is usually among the last columns.
        near = [each for each in unfit if distinct[each] in (1, 2)][-_NEAR_MISSES:]
        near_misses = [f"{label(each)} cannot be the outcome: it {unfit[each]}." for each in near]
        if not outcomes:
            raise InputError(
                f"{name} has no column that could be the outcome. It needs one with exactly two values, "
                f"such as repaid and defaulted, and no empty cells. {' '.join(near_misses)}".strip()
            )
        groupings = [each for each, n in distinct.items() if 2 <= n <= _MOST_GROUPS]
        upload = cls(name, table, outcomes, unfit, near_misses, groupings)
        evident = [column for column in outcomes if _evident_good(table.frame[column]) is not None]
        return upload._labelled(evident[0]) if len(evident) == 1 else upload

    def chosen(self, what: Any, place: Any, value: Any = None) -> Self:
        """`what` is one of the three menus, or a feature's key, which takes a `value`."""
        if what == "label":
            return self._labelled(_at(list(self.outcomes), place))
        if what == "favorable":
            return replace(self, favorable=_at(self.outcomes.get(self.label, []), place))
        if what == "group":
            return replace(self, group=None if place is None else _at(self._groupings, place))
        columns = self._columns
        return replace(
            self, edits=columns.edited(_at(list(columns.guesses.features), place), what, value).edits
        )

    def scenario(self, seed: int) -> Scenario:
        if self.label is None or self.favorable is None:
            raise InputError("Choose the outcome column and its good value first.")
        features = self._columns.features()
        settings = {"data": self.table, "label": self.label, "favorable": self.favorable, "group": self.group}
        settings["features"] = features
        most = min(limits.PEOPLE, limits.VALUES // len(features))
        if len(self.table.frame) > most:
            settings["n_people"] = most
        return Scenario(UPLOAD, self.name, prepare(None, settings), seed)

    def form(self) -> dict[str, Any]:
        frame = self.table.frame
        return {
            "name": self.name,
            "shape": f"{counted(len(frame), 'row')}, {counted(frame.shape[1], 'column')}",
            "notes": list(self.table.notes),
            "header": [label(column) for column in frame.columns],
            "preview": [
                [_cell(each) for each in row] for row in frame.head(_PREVIEW_ROWS).itertuples(index=False)
            ],
            "label": _menu(list(self.outcomes), self.label),
            "unfit": [f"{label(column)} ({why})" for column, why in self.unfit.items()],
            "near_misses": self.near_misses if self.label is None else [],
            "favorable": _menu(self.outcomes.get(self.label, []), self.favorable),
            "group": _menu(self._groupings, self.group),
            **({"inputs": [], "left_out": []} if self.label is None else self._column_rows()),
        }

    @cached_property
    def _columns(self) -> Columns:
        return Columns(self.table.frame, infer_features(self.table.frame, self.label, self.group), self.edits)

    @property
    def _groupings(self) -> list[Any]:
        return [column for column in self.groupings if column != self.label]

    def _labelled(self, column: Any) -> Self:
        group = None if self.group == column else self.group
        return replace(self, label=column, favorable=_evident_good(self.table.frame[column]), group=group)

    def _column_rows(self) -> dict[str, Any]:
        left_out = self._columns.guesses.left_out.items()
        return {
            "inputs": self._columns.rows(),
            "left_out": [
                [label(name), why] for name, why in left_out if name not in (self.label, self.group)
            ],
        }


def _distinct(values: pd.Series) -> int:
    try:
        return values.nunique()
    except TypeError:  # lists or records
        return 0


def _two_values(column: pd.Series) -> list[Any]:
    """The column's two outcomes, whatever their spellings; empty if it cannot be a label."""
    try:
        first = read_labels(column, plain(column.iloc[0]))
        other = read_labels(column, plain(column[~first.qualified].iloc[0]))
    except InputError:
        return []
    return sorted((first.favorable, other.favorable), key=str)


def _why_unfit(column: pd.Series, distinct: int) -> str:
    if distinct > 2:
        return f"has {distinct:,} values"
    if distinct == 1:
        return "has only one value"
    empty = column.isna() | (column.astype(str).str.strip() == "")
    return f"is empty in {counted(empty.sum(), 'row')}" if empty.any() else "does not hold two outcomes"


def _evident_good(column: pd.Series) -> Any:
    try:
        return read_labels(column).favorable
    except InputError:
        return None


def _at(options: list[Any], place: Any) -> Any:
    return options[whole_number(place, "The choice", 0, len(options) - 1)]


def _menu(options: list[Any], chosen: Any) -> dict[str, Any]:
    return {
        "options": list(map(label, options)),
        "chosen": options.index(chosen) if chosen in options else None,
    }


def _cell(value: Any) -> str:
    return "" if pd.isna(value) is True else f"{value:.6g}" if isinstance(value, float) else label(value)
