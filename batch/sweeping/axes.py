"""The parameters that a sweep varies, and how their values are shown in its tables."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT
from gameable.core.validation import check_name, validated
from gameable.data.scenarios import names_file, with_files_loaded
from gameable.model.origins import load_table

_LONGEST_LABEL = 120


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    values: tuple[Any, ...]  # all different

    @classmethod
    def of(cls, name: str, values: Iterable[Any]) -> tuple[Self, np.ndarray]:
        """The axis of the different `values`, and the place on it of each."""
        check_name(name.partition(".")[0])
        places: dict[Hashable, tuple[int, Any]] = {}
        parsed = [_parsed(name, value) for value in values]
        codes = [places.setdefault(_identity(value), (len(places), value))[0] for value in parsed]
        return cls(name, tuple(value for _, value in places.values())), np.array(codes, dtype=np.int32)

    @cached_property
    def loaded(self) -> tuple[Any, ...]:
        """The values with files read, so that cells share their fits and workers need no files."""
        return tuple(
            _loaded(self.name, each) if names_file(self.name, each) else each for each in self.values
        )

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
            text = (Path(value).name if names_file(self.name, value) else _worded(value))[:_LONGEST_LABEL]
            seen[text] += 1
            labels.append(text if seen[text] == 1 else f"{text} #{seen[text]}")
        return np.array(labels, dtype=object)


def listed(name: object, values: Any) -> Sequence[Any]:
    """An axis's values as a sequence. A lone word or number is an axis of one value."""
    check_name(str(name).partition(".")[0])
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


def _loaded(name: str, path: str | Path) -> Any:
    value = with_files_loaded({name: path})[name]
    return load_table(value) if name == "data" else value


def _parsed(name: str, value: Any) -> Any:
    """A number as its parameter holds it, so that 1, 1.0 and "1" are one value."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    parameter = name.rpartition(".")[2] if name.startswith("groups.") else name
    if parameter in ABOUT and ABOUT[parameter].usual:
        return getattr(validated({parameter: value}), parameter)
    return value


def _identity(value: Any) -> Hashable:
    if value is None or isinstance(value, str | Path | int | float):
        return isinstance(value, bool), value
    if isinstance(value, Mapping):
        return "mapping", *((_identity(key), _identity(each)) for key, each in value.items())
    return ("list", *map(_identity, value)) if isinstance(value, list | tuple) else id(value)


def _worded(value: Any) -> str:
    """Short text that is the same in every process, so it holds no address."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | Path | int | float):
        return str(value)
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_worded(key)}: {_worded(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_worded, value)) + "]"
    if isinstance(frame := getattr(value, "frame", value), pd.DataFrame):
        return f"table of {len(frame)} rows"
    if hasattr(value, "adjacency"):
        return value.name or f"graph of {len(value)} nodes and {value.number_of_edges()} ties"
    if hasattr(value, "steps"):
        return " > ".join(_worded(step) for _, step in value.steps)
    if type(value).__repr__ is object.__repr__:
        return type(value).__name__
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(value).split()))
