"""Telling a table from a scenario, so that an audit takes either."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gameable.core.errors import InputError
from gameable.data.toml_files import read_toml
from gameable.model.setup import Setup, prepare

_LARGEST_SCENARIO = 1_000_000  # bytes


def prepare_subject(subject: Any, settings: Mapping[str, Any]) -> Setup:
    """`subject` is a DataFrame, a table's file, or anything that `prepare` takes."""
    if subject is None or _is_scenario(subject, settings):
        return prepare(subject, settings)
    if settings.get("data") is not None:
        raise InputError("The table is given twice: first, and again as `data`. Keep one of them.")
    return prepare(None, {**settings, "data": subject})


def _is_scenario(subject: Any, settings: Mapping[str, Any]) -> bool:
    if not isinstance(subject, str | Path):
        return False
    try:
        path = Path(subject).expanduser()
        if path.suffix.lower() == ".toml" or path.is_dir():
            return True
        if not path.exists():
            return not path.suffix and settings.get("label") is None  # a preset, perhaps misspelt
        # A scenario may be saved under any name, and no table is valid TOML. A pipe can be read only once.
        return path.is_file() and path.stat().st_size < _LARGEST_SCENARIO and bool(read_toml(path))
    except (InputError, OSError, RuntimeError):
        return False  # the table reader words the fault
