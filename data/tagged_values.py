"""Names and cells of any usual type in a form that JSON and TOML hold, and back."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pandas as pd

from gameable.data.columns import plain

_MISSING = {"None": None, "NA": pd.NA, "NaT": pd.NaT}
_READERS: dict[str, Callable[[Any], Any]] = {
    "missing": _MISSING.__getitem__,
    "tuple": lambda parts: tuple(map(untagged, parts)),
    "interval": lambda parts: pd.Interval(*map(untagged, parts)),
    "timestamp": pd.Timestamp,
    "date": datetime.date.fromisoformat,
    "decimal": Decimal,
}


def tagged(value: Any) -> Any:
    """Text, numbers and booleans as they are, others as {kind: content}, and TypeError for the rest."""
    value = plain(value)
    if type(value) in (str, int, float, bool):
        return value
    if missing := next((name for name, each in _MISSING.items() if value is each), None):
        return {"missing": missing}
    if isinstance(value, tuple):
        return {"tuple": [tagged(part) for part in value]}
    if isinstance(value, pd.Interval):
        return {"interval": [tagged(value.left), tagged(value.right), value.closed]}
    if isinstance(value, datetime.date):
        return {"timestamp" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
    if isinstance(value, Decimal):
        return {"decimal": str(value)}
    raise TypeError(f"A {type(value).__name__} cannot be stored.")


def untagged(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    ((kind, content),) = stored.items()
    return _READERS[kind](content)
