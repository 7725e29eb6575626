"""Which of a table's columns, and which of its values, a model or a points table means by a name."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any


def matched_columns(wanted: Sequence[Any], inputs: Iterable[Any]) -> dict[str, Any]:
    """For each column that a model was fitted on, the input of that name or None."""
    names = [str(name) for name in wanted]
    exact = {str(each): each for each in inputs}
    if not exact.keys() & names and names == [f"Column_{place}" for place in range(len(names))]:
        return {}  # what LightGBM calls the columns of a bare array
    others = {text: each for text, each in exact.items() if text not in names}
    matches = {name: exact.get(name) for name in names}
    for name in (name for name in names if name not in exact):
        alike = [each for text, each in others.items() if _is_alike(text, name)]
        matches[name] = alike[0] if len(alike) == 1 else None
    return matches


def _is_alike(column: str, name: str) -> bool:
    """Reading a table tidies spaces. LightGBM makes them underscores, and skl2onnx all punctuation too."""
    one, other = (re.sub(r"[\s_]+", " ", each).strip().casefold() for each in (column, name))
    return one == other or re.sub(r"[^\w+]|^(?=\d)", "_", column) == name


def spelling(value: object) -> str | float:
    """Equal for all spellings of one value: 1, 1.0, "1" and True, or "Yes" and " yes"."""
    text = " ".join(str(value).casefold().split())
    try:
        number = float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text
    return number if math.isfinite(number) and "_" not in text else text
