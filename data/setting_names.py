"""Settings' names without the case and stray spaces that people type. Columns and groups keep theirs."""

import re
from collections.abc import Mapping
from typing import Any

from gameable.core.errors import InputError

_LIMITS = ("min", "max", "unit")


def tidy_name(name: str) -> str:
    """`Feedback Noise` as `feedback_noise`, and `Groups.B.Budget` as `groups.B.budget`."""
    parameter, dotted, rest = name.partition(".")
    parameter = re.sub(r"[\s-]+", "_", parameter.strip().lower())
    owner, nested, key = rest.rpartition(".")
    if nested and parameter != "weights":
        rest = f"{owner}.{tidy_name(key)}"
    return parameter + dotted + rest


def tidy_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    tidy: dict[str, Any] = {}
    for key, value in table.items():
        if tidy_name(key) in tidy:
            raise InputError(f"{tidy_name(key)} is set twice, in different spellings. Keep one.")
        tidy[tidy_name(key)] = value
    return tidy


def tidy_entries(name: str, value: Any) -> Any:
    """The setting with the keys inside `features` or `groups` tidied, and a limit of "none" unset."""
    limit = name.startswith("features.") and name.rpartition(".")[2] in _LIMITS
    if (limit or name == "features") and isinstance(value, str) and value.strip().lower() == "none":
        return None
    if name not in ("features", "groups") or not isinstance(value, dict):
        return value
    return {
        owner: {key: tidy_entries(f"{name}.{owner}.{key}", each) for key, each in tidy_keys(entry).items()}
        if isinstance(entry, dict)
        else entry
        for owner, entry in value.items()
    }
