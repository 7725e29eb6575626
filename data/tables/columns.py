"""Finding the column or value that the user means, however they typed it, and naming them in messages."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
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
    matches = [column for column in known if folded(column) == folded(name)]
    if not matches:
        raise InputError(f"The {role} column {name!r} is not in the table. {near_name_hint(name, known)}")
    if len(matches) > 1:
        raise InputError(f"The {role} column {name!r} could be {_either(matches)}. Spell it exactly.")
    return matches[0]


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
    for key in (str, folded, value_key):
        matches = [value for value in known if key(value) == key(wanted)]
        if len(matches) > 1:
            raise InputError(f"The {role} value {wanted!r} could be {_either(matches)}. Spell it exactly.")
        if matches:
            return matches[0]
    raise InputError(f"The {role} value {wanted!r} does not occur. {near_name_hint(wanted, known)}")


def spelling_notes(frame: pd.DataFrame, categories: Iterable[Any]) -> Iterator[str]:
    """Such values are not merged, because the user's own model tells them apart."""
    for name in categories:
        spellings = defaultdict(list)
        for value in _texts(frame[name]):
            spellings[folded(value).rstrip(".")].append(value)
        if alike := next((each for each in spellings.values() if len(each) > 1), None):
            yield (
                f"{alike[0]!r} and {alike[1]!r} count as different values of {name!r}. "
                "If they are the same, spell them alike."
            )


def _texts(column: pd.Series) -> list[str]:
    try:
        return [value for value in column.unique() if isinstance(value, str)]
    except TypeError:  # lists or records
        return []


def _either(matches: list[Any]) -> str:
    return " or ".join(repr(match) for match in matches)


def quoted_list(items: Iterable[object], most: int = 6) -> str:
    """Names or cells as the user would write them, with long texts cut."""
    return first_few((repr(each[:60] if isinstance(each, str) else plain(each)) for each in items), most)
