"""Turning an outcome column into who is qualified, without guessing which value is the good one."""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.core.errors import InputError, counted
from gameable.core.parameters import Name
from gameable.data.tables.columns import folded, plain, several, value_key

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
    labels = _labels(column, favorable, unfavorable, needs_both=needs_both, all_occur=all_occur)
    if labels.known is not None and not labels.known.any():
        return labels
    bad = ~labels.qualified if labels.known is None else labels.known & ~labels.qualified
    return replace(labels, unfavorable=plain(column.iloc[(bad if bad.any() else labels.qualified).argmax()]))


def _labels(
    column: pd.Series,
    favorable: object | None,
    unfavorable: object | None,
    *,
    needs_both: bool,
    all_occur: bool,
) -> Labels:
    subject = "The label column" if column.name is None else f"The label column {column.name!r}"
    outcome_of_row, outcomes, notes = _outcomes(column, subject)
    keys = [value_key(outcome) for outcome in outcomes]
    good, bad = (several(side, lambda text: value_key(text) in keys) for side in (favorable, unfavorable))
    if not outcomes and not needs_both:
        return no_labels(len(column), next(iter(good), None))
    listing = _listing(outcomes, outcome_of_row)
    if bad or len(good) > 1:
        found = _Found(subject, listing, outcome_of_row, outcomes, notes)
        return _named_outcomes(found, good, bad, needs_both=needs_both, all_occur=all_occur)
    if len(outcomes) > 2:
        raise InputError(
            f"{subject} has {len(outcomes):,} different values: {listing}. It needs exactly two, or else "
            "name the good ones with `favorable` and the bad ones with `unfavorable`. Rows with any other, "
            "such as declined or running loans, then count as applicants whose outcome is unknown."
        )
    blank = outcome_of_row < 0
    if len(outcomes) == 1 and blank.any():
        raise InputError(
            f"{subject} holds only {listing}. A blank is an outcome that is not known, so if it stands for "
            "the other outcome here, write that in."
        )
    if len(outcomes) == 1 and good and not needs_both:
        return _alike(outcomes[0], plain(good[0]), len(column), subject)
    if len(outcomes) < 2:
        raise InputError(f"{subject} holds only {listing or 'a name'}. {_NEEDS_BOTH}")
    if not good:
        place = _evident_good_outcome(outcomes, column.name)
        if place is None:
            raise InputError(f"{subject} holds {listing}. {_WHICH}")
        notes.append(
            f"{subject} holds {listing}; {outcomes[place]!r} is taken as the good outcome. "
            "Set `favorable` if that is wrong."
        )
    elif value_key(good[0]) in keys:
        place = keys.index(value_key(good[0]))
    else:
        raise InputError(
            f"{subject} holds {listing}, but the favorable value is {plain(good[0])!r}. "
            "Set --favorable (or `favorable`) to one of the two."
        )
    return Labels(
        outcome_of_row == place, _storable(outcomes[place]), tuple(notes), ~blank if blank.any() else None
    )


def no_labels(count: int, favorable: Name | None) -> Labels:
    nobody = np.zeros(count, dtype=bool)
    return Labels(nobody, favorable, known=nobody)


class _Found(NamedTuple):
    subject: str
    listing: str
    outcome_of_row: np.ndarray
    outcomes: list[Any]
    notes: list[str]


def _named_outcomes(
    found: _Found, good: list[Any], bad: list[Any], *, needs_both: bool, all_occur: bool
) -> Labels:
    subject, listing, outcome_of_row, outcomes, notes = found
    places = {value_key(outcome): place for place, outcome in enumerate(outcomes)}

    def placed(values: list[Any], side: str) -> list[int]:
        absent = [each for each in values if value_key(each) not in places]
        if absent and all_occur:
            raise InputError(
                f"{subject} holds {listing}, but `{side}` names {plain(absent[0])!r}. Correct that."
            )
        return list(dict.fromkeys(places[value_key(each)] for each in values if each not in absent))

    goods, bads = placed(good, "favorable"), placed(bad, "unfavorable")
    if both := set(goods) & set(bads):
        raise InputError(f"{outcomes[both.pop()]!r} is both `favorable` and `unfavorable`. Keep it in one.")
    rest = sorted(set(places.values()) - {*goods, *bads})
    if not good:
        if len(rest) != 1:
            raise InputError(f"{subject} holds {listing}. {_WHICH}")
        goods = rest
    qualified = np.isin(outcome_of_row, goods)
    known = qualified | np.isin(outcome_of_row, bads if bad else rest)
    if not qualified.any() or (needs_both and qualified[known].all()):
        raise InputError(f"{subject} holds {listing}, which leaves one outcome only. {_NEEDS_BOTH}")
    if (other := ~known & (outcome_of_row >= 0)).any():
        notes.append(
            "These labels are neither `favorable` nor `unfavorable`, so the outcome counts as unknown: "
            f"{_listing(outcomes, outcome_of_row[other])}."
        )
    elif not bad and len(rest) > 1:
        notes.append(
            "Every other label counts as the bad outcome: "
            f"{_listing(outcomes, outcome_of_row[known & ~qualified])}. If some mean that it is not known, "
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


def _outcomes(column: pd.Series, subject: str) -> tuple[np.ndarray, list[Any], list[str]]:
    """Each row's outcome (-1 for a blank), each outcome's first spelling, and notes on merged spellings."""
    try:
        spelling_of_row, uniques = pd.factorize(column)
    except TypeError:
        raise InputError(f"{subject} holds lists or records. Choose a column with two values.") from None
    spellings = [plain(value) for value in uniques]
    keys = [value_key(spelling) for spelling in spellings]
    first_spelling: dict[object, Any] = {}
    for key, spelling in zip(keys, spellings, strict=True):
        first_spelling.setdefault(key, spelling)
    first_spelling.pop("", None)
    position = {key: index for index, key in enumerate(first_spelling)}
    outcome_of_row = np.array([*(position.get(key, -1) for key in keys), -1], dtype=np.intp)[spelling_of_row]
    outcomes = list(first_spelling.values())
    merged = [
        f"{spelling!r} as {first_spelling[key]!r}"
        for key, spelling in zip(keys, spellings, strict=True)
        if key != "" and spelling != first_spelling[key]
    ]
    notes = [f"{subject} has several spellings: read {', '.join(merged[:_VALUES_LISTED])}."] if merged else []
    return outcome_of_row, outcomes, notes


def _listing(outcomes: list[Any], outcome_of_row: np.ndarray) -> str:
    names = [*map(repr, outcomes), "blank"]
    counts = np.bincount(outcome_of_row % len(names))
    parts = [
        f"{names[index]} ({counted(int(counts[index]), 'row')})"
        for index in np.argsort(-counts, kind="stable")[:_VALUES_LISTED]
        if counts[index]
    ]
    if np.count_nonzero(counts) > _VALUES_LISTED:
        parts.append("more")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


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
