"""The settings that a sweep visits, as a grid or a list: their limits, and how a scenario file holds them."""

import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT
from gameable.core.validation import validated
from gameable.data.files import user_path
from gameable.data.scenarios import names_file, tidy_name, with_files_loaded
from gameable.model.sources import load_table

MAX_SUMMARY_ROWS = 1_000_000  # cells × rounds
MAX_ROWS = 200_000_000  # cells × replicates × rounds
MAX_DECISIONS = 10**12  # rows × people


def check_size(cells: int, replicates: int, cell_rounds: int = 0, person_rounds: int = 0) -> None:
    """`cell_rounds` and `person_rounds` are those of one replicate, where they are known yet."""
    cell_rounds = max(cell_rounds, cells)
    for size, limit, what, lower in (
        (cells * replicates, MAX_ROWS, "runs (cells × replicates)", "values or replicates"),
        (cells, MAX_SUMMARY_ROWS, "cells", "values"),
        (cell_rounds, MAX_SUMMARY_ROWS, "summary rows (cells × rounds)", "values or rounds"),
        (cell_rounds * replicates, MAX_ROWS, "rows (runs × rounds)", "values, replicates or rounds"),
        (person_rounds * replicates, MAX_DECISIONS, "decisions (runs × rounds × people)", "runs or people"),
    ):
        if size > limit:
            raise InputError(
                f"This sweep is too large: it has {'at least ' if person_rounds else ''}{size:,} {what}, "
                f"and the limit is {limit:,}. Use fewer {lower}."
            )


def checked_count(name: str, value: object, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise InputError(f"{name} must be a whole number, at least 1; not {value!r}.")
    if most is not None and value > most:
        raise InputError(f"{name} must be at most {most:,}, not {value!r}.")
    return int(value)


_LONGEST_LABEL = 120


@dataclass(frozen=True, eq=False)
class Axis:
    """A parameter and the values that it takes."""

    name: str
    values: tuple[Any, ...]  # all different

    @classmethod
    def distinct(cls, name: str, values: Iterable[Any]) -> tuple[Self, np.ndarray]:
        """The axis of the different `values`, and the place on it of each."""
        places: dict[Hashable, tuple[int, Any]] = {}
        given = [parsed(name, value) for value in values]
        codes = [places.setdefault(_identity(value), (len(places), value))[0] for value in given]
        return cls(name, tuple(value for _, value in places.values())), np.array(codes, dtype=np.int32)

    @cached_property
    def loaded(self) -> tuple[Any, ...]:
        """The values with files read, so that cells share their fits and workers need no files."""
        return tuple(_loaded(self.name, each) for each in self.values)

    @cached_property
    def numbers(self) -> np.ndarray:
        """The values that a block can take as an array, and NaN for the others."""
        broadcasts = self.name in ABOUT and ABOUT[self.name].broadcasts
        return np.array([each if broadcasts and each is not None else np.nan for each in self.values])

    @cached_property
    def labels(self) -> np.ndarray:
        """The values as a table's column holds them: numbers (NaN for unset), booleans or text."""
        kinds = set(map(type, self.values))
        if kinds in ({bool}, {int}):
            return np.array(self.values)
        if kinds <= {int, float, type(None)} and kinds != {type(None)}:
            return np.array(self.values, dtype=float)
        seen: Counter[str] = Counter()
        labels = []
        for value in self.values:
            text = (Path(value).name if names_file(self.name, value) else _label(value))[:_LONGEST_LABEL]
            seen[text] += 1
            labels.append(text if seen[text] == 1 else f"{text} #{seen[text]}")
        return np.array(labels, dtype=object)


def _axis_values(name: object, values: Any) -> Sequence[Any]:
    """An axis's values as a sequence. A lone word or number is an axis of one value."""
    if values is None or isinstance(values, str | Path | int | float | np.generic):
        return [values]
    if isinstance(values, set | frozenset):
        values = sorted(
            values, key=lambda each: (0, each) if isinstance(each, int | float) else (1, str(each))
        )
    elif isinstance(values, Mapping | pd.DataFrame) or not isinstance(values, Iterable):
        raise InputError(f"Give the values of {name} as a list, not a {type(values).__name__}.")
    elif any(hasattr(values, method) for method in ("fit", "adjacency")):
        raise InputError(f"Give the values of {name} as a list: put the {type(values).__name__} in brackets.")
    values = values if isinstance(values, range | np.ndarray) else list(values)
    if not len(values):
        raise InputError(f"The axis {name} has no values. Give at least one.")
    return values


def _loaded(name: str, value: Any) -> Any:
    if not names_file(name, value):
        return value
    return load_table(value) if name in ("data", "test_data") else with_files_loaded({name: value})[name]


def declared_name(name: str) -> str:
    """Such as `budget` for groups.B.budget."""
    return name.rpartition(".")[2] if name.startswith("groups.") else name


def parsed(name: str, value: Any) -> Any:
    """A number as its parameter holds it, so that 1, 1.0 and "1" are one value."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if (parameter := declared_name(name)) in ABOUT and ABOUT[parameter].usual:
        return getattr(validated({parameter: value}), parameter)
    return value


def _identity(value: object) -> Hashable:
    if value is None or isinstance(value, str | Path | int | float):
        return isinstance(value, bool), value
    if isinstance(value, Mapping):
        return "mapping", *((_identity(key), _identity(each)) for key, each in value.items())
    return ("list", *map(_identity, value)) if isinstance(value, list | tuple) else id(value)


def _label(value: Any) -> str:
    """Short text that is the same in every process, so it holds no address."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | Path | int | float):
        return str(value)
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_label(key)}: {_label(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_label, value)) + "]"
    if isinstance(frame := getattr(value, "frame", value), pd.DataFrame):
        return f"table of {len(frame)} rows"
    if hasattr(value, "adjacency"):
        return value.name or f"graph of {len(value)} nodes and {value.number_of_edges()} ties"
    if hasattr(value, "steps"):
        return " > ".join(_label(step) for _, step in value.steps)
    if type(value).__repr__ is object.__repr__:
        return type(value).__name__
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(value).split()))


def checked_axes(vary: Mapping[str, Any]) -> dict[str, Sequence[Any]]:
    if not isinstance(vary, Mapping):
        raise InputError("`vary` maps parameters to their values, as in {'detection': [0.3, 0.7]}.")
    return {str(name): _axis_values(name, values) for name, values in vary.items()}


@dataclass(frozen=True, eq=False)
class Cells:
    """The combinations of values that are run."""

    axes: tuple[Axis, ...]
    codes: np.ndarray  # (cells, axes): each cell's place on each axis

    @classmethod
    def grid(cls, vary: Mapping[str, Any], replicates: int) -> Self:
        """Every combination, with the last axis changing fastest."""
        given = checked_axes(vary)
        shape = [len(values) for values in given.values()]
        check_size(math.prod(shape), replicates)
        axes = []
        for name, values in given.items():
            axis, codes = Axis.distinct(name, values)
            if len(axis.values) < len(codes):
                again = axis.labels[np.bincount(codes).argmax()]
                raise InputError(f"The axis {name} has the value {again} more than once. Give each once.")
            axes.append(axis)
        return cls(tuple(axes), np.indices(shape, dtype=np.int32).reshape(len(shape), math.prod(shape)).T)

    @classmethod
    def from_list(cls, cells: Sequence[Mapping[str, Any]], replicates: int) -> Self:
        """These cells, in this order. All must set the same parameters."""
        if not len(cells):
            raise InputError("There are no cells to run. Give at least one.")
        check_size(len(cells), replicates)
        if odd := next((set(each) ^ set(cells[0]) for each in cells if each.keys() != cells[0].keys()), None):
            raise InputError(f"Only some cells set {min(odd)}. Give every cell the same parameters.")
        pairs = [Axis.distinct(name, (cell[name] for cell in cells)) for name in cells[0]]
        codes = np.array([codes for _, codes in pairs], dtype=np.int32).reshape(len(pairs), len(cells))
        return cls(tuple(axis for axis, _ in pairs), codes.T)

    def __len__(self) -> int:
        return len(self.codes)

    def settings(self, cell: int) -> dict[str, Any]:
        return {axis.name: axis.loaded[code] for axis, code in zip(self.axes, self.codes[cell], strict=True)}

    def columns(self, cells: np.ndarray | int) -> dict[str, np.ndarray]:
        """The labels of these cells, by axis."""
        return {axis.name: axis.labels[self.codes[cells, place]] for place, axis in enumerate(self.axes)}

    def described(self, cell: int) -> str:
        labels = self.columns(cell).items()
        return ", ".join(f"{name}={'none' if pd.isna(label) else label}" for name, label in labels)

    def numbers(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        """The values of these cells, of one family, that a block can take as arrays."""
        taken = {axis.name: axis.numbers[self.codes[cells, place]] for place, axis in enumerate(self.axes)}
        return {name: values for name, values in taken.items() if not np.isnan(values[0])}

    def families(self) -> np.ndarray:
        """A number for each cell, equal for cells that differ only in values that broadcast."""
        family = np.zeros(len(self), dtype=np.int64)
        for axis, codes in zip(self.axes, self.codes.T, strict=True):
            own = np.where(np.isnan(axis.numbers)[codes], codes + 1, 0)
            family = np.unique(family * (len(axis.values) + 1) + own, return_inverse=True)[1]
        return family


def section_of(cells: Cells, replicates: int) -> dict[str, Any]:
    """Values that TOML cannot hold are written as their labels, and their axis is listed as not stored."""
    vary, not_stored = {}, []
    for axis in cells.axes:
        values = [user_path(each).absolute() if names_file(axis.name, each) else each for each in axis.values]
        vary[axis.name] = values
        if not _plain(values):
            vary[axis.name] = axis.labels.tolist()
            not_stored.append(axis.name)
    return {"replicates": replicates, **({"not_stored": not_stored} if not_stored else {}), "vary": vary}


def stored_axes(section: Mapping[str, Any], folder: Path, fixed: Collection[str]) -> dict[str, list[Any]]:
    """The axes but for the `fixed` ones. Paths are relative to the scenario file's `folder`."""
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
    """None is stored as "none". Validation reads that word itself, except for names and features."""
    is_name = name in ABOUT and ABOUT[name].names and name not in ("label", "favorable")
    of_feature = name.startswith("features.") and not name.endswith(".change")
    if value == "none" and (is_name or of_feature):
        return None
    return folder / user_path(value) if names_file(name, value) else value


def _plain(value: object) -> bool:
    if isinstance(value, Mapping):
        return all(isinstance(key, str | int | float) and _plain(each) for key, each in value.items())
    if isinstance(value, list | tuple):
        return all(map(_plain, value))
    return value is None or isinstance(value, str | int | float | Path)
