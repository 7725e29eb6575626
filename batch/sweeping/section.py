"""The [sweep] table of a scenario file, which lets a sweep be run again."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from gameable.batch.sweeping.axes import names_file
from gameable.batch.sweeping.plan import Plan
from gameable.core.errors import InputError
from gameable.data.setting_names import tidy_name

OPTIONS = ("replicates", "vary", "not_stored")
# Elsewhere the word "none" is understood as it is.
_UNSET_BY_WORD = ("data", "group", "favorable_class", "min", "max", "unit")


def section_of(plan: Plan) -> dict[str, Any]:
    """Values that TOML cannot hold are written as their labels, and their axis is listed as not stored."""
    vary, not_stored = {}, []
    for axis in plan.cells.axes:
        values = [
            Path(each).expanduser().absolute() if names_file(axis.name, each) else each
            for each in axis.values
        ]
        vary[axis.name] = values if _plain(values) else axis.labels.tolist()
        not_stored += [] if _plain(values) else [axis.name]
    return {"replicates": plan.replicates, **({"not_stored": not_stored} if not_stored else {}), "vary": vary}


def stored_axes(section: Mapping[str, Any], scenario: Path, fixed: Collection[str]) -> dict[str, list[Any]]:
    """The axes but for the `fixed` ones. Paths are relative to the `scenario` file or folder."""
    folder = scenario if scenario.is_dir() else scenario.parent
    vary, not_stored = section.get("vary", {}), section.get("not_stored", [])
    if not isinstance(vary, Mapping) or not isinstance(not_stored, list):
        raise InputError("Write the axes under [sweep.vary], as in detection = [0.3, 0.7].")
    axes = {name: values for name, values in _flattened(vary).items() if name not in fixed}
    if absent := next((name for name in not_stored if name in axes), None):
        raise InputError(
            f"This sweep varied {absent} over Python objects, which could not be stored with it. "
            "Give the axes again, as gameable.sweep(path, vary=...)."
        )
    return {name: [_read(name, each, folder) for each in values] for name, values in axes.items()}


def _flattened(vary: Mapping[str, Any], prefix: str = "") -> dict[str, list[Any]]:
    """TOML reads a dotted key without quotes as tables within tables."""
    axes: dict[str, list[Any]] = {}
    for key, values in vary.items():
        if isinstance(values, Mapping):
            axes |= _flattened(values, f"{prefix}{key}.")
        else:
            axes[tidy_name(prefix + key)] = values if isinstance(values, list) else [values]
    return axes


def _read(name: str, value: Any, folder: Path) -> Any:
    if value == "none" and name.rpartition(".")[2] in _UNSET_BY_WORD:
        return None
    return folder / Path(value).expanduser() if names_file(name, value) else value


def _plain(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(isinstance(key, str | int | float) and _plain(each) for key, each in value.items())
    if isinstance(value, list | tuple):
        return all(map(_plain, value))
    return value is None or isinstance(value, str | int | float | Path)
