"""A visitor's table, from pieces of bytes through their choices to a scenario. No name is ever opened."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from gameable.core.errors import InputError
from gameable.core.schema import Feature
from gameable.data import table_limits
from gameable.data.columns import plain
from gameable.data.files import size_text
from gameable.data.inference import Inference, infer_features
from gameable.data.labels import read_labels
from gameable.data.tables import Table, read_table_bytes
from gameable.model.scenario import prepare
from gameable.views.dashboard import limits
from gameable.views.dashboard.controls import UPLOAD, Scenario
from gameable.views.dashboard.limits import whole_number
from gameable.views.style import label
from gameable.views.text import CHANGE_TITLES, counted

CHANGES = {**CHANGE_TITLES, "out": "Not an input"}
_CATEGORY_CHANGES = ("none", "out")
_MOST_SPELLINGS = 8  # of the two outcomes
_MOST_GROUPS = 30
_PREVIEW_ROWS = 5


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
    groupings: list[Any]
    label: Any = None
    favorable: Any = None
    group: Any = None
    changes: tuple[tuple[Any, str], ...] = ()

    @classmethod
    def of(cls, name: str, table: Table) -> Self:
        distinct = {column: _distinct(values) for column, values in table.frame.items()}
        few = (column for column, count in distinct.items() if 2 <= count <= _MOST_SPELLINGS)
        outcomes = {column: values for column in few if (values := _two_values(table.frame[column]))}
        if not outcomes:
            raise InputError(
                f"{name} has no column that could be the outcome. It needs one with exactly two values, "
                "such as repaid and defaulted, and no empty cells."
            )
        upload = cls(name, table, outcomes, [each for each, n in distinct.items() if 2 <= n <= _MOST_GROUPS])
        evident = [column for column in outcomes if _evident_good(table.frame[column]) is not None]
        likely = evident or list(outcomes)
        return upload._labelled(likely[0]) if len(likely) == 1 else upload

    def chosen(self, what: Any, place: Any, change: Any = None) -> Self:
        if what == "label":
            return self._labelled(_at(list(self.outcomes), place))
        if what == "favorable":
            return replace(self, favorable=_at(self.outcomes.get(self.label, []), place))
        if what == "group":
            return replace(self, group=None if place is None else _at(self._groupings, place))
        if what != "change" or change not in list(CHANGES):
            raise InputError("There is no such choice.")
        return replace(self, changes=(*self.changes, (_at(list(self._inference.features), place), change)))

    def scenario(self, seed: int) -> Scenario:
        if self.label is None or self.favorable is None:
            raise InputError("Choose the outcome column and its good value first.")
        features = {
            name: {**feature.model_dump(exclude_unset=True), "change": change}
            for name, feature in self._inference.features.items()
            if (change := self._change(name, feature)) != "out"
        }
        if all(each["change"] == "none" for each in features.values()):
            raise InputError("Nobody could respond. Let people improve or fake at least one column.")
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
            "favorable": _menu(self.outcomes.get(self.label, []), self.favorable),
            "group": _menu(self._groupings, self.group),
            **({"inputs": [], "left_out": []} if self.label is None else self._columns()),
        }

    @cached_property
    def _inference(self) -> Inference:
        return infer_features(self.table.frame, self.label, self.group)

    @property
    def _groupings(self) -> list[Any]:
        return [column for column in self.groupings if column != self.label]

    def _labelled(self, column: Any) -> Self:
        group = None if self.group == column else self.group
        return replace(self, label=column, favorable=_evident_good(self.table.frame[column]), group=group)

    def _change(self, name: Any, feature: Feature) -> str:
        return dict(self.changes).get(name, feature.change)

    def _columns(self) -> dict[str, Any]:
        inputs = [
            {
                "name": label(name),
                "reason": self._inference.reasons[name],
                "change": self._change(name, feature),
                "options": [
                    [key, CHANGES[key]] for key in (_CATEGORY_CHANGES if feature.categorical else CHANGES)
                ],
            }
            for name, feature in self._inference.features.items()
        ]
        left_out = self._inference.left_out.items()
        return {
            "inputs": inputs,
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
