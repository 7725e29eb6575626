"""Turning an outcome column into who is qualified, without guessing which value is the good one."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.errors import InputError
from gameable.data.columns import folded, plain, value_key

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


@dataclass(frozen=True)
class Labels:
    """Who had the good outcome, the value that stands for it, and how that was settled."""

    qualified: np.ndarray
    favorable: str | int | float | bool
    notes: tuple[str, ...] = ()


def read_labels(column: pd.Series, favorable: object | None = None, *, needs_both: bool = True) -> Labels:
    """Read a two-valued outcome column. `favorable` may be left out only where the data settles it."""
    subject = "The label column" if column.name is None else f"The label column {column.name!r}"
    outcome_of_row, outcomes, notes = _outcomes(column, subject)
    if len(outcomes) == 1 and favorable is not None and not needs_both:
        return _alike(outcomes[0], plain(favorable), len(column), subject)
    if len(outcomes) < 2:
        raise InputError(
            f"{subject} holds only {_listing(outcomes, outcome_of_row) or 'a name'}. "
            "The table needs people with the good outcome and people with the bad one."
        )
    listing = _listing(outcomes, outcome_of_row)
    if favorable is None:
        good = _evident_good_outcome(outcomes, column.name)
        if good is None:
            raise InputError(
                f"{subject} holds {listing}. Which is the good outcome? "
                "Say so with --favorable VALUE (`favorable` in Python or a scenario file)."
            )
        notes.append(
            f"{subject} holds {listing}; {outcomes[good]!r} is taken as the good outcome. "
            "Set `favorable` if that is wrong."
        )
    else:
        keys = [value_key(outcome) for outcome in outcomes]
        if value_key(favorable) not in keys:
            raise InputError(
                f"{subject} holds {listing}, but the favorable value is {plain(favorable)!r}. "
                "Set --favorable (or `favorable`) to one of the two."
            )
        good = keys.index(value_key(favorable))
    value = outcomes[good]
    storable = value if isinstance(value, str | int | float | bool) else str(value)
    return Labels(outcome_of_row == good, storable, tuple(notes))


def _alike(outcome: Any, favorable: Any, count: int, subject: str) -> Labels:
    good = value_key(outcome) == value_key(favorable)
    note = (
        f"{subject} holds only {outcome!r}, so everyone has the {'good' if good else 'bad'} outcome, "
        "and the table cannot show what improving does."
    )
    return Labels(np.full(count, good), favorable, (note,))


def _outcomes(column: pd.Series, subject: str) -> tuple[np.ndarray, list[Any], list[str]]:
    """Each row's outcome (0 or 1), the first spelling of each outcome, and notes on merged spellings."""
    try:
        spelling_of_row, uniques = pd.factorize(column)
    except TypeError:
        raise InputError(f"{subject} holds lists or records. Choose a column with two values.") from None
    spellings = [plain(value) for value in uniques]
    keys = [value_key(spelling) for spelling in spellings]
    blank = [index for index, key in enumerate(keys) if key == ""]
    missing = np.flatnonzero(np.isin(spelling_of_row, [-1, *blank]))
    if missing.size:
        raise InputError(
            f"{subject} is empty in {missing.size:,} of {len(column):,} rows, first in data row "
            f"{missing[0] + 1}. Fill in those outcomes or remove the rows."
        )
    first_spelling: dict[object, Any] = {}
    for key, spelling in zip(keys, spellings, strict=True):
        first_spelling.setdefault(key, spelling)
    position = {key: index for index, key in enumerate(first_spelling)}
    outcome_of_row = np.array([position[key] for key in keys], dtype=np.intp)[spelling_of_row]
    outcomes = list(first_spelling.values())
    if len(outcomes) > 2:
        raise InputError(
            f"{subject} has {len(outcomes):,} different values: {_listing(outcomes, outcome_of_row)}. "
            "It needs exactly two; recode it or choose another column."
        )
    merged = [
        f"{spelling!r} as {first_spelling[key]!r}"
        for key, spelling in zip(keys, spellings, strict=True)
        if spelling != first_spelling[key]
    ]
    notes = [f"{subject} has several spellings: read {', '.join(merged[:_VALUES_LISTED])}."] if merged else []
    return outcome_of_row, outcomes, notes


def _listing(outcomes: list[Any], outcome_of_row: np.ndarray) -> str:
    counts = np.bincount(outcome_of_row)
    parts = [
        f"{outcomes[index]!r} ({counts[index]:,} {'row' if counts[index] == 1 else 'rows'})"
        for index in np.argsort(-counts, kind="stable")[:_VALUES_LISTED]
    ]
    if len(outcomes) > _VALUES_LISTED:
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
