"""What the models of other libraries share once they are read: the face of a fitted classifier."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, Matrix
from gameable.core.errors import InputError, first_few


class WrappedModel:
    """A model made from the `content` of its file, which is also how it is stored and sent to workers.

    It has `feature_names_in_` only if the file names its inputs.
    """

    file_name: str
    # Such libraries fit on 0 and 1, and keep no record of what those stood for.
    classes_ = np.array([0, 1])
    names_its_classes = False
    categorical_inputs_: tuple[Any, ...] = ()

    def __init__(self, content: bytes, width: int, names: Sequence[str] | None) -> None:
        self.content, self.n_features_in_ = content, width
        self._inputs: list[Any] = list(names or range(width))
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return type(self), (self.content,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_features_in_} inputs)"

    def predict_proba(self, table: Any) -> Matrix:
        second = np.asarray(self._probability(self._columns(table)), dtype=float)
        return np.column_stack([1 - second, second])

    def predict(self, table: Any) -> Column:
        return self.classes_[(self.predict_proba(table)[:, 1] > 0.5).astype(int)]

    def _probability(self, columns: list[pd.Series]) -> Column:
        """That of the second class."""
        raise NotImplementedError

    def _columns(self, table: Any) -> list[pd.Series]:
        if isinstance(table, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            return [table[name] for name in self._inputs]
        return [column for _, column in pd.DataFrame(table).infer_objects().items()]

    def _names(self, places: Sequence[int]) -> tuple[Any, ...]:
        return tuple(self._inputs[place] for place in places if hasattr(self, "feature_names_in_"))


def library(module: str, kind: str, packages: str | None = None) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"Reading {kind} needs the package {module}. Install it: pip install {packages or module}"
        ) from error


def numbers(column: pd.Series) -> Column:
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise ValueError(f"it takes {column.name!r} as numbers, but that column holds text") from None


def level_places(column: pd.Series, levels: Sequence[Any], *, strict: bool) -> Column:
    """Each cell's place among `levels`; NaN for a blank and, unless `strict`, for an unknown value."""
    # A file may hold as 1 or True what the model was given as text, or the other way round.
    places = {str(level): place for place, level in enumerate(levels)}
    places |= {level: place for place, level in enumerate(levels)}
    codes, values = pd.factorize(column)
    found = [places.get(value, places.get(as_text(value), np.nan)) for value in values]
    if strict and (unknown := [repr(v) for v, place in zip(values, found, strict=True) if np.isnan(place)]):
        raise ValueError(f"it was not fitted on {first_few(unknown, 3)} in {column.name!r}")
    return np.array([*found, np.nan], dtype=float)[codes]


def as_text(value: Any) -> str:
    """A column of whole numbers is read as floats once it has a blank."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
