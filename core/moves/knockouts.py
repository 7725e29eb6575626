"""Knock-out rules: conditions, such as `dti > 45`, that decline an application whatever its score."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, PerFeature, PerPerson
from gameable.core.errors import InputError, near_name_hint
from gameable.core.features import Feature
from gameable.core.moves.formulas import Formula

_CONDITION = re.compile(
    r"""(?P<left>(?:`[^`]*`|[^`<>=!])+?)\s*
    (?:\bis\s+(?P<not>not\s+)?blank
    | (?P<sign><=|>=|==|!=|<|>)\s* (?:(?P<quote>['"])(?P<text>.*)(?P=quote)|(?P<right>.+)))""",
    re.VERBOSE,
)
_LONGEST = 500  # characters
SIDES_ERROR = 1e-12  # of the two sides' size: 9 / 20 is not above 0.45
_GRAMMAR = "Write a formula and one comparison, such as dti > 45, employment == 'none' or income is blank."


@dataclass(frozen=True, eq=False)
class Knockout:
    """One condition. A comparison with a blank does not hold; `is blank` asks for that."""

    condition: str  # as the user wrote it
    left: Formula
    sign: str  # a comparison, `blank` or `present`
    right: Formula | None
    text: str | None  # the category that `left` is compared with
    places: Mapping[Any, int]  # of the numeric features
    columns: Mapping[Any, Column]  # whatever else it reads, as numbers by row; the last is for a blank

    @classmethod
    def parsed(
        cls,
        condition: str,
        features: Mapping[Any, Feature],
        frame: pd.DataFrame | None,
        *,
        check: bool = True,
    ) -> Self:
        """`check` is for a whole table, in which a condition that could never hold is a slip."""
        where = f"The knock-out {condition!r:.80}"
        if len(condition) > _LONGEST:
            raise InputError(f"{where} is longer than the limit of {_LONGEST} characters.")
        if not (found := _CONDITION.fullmatch(condition.strip())):
            raise InputError(f"{where} cannot be read. {_GRAMMAR}")
        names = list(features if frame is None else frame.columns)
        left = Formula.parsed(found["left"], names, where)
        right = found["right"] and Formula.parsed(found["right"], names, where, constant=True)
        numeric = (name for name, each in features.items() if not each.categorical)
        places = {name: place for place, name in enumerate(numeric)}
        sign = found["sign"] or ("present" if found["not"] else "blank")
        knockout = cls(condition, left, sign, right or None, found["text"], places, {})
        if check:
            knockout._check(where, features, frame)
        return knockout if frame is None else knockout.on_table(frame)

    @property
    def reads(self) -> list[Any]:
        return [*self.left.parents.values(), *(self.right.parents.values() if self.right else ())]

    @property
    def inclusive(self) -> bool:
        """Whether it declines a report whose two sides are equal."""
        return self.sign in ("<=", ">=", "==")

    def on_table(self, frame: pd.DataFrame) -> Self:
        others = (name for name in self.reads if name not in self.places)
        return replace(self, columns={name: np.append(self._numbers(frame[name]), np.nan) for name in others})

    def applies(
        self, values: PerFeature, rows: PerPerson | None, category_rows: Mapping[Any, PerPerson]
    ) -> PerPerson:
        """Whom it declines. `values` are the numeric features in the user's units."""
        excess, error = self.excess(values, rows, category_rows)
        return excess >= -error if self.inclusive else excess > error

    def excess(
        self, values: PerFeature, rows: PerPerson | None, category_rows: Mapping[Any, PerPerson]
    ) -> tuple[PerPerson, PerPerson]:
        """How far each report is on the declined side, and the rounding error in that."""
        column = self.reader(values, rows, category_rows)
        left = self.left.value(column)
        if self.sign in ("blank", "present"):
            return 1.0 * (np.isnan(left) == (self.sign == "blank")), np.zeros(left.shape)
        right = 1.0 if self.right is None else self.right.value(column)
        above = left - right
        excess = {">": above, "<": -above, "=": -np.abs(above), "!": np.abs(above)}[self.sign[0]]
        return excess, SIDES_ERROR * (np.abs(left) + np.abs(right))

    def reader(
        self, values: PerFeature, rows: PerPerson | None, category_rows: Mapping[Any, PerPerson]
    ) -> Callable[[Any], PerPerson]:
        """Gives any column that it reads in these reports."""

        def column(name: Any) -> PerPerson:
            if name in self.places:
                return values[..., self.places[name]]
            return np.broadcast_to(self.columns[name][category_rows.get(name, rows)], values.shape[:-1])

        return column

    def _numbers(self, column: pd.Series) -> Column:
        """NaN for a blank. A category is 1 where it is the one that is named."""
        if self.text is not None:
            codes, levels = pd.factorize(column.astype("string"))
            return np.array([*(_spelt(each) == _spelt(self.text) for each in levels), np.nan])[codes]
        if column.dtype.kind in "iufb":
            return column.to_numpy(dtype=float, na_value=np.nan)
        if self.right is not None and column.notna().any():
            raise InputError(
                f"The knock-out {self.condition!r:.80} takes {column.name!r} for numbers, but it "
                "holds text. Put a category in quotes, as in employment == 'none'."
            )
        return np.where(column.isna(), np.nan, 0.0)

    def _check(self, where: str, features: Mapping[Any, Feature], frame: pd.DataFrame | None) -> None:
        """Refuses a condition that could never hold because of a slip."""
        name = self.left.column
        if self.right is not None:
            codes = features[name].missing_codes if name in features else ()
            if self.sign == "==" and not self.right.parents and self.right.value(np.asarray) in codes:
                raise InputError(f"{where} names a code for no value. Write {name} is blank.")
        elif self.text is not None:
            if frame is None or name is None or name in self.places or self.sign not in ("==", "!="):
                raise InputError(f"{where} compares text, which needs a column of categories and == or !=.")
            levels = frame[name].astype("string").dropna().unique()
            if _spelt(self.text) not in map(_spelt, levels):
                blanks = f" If it was read as no value, write {name} is blank." if frame[name].hasnans else ""
                hint = near_name_hint(self.text, levels)
                raise InputError(f"{where} names a value that {name!r} never has. {hint}{blanks}")


def _spelt(value: Any) -> str:
    return " ".join(str(value).casefold().split())
