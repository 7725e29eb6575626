"""Turning an outcome column into who is qualified, without guessing which value is the good one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import plain
from gameable.core.errors import InputError, counted
from gameable.core.parameters import Name
from gameable.data.tables.columns import folded, several, value_key

NO_LABEL = "(none)"  # as `label`: the table records no outcomes

_GOOD_OUTCOMES = frozenset(
    {
        *("repaid", "paid", "fully paid", "paid off", "paid in full", "paid back", "good", "good risk"),
        *("good credit", "creditworthy", "qualified", "solvent", "performing", "gut", "bon", "bueno"),
    }
)
_BAD_OUTCOMES = frozenset(
    {
        *("default", "defaulted", "bad", "bad risk", "bad credit", "unpaid", "charged off", "written off"),
        *("delinquent", "unqualified", "insolvent", "schlecht", "mauvais", "malo"),
    }
)
_NO_BY_YES = {
    value_key(yes): value_key(no)
    for yes, no in (
        *(("1", "0"), ("yes", "no"), ("y", "n"), ("t", "f"), ("ja", "nein"), ("oui", "non")),
        *(("sí", "no"), ("si", "no"), ("wahr", "falsch"), ("vrai", "faux"), ("verdadero", "falso")),
    )
}
_VALUES_LISTED = 8
_NEEDS_BOTH = "The table needs people with the good outcome and people with the bad one."
_WHICH = (
    "Which is the good outcome? Say so with --favorable VALUE (`favorable` in Python or a scenario file)."
)


@dataclass(frozen=True)
class Labels:
    """Who had the good outcome, the value that stands for it, and how that was settled."""

    qualified: np.ndarray  # False where the outcome is unknown
    known: np.ndarray | None  # which rows have either outcome, unless all do
    good_values: Sequence[Name]
    bad_values: Sequence[Name] = ()  # only those that were named
    unfavorable: Any = None  # the first bad outcome in the table, as it is written
    notes: Sequence[str] = ()

    @property
    def favorable(self) -> Name | None:
        return next(iter(self.good_values), None)

    @property
    def settled(self) -> dict[str, Any]:
        """The parameters, spelt as in the table."""
        sides = {"favorable": self.good_values, "unfavorable": self.bad_values}
        return {name: list(each) if len(each) > 1 else next(iter(each), None) for name, each in sides.items()}


class _LabelColumn:
    """A label column's distinct outcomes, each in its first spelling, and which one each row has."""

    def __init__(self, column: pd.Series) -> None:
        self.name = column.name
        self.subject = "The label column" if column.name is None else f"The label column {column.name!r}"
        try:
            spelling_of_row, uniques = pd.factorize(column)
        except TypeError:
            raise InputError(
                f"{self.subject} holds lists or records. Choose a column with two values."
            ) from None
        self.outcomes: list[Any] = []
        self.places: dict[object, int] = {}  # among the outcomes, by `value_key`
        places, merged = [], []
        for spelling in map(plain, uniques):
            place = (
                -1 if (key := value_key(spelling)) == "" else self.places.setdefault(key, len(self.places))
            )
            places.append(place)
            if place == len(self.outcomes):
                self.outcomes.append(spelling)
            elif place >= 0 and spelling != self.outcomes[place]:
                merged.append(f"{spelling!r} as {self.outcomes[place]!r}")
        self.of_row = np.array([*places, -1], dtype=np.intp)[spelling_of_row]  # -1 for a blank
        spellings = ", ".join(merged[:_VALUES_LISTED])
        self.notes = [f"{self.subject} has several spellings: read {spellings}."] if merged else []

    def error(self, rest: str) -> InputError:
        return InputError(f"{self.subject} holds {self.listing()}{rest}")

    def listing(self, rows: np.ndarray | slice = slice(None)) -> str:
        """The commonest outcomes of these rows, with their counts."""
        names = [*map(repr, self.outcomes), "blank"]
        counts = np.bincount(self.of_row[rows] % len(names))
        parts = [
            f"{names[index]} ({counted(int(counts[index]), 'row')})"
            for index in np.argsort(-counts, kind="stable")[:_VALUES_LISTED]
            if counts[index]
        ]
        if np.count_nonzero(counts) > _VALUES_LISTED:
            parts.append("more")
        return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def read_labels(
    column: pd.Series,
    favorable: object = None,
    unfavorable: object = None,
    *,
    needs_both: bool = True,
    all_occur: bool = True,
) -> Labels:
    """Read an outcome column. `favorable` may be left out only where the data settles it.

    Each side is a value or a list. `all_occur` takes a named value that does not occur for a slip.
    """
    found = _LabelColumn(column)
    good, bad = (
        several(side, lambda text: value_key(text) in found.places) for side in (favorable, unfavorable)
    )
    if not found.outcomes and not needs_both:
        nobody = np.zeros(len(column), dtype=bool)
        return Labels(nobody, nobody, good[:1])
    if bad or len(good) > 1:
        goods, bads = _named_outcomes(found, good, bad, needs_both=needs_both, all_occur=all_occur)
    else:
        goods, bads = _good_of_two(found, good, needs_both=needs_both), []
    qualified = np.isin(found.of_row, goods)
    failed = np.isin(found.of_row, bads) if bad else ~qualified & (found.of_row >= 0)
    known = qualified | failed
    if (other := ~known & (found.of_row >= 0)).any():
        found.notes.append(
            "These labels are neither `favorable` nor `unfavorable`, so the outcome counts as unknown: "
            f"{found.listing(other)}."
        )
    elif not bad and len(found.outcomes) - len(goods) > 1:
        found.notes.append(
            f"Every other label counts as the bad outcome: {found.listing(failed)}. "
            "If some mean that it is not known, name the bad ones with `unfavorable`."
        )
    names = [each if isinstance(each, Name) else str(each) for each in found.outcomes]
    return Labels(
        qualified,
        None if known.all() else known,
        [names[each] for each in goods] or [plain(good[0])],
        [names[each] for each in bads],
        plain(column.iloc[(failed if failed.any() else qualified).argmax()]),
        found.notes,
    )


def _good_of_two(found: _LabelColumn, good: list[Any], *, needs_both: bool) -> list[int]:
    """The good outcome's place, if it occurs. No other is named, so there must be just one other."""
    subject, listing, outcomes = found.subject, found.listing(), found.outcomes
    place = found.places.get(value_key(good[0])) if good else None
    if len(outcomes) > 2:
        raise InputError(
            f"{subject} has {len(outcomes):,} different values: {listing}. It needs exactly two, or else "
            "name the good ones with `favorable` and the bad ones with `unfavorable`. Rows with any other, "
            "such as declined or running loans, then count as applicants whose outcome is unknown."
        )
    if len(outcomes) == 1 and (found.of_row < 0).any():
        raise InputError(
            f"{subject} holds only {listing}. A blank is an outcome that is not known, so if it stands for "
            "the other outcome here, write that in."
        )
    if len(outcomes) < 2:
        if needs_both or not good:
            raise InputError(f"{subject} holds only {listing or 'a name'}. {_NEEDS_BOTH}")
        found.notes.append(
            f"{subject} holds only {outcomes[0]!r}, so everyone has the {'bad' if place is None else 'good'} "
            "outcome, and the table cannot show what improving does."
        )
    elif not good:
        if (place := _evident_good_outcome(outcomes, found.name)) is None:
            raise found.error(f". {_WHICH}")
        found.notes.append(
            f"{subject} holds {listing}; {outcomes[place]!r} is taken as the good outcome. "
            "Set `favorable` if that is wrong."
        )
    elif place is None:
        raise found.error(
            f", but the favorable value is {plain(good[0])!r}. "
            "Set --favorable (or `favorable`) to one of the two."
        )
    return [] if place is None else [place]


def _named_outcomes(
    found: _LabelColumn, good: list[Any], bad: list[Any], *, needs_both: bool, all_occur: bool
) -> tuple[list[int], list[int]]:
    """The places of the good outcomes, and of the bad ones that are named."""

    def placed(values: list[Any], side: str) -> list[int]:
        absent = [each for each in values if value_key(each) not in found.places]
        if absent and all_occur:
            raise found.error(f", but `{side}` names {plain(absent[0])!r}. Correct that.")
        return list(dict.fromkeys(found.places[value_key(each)] for each in values if each not in absent))

    goods, bads = placed(good, "favorable"), placed(bad, "unfavorable")
    if both := set(goods) & set(bads):
        raise InputError(
            f"{found.outcomes[both.pop()]!r} is both `favorable` and `unfavorable`. Keep it in one."
        )
    rest = [each for each in found.places.values() if each not in goods + bads]
    if not good and len(rest) != 1:
        raise found.error(f". {_WHICH}")
    if (good and not goods) or (needs_both and not (bads if bad else rest)):
        raise found.error(f", which leaves one outcome only. {_NEEDS_BOTH}")
    return goods or rest, bads


def _evident_good_outcome(outcomes: list[Any], column_name: object) -> int | None:
    name_is_good = _phrase(column_name).removeprefix("is ") in _GOOD_OUTCOMES
    for index, (this, other) in enumerate((outcomes, outcomes[::-1])):
        opposites = _BAD_OUTCOMES | {f"not {_phrase(this)}", f"non {_phrase(this)}"}
        if _phrase(this) in _GOOD_OUTCOMES and _phrase(other) in opposites:
            return index
        if name_is_good and _NO_BY_YES.get(value_key(this)) == value_key(other):
            return index
    return None


def _phrase(value: object) -> str:
    return re.sub(r"[\s_-]+", " ", folded(value)).strip(" ?")
