"""What the models of other libraries share once they are read: the face of a fitted classifier."""

import importlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, Matrix
from gameable.core.errors import InputError

Inputs: TypeAlias = pd.DataFrame | np.ndarray  # a row for each person


class WrappedModel:
    """A model made from the `content` of its file, which is also how it is stored and sent to workers.

    It has `feature_names_in_` only if the file names its inputs, and takes a table in its `Layout`.
    """

    file_name: str
    # Such libraries fit on 0 and 1, and keep no record of what those stood for.
    classes_ = np.array([0, 1])
    names_its_classes = False

    def __init__(self, content: bytes, width: int, names: Sequence[str] | None) -> None:
        self.content, self.n_features_in_ = content, width
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return type(self), (self.content,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_features_in_} inputs)"

    def predict_proba(self, table: Inputs) -> Matrix:
        second = np.asarray(self._probability(table), dtype=float)
        return np.column_stack([1 - second, second])

    def predict(self, table: Inputs) -> Column:
        return self.classes_[(self.predict_proba(table)[:, 1] > 0.5).astype(int)]

    def _probability(self, table: Inputs) -> Column:
        """That of the second class."""
        raise NotImplementedError

    def _in_order(self, table: Inputs) -> pd.DataFrame:
        if isinstance(table, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            return table[self.feature_names_in_]
        return pd.DataFrame(table).infer_objects()

    def _columns(self, table: Inputs) -> list[pd.Series]:
        return [column for _, column in self._in_order(table).items()]


def library(module: str, kind: str, packages: str | None = None) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"Reading {kind} needs the package {module}. Install it: pip install {packages or module}"
        ) from error
