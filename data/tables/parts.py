"""The columns that are named for a part other than input: the label, groups, row weights and chances."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, plain
from gameable.core.errors import InputError
from gameable.core.parameters import Name, Parameters
from gameable.data.tables.columns import find_column, find_columns
from gameable.data.tables.formats.grids import NO_NAMES
from gameable.data.tables.labels import NO_LABEL
from gameable.data.tables.reading import Table

_LARGEST_WEIGHT = 1e12
_Faults = Mapping[str, Callable[[Column], Column]]  # what may be wrong with numbers, and a test of where


@dataclass(frozen=True)
class Parts:
    """Names are spelt as in the table."""

    label: Any = NO_LABEL
    groups: Sequence[Any] = ()
    excluded: Sequence[Any] = ()
    about_rows: Mapping[str, Any] = field(default_factory=dict)  # those of `sample_weight` and `outcome`

    @classmethod
    def named_in(cls, table: Table, parameters: Parameters) -> Self:
        columns, p = table.frame.columns, parameters
        if p.label is None:
            listing = ", ".join(str(name) for name in columns[:40])
            raise InputError(f"Say which column holds the outcome, with `label`. The table has: {listing}.")
        try:
            label = NO_LABEL if p.label == NO_LABEL else find_column(columns, p.label, "label")
        except InputError as error:
            causes = [note for note in table.notes if note.startswith(NO_NAMES)]
            raise InputError(" ".join([str(error), *causes])) from None
        groups = find_columns(columns, p.group, "group")
        excluded = find_columns(columns, p.exclude, "excluded")
        if label in groups:
            raise InputError(f"The column {label!r} cannot be both the label and the group.")
        if label in excluded:
            raise InputError(
                f"The column {label!r} is the label, which is never an input. Remove it from `exclude`."
            )
        about_rows: dict[str, Any] = {}
        for name, given in (("sample_weight", p.sample_weight), ("outcome", p.outcome)):
            if isinstance(given, Name):
                column = find_column(columns, given, name)
                if column in (label, *groups, *about_rows.values()):
                    raise InputError(
                        f"The column {column!r} has another part already, so it cannot be `{name}`."
                    )
                about_rows[name] = column
        return cls(label, groups, excluded, about_rows)

    @property
    def read(self) -> list[Any]:
        """Those that a run reads."""
        return [*([] if self.label == NO_LABEL else [self.label]), *self.groups, *self.about_rows.values()]

    @property
    def no_inputs(self) -> dict[Any, str]:
        """The columns that even the user's own rule may not read, with the parameter that says so."""
        named_in = {column: name for name, column in self.about_rows.items()}
        return dict.fromkeys(self.excluded, "exclude") | named_in

    def labels(self, frame: pd.DataFrame) -> pd.Series:
        return pd.Series(np.nan, frame.index) if self.label == NO_LABEL else frame[self.label]

    def weights(self, frame: pd.DataFrame) -> Column | None:
        if (name := self.about_rows.get("sample_weight")) is None:
            return None
        subject = f"The sample_weight column {name!r}"
        remedy = "Give each row the number of applicants that it stands for."
        faults: _Faults = {
            "is blank": np.isnan,
            "is negative": lambda weight: weight < 0,
            f"is above {_LARGEST_WEIGHT:,.0f}": lambda weight: weight > _LARGEST_WEIGHT,
        }
        weights = _numbers(frame[name], subject, faults, remedy)
        if not weights.any():
            raise InputError(f"{subject} is 0 in every row. {remedy}")
        return weights

    def chances(self, frame: pd.DataFrame) -> Column | None:
        """Of a good outcome; NaN where a row has none."""
        if (name := self.about_rows.get("outcome")) is None:
            return None
        subject = f"The outcome column {name!r}"
        remedy = "It must hold each row's chance of the good outcome, from 0 to 1, or be blank."
        faults = {"is not a probability": lambda chance: (chance < 0) | (chance > 1)}
        chances = _numbers(frame[name], subject, faults, remedy)
        if np.isnan(chances).all():
            raise InputError(f"{subject} is blank in every row. Fill it in, or leave `outcome` unset.")
        return chances


def _numbers(column: pd.Series, subject: str, faults: _Faults, remedy: str) -> Column:
    # As objects, so that dates do not pass for numbers.
    cells = column if column.dtype.kind in "iufb" else column.astype(object)
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    filled = column.notna().to_numpy()
    found = {fault: test(numbers) for fault, test in faults.items()}
    for fault, wrong in {"is not a number": np.isnan(numbers) & filled, **found}.items():
        if wrong.any():
            row = int(wrong.argmax())
            cell = f" ({plain(column.iloc[row])!r:.40})" if filled[row] else ""
            raise InputError(
                f"{subject} {fault} in {np.count_nonzero(wrong):,} of {len(wrong):,} rows, first in data row "
                f"{row + 1:,}{cell}. {remedy}"
            )
    return numbers
