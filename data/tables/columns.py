"""Finding the column or value that the user means, however they typed it, and naming them in messages."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from decimal import Decimal, InvalidOperation
from typing import Any

import pandas as pd

from gameable.core.arrays import plain
from gameable.core.errors import InputError, first_few, near_name_hint

# With fewer rows, any column may be all different or have few values by chance.
TELLING_ROWS = 20
_ITEM = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]+))""")


def folded(text: object) -> str:
    """Text without its letter case, stray spaces and Unicode presentation differences."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


def is_numeric(values: pd.Series) -> bool:
    if values.dtype == object:
        return pd.api.types.infer_dtype(values) in ("integer", "floating", "mixed-integer-float", "decimal")
    return values.dtype.kind in "iuf"


def distinct_values(column: pd.Series) -> Collection[Any]:
    """Without blanks. There are none in a column of lists or records."""
    try:
        return column.dropna().unique()
    except (TypeError, NotImplementedError):
        return ()


def value_key(value: object) -> str | Decimal:
    """Equal for all spellings of one value: 1, 1.0, "1", True and "true"; "Yes" and " yes"."""
    text = folded(value)
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text, text))
    except InvalidOperation:
        return text
    return number if number.is_finite() and "_" not in text else text


def find_column(columns: Iterable[Any], name: object, role: str) -> Any:
    """The column called `name`: an exact match, or else the only one equal but for spaces and case."""
    known = list(columns)
    if name in known:
        return known[known.index(name)]
    return _match(known, name, (folded,), f"The {role} column {name!r}", "is not in the table")


def several(given: Any, is_one: Callable[[Any], bool] = lambda _: False) -> list[Any]:
    """A value or a list as a list. Text such as `a, b` or `["a", "b"]` is a list too, unless it `is_one`."""
    if given is None or isinstance(given, list):
        return given or []
    if not isinstance(given, str) or is_one(given):
        return [given]
    text = given.strip()
    text = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    return ["".join(parts).strip() for parts in _ITEM.findall(text) if "".join(parts).strip()]


def find_columns(columns: Iterable[Any], names: Any, role: str) -> list[Any]:
    """The columns that a name or several stand for."""
    known = list(columns)
    each = several(names, lambda text: folded(text) in map(folded, known))
    return list(dict.fromkeys(find_column(known, name, role) for name in each))


def find_value(values: Iterable[Any], wanted: object, role: str) -> Any:
    """The one among `values` that `wanted` stands for, whether it was given as text or as a number."""
    series = values if isinstance(values, pd.Series) else pd.Series(list(values), dtype=object)
    known = [plain(value) for value in series.dropna().unique()]
    wanted = plain(wanted)
    return _match(known, wanted, (str, folded, value_key), f"The {role} value {wanted!r}", "does not occur")


def _match(
    known: list[Any], wanted: object, keys: Iterable[Callable[[Any], Any]], subject: str, absent: str
) -> Any:
    """The only one that equals `wanted` under the first of the `keys` under which any does."""
    for key in keys:
        matches = [each for each in known if key(each) == key(wanted)]
        if len(matches) > 1:
            raise InputError(f"{subject} could be {' or '.join(map(repr, matches))}. Spell it exactly.")
        if matches:
            return matches[0]
    raise InputError(f"{subject} {absent}. {near_name_hint(wanted, known)}")


def spelling_notes(frame: pd.DataFrame, categories: Iterable[Any]) -> Iterator[str]:
    """Such values are not merged, because the user's own model tells them apart."""
    for name in categories:
        spellings = defaultdict(list)
        for value in distinct_values(frame[name]):
            if isinstance(value, str):
                spellings[folded(value).rstrip(".")].append(value)
        if alike := next((each for each in spellings.values() if len(each) > 1), None):
            yield (
                f"{alike[0]!r} and {alike[1]!r} count as different values of {name!r}. "
                "If they are the same, spell them alike."
            )


def quoted_list(items: Iterable[object], most: int = 6) -> str:
    """Names or cells as the user would write them, with long texts cut."""
    return first_few((repr(each[:60] if isinstance(each, str) else plain(each)) for each in items), most)
