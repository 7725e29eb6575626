"""Turning an outcome column into who is qualified, without guessing which value is the good one."""

import re
from dataclasses import dataclass, replace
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
    favorable: Name | None
    notes: tuple[str, ...] = ()
    known: np.ndarray | None = None  # which rows have either outcome, unless all do
    good_values: tuple[Name, ...] = ()  # all that were named, where `favorable` is only the first
    bad_values: tuple[Name, ...] = ()  # only those that were named
    unfavorable: Any = None  # the first bad outcome in the table, as it is written

    @property
    def settled(self) -> dict[str, Any]:
        """The parameters, spelt as in the table."""
        sides = {"favorable": self.good_values or (self.favorable,), "unfavorable": self.bad_values}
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
    favorable: object | None = None,
    *,
    needs_both: bool = True,
    unfavorable: object | None = None,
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
        return no_labels(len(column), next(iter(good), None))
    if bad or len(good) > 1:
        labels = _named_outcomes(found, good, bad, needs_both=needs_both, all_occur=all_occur)
    else:
        labels = _two_outcomes(found, good, needs_both=needs_both)
    failed = ~labels.qualified if labels.known is None else labels.known & ~labels.qualified
    first = (failed if failed.any() else labels.qualified).argmax()
    return replace(labels, unfavorable=plain(column.iloc[first]))


def _two_outcomes(found: _LabelColumn, good: list[Any], *, needs_both: bool) -> Labels:
    """At most the good outcome is named, so there must be just one other."""
    subject, listing, outcomes, notes = found.subject, found.listing(), found.outcomes, found.notes
    if len(outcomes) > 2:
        raise InputError(
            f"{subject} has {len(outcomes):,} different values: {listing}. It needs exactly two, or else "
            "name the good ones with `favorable` and the bad ones with `unfavorable`. Rows with any other, "
            "such as declined or running loans, then count as applicants whose outcome is unknown."
        )
    blank = found.of_row < 0
    if len(outcomes) == 1 and blank.any():
        raise InputError(
            f"{subject} holds only {listing}. A blank is an outcome that is not known, so if it stands for "
            "the other outcome here, write that in."
        )
    if len(outcomes) == 1 and good and not needs_both:
        return _alike(outcomes[0], plain(good[0]), len(blank), subject)
    if len(outcomes) < 2:
        raise InputError(f"{subject} holds only {listing or 'a name'}. {_NEEDS_BOTH}")
    if not good:
        place = _evident_good_outcome(outcomes, found.name)
        if place is None:
            raise InputError(f"{subject} holds {listing}. {_WHICH}")
        notes.append(
            f"{subject} holds {listing}; {outcomes[place]!r} is taken as the good outcome. "
            "Set `favorable` if that is wrong."
        )
    elif value_key(good[0]) in found.places:
        place = found.places[value_key(good[0])]
    else:
        raise InputError(
            f"{subject} holds {listing}, but the favorable value is {plain(good[0])!r}. "
            "Set --favorable (or `favorable`) to one of the two."
        )
    known = ~blank if blank.any() else None
    return Labels(found.of_row == place, _storable(outcomes[place]), tuple(notes), known)


def no_labels(count: int, favorable: Name | None) -> Labels:
    nobody = np.zeros(count, dtype=bool)
    return Labels(nobody, favorable, known=nobody)


def _named_outcomes(
    found: _LabelColumn, good: list[Any], bad: list[Any], *, needs_both: bool, all_occur: bool
) -> Labels:
    subject, listing, outcomes, notes = found.subject, found.listing(), found.outcomes, found.notes

    def placed(values: list[Any], side: str) -> list[int]:
        absent = [each for each in values if value_key(each) not in found.places]
        if absent and all_occur:
            raise InputError(
                f"{subject} holds {listing}, but `{side}` names {plain(absent[0])!r}. Correct that."
            )
        return list(dict.fromkeys(found.places[value_key(each)] for each in values if each not in absent))

    goods, bads = placed(good, "favorable"), placed(bad, "unfavorable")
    if both := set(goods) & set(bads):
        raise InputError(f"{outcomes[both.pop()]!r} is both `favorable` and `unfavorable`. Keep it in one.")
    rest = sorted(set(found.places.values()) - {*goods, *bads})
    if not good:
        if len(rest) != 1:
            raise InputError(f"{subject} holds {listing}. {_WHICH}")
        goods = rest
    qualified = np.isin(found.of_row, goods)
    known = qualified | np.isin(found.of_row, bads if bad else rest)
    if not qualified.any() or (needs_both and qualified[known].all()):
        raise InputError(f"{subject} holds {listing}, which leaves one outcome only. {_NEEDS_BOTH}")
    if (other := ~known & (found.of_row >= 0)).any():
        notes.append(
            "These labels are neither `favorable` nor `unfavorable`, so the outcome counts as unknown: "
            f"{found.listing(other)}."
        )
    elif not bad and len(rest) > 1:
        notes.append(
            "Every other label counts as the bad outcome: "
            f"{found.listing(known & ~qualified)}. If some mean that it is not known, "
            "name the bad ones with `unfavorable`."
        )
    good_values, bad_values = (tuple(_storable(outcomes[each]) for each in side) for side in (goods, bads))
    rows = None if known.all() else known
    return Labels(qualified, good_values[0], tuple(notes), rows, good_values, bad_values)


def _storable(value: Any) -> Name:
    return value if isinstance(value, str | int | float | bool) else str(value)


def _alike(outcome: Any, favorable: Any, count: int, subject: str) -> Labels:
    good = value_key(outcome) == value_key(favorable)
    note = (
        f"{subject} holds only {outcome!r}, so everyone has the {'good' if good else 'bad'} outcome, "
        "and the table cannot show what improving does."
    )
    return Labels(np.full(count, good), favorable, (note,))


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
