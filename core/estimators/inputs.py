"""Handing the table to a fitted model in the form that it was fitted on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.errors import InputError

_NAMES_LISTED = 8


@dataclass(frozen=True)
class Layout:
    """The `inputs` that a model takes, in its order. It knows them by `names`, or gets a bare array."""

    inputs: tuple[Any, ...]
    names: tuple[Any, ...] | None
    category_types: tuple[Any, ...] = ()  # inputs to give pandas' category type

    def of(self, frame: pd.DataFrame) -> Any:
        frame = with_category_types(frame[list(self.inputs)], self.category_types)
        if self.names is not None:
            return frame.set_axis(list(self.names), axis="columns")
        if all(dtype.kind in "iufb" for dtype in frame.dtypes):
            return frame.to_numpy(dtype=float, na_value=np.nan)
        return frame.to_numpy()


def with_category_types(frame: pd.DataFrame, names: Sequence[Any]) -> pd.DataFrame:
    return frame.astype(dict.fromkeys(names, "category")) if names else frame


def working_layout(estimator: Any, method: str, sample: pd.DataFrame, categories: Sequence[Any]) -> Layout:
    """The first form of `sample` on which the estimator's `method` runs."""
    errors = []
    for layout in _layouts(estimator, tuple(sample.columns), categories):
        try:
            getattr(estimator, method)(layout.of(sample))
        except Exception as error:  # a user's estimator may raise anything
            errors.append(error)
        else:
            return layout
    # Only now, because a ColumnTransformer does without the columns that it drops.
    if absent := [name for name, found in _matches(estimator, sample.columns).items() if found is None]:
        raise InputError(
            f"The model needs columns that are not inputs: {_listing(absent)}. The inputs are "
            f"{_listing(sample.columns)}. List every column that the model needs in `features`; an ID or "
            'the group column can be listed with change = "none". A model that reads the label must be '
            "fitted again without it."
        ) from errors[0]
    raise InputError(
        f"{failure(estimator, 'fails on the table', errors[0])} It must take the table as it is: "
        "put any encoding or imputing before it in a Pipeline."
    ) from errors[0]


def failure(estimator: Any, what: str, error: Exception) -> str:
    """A sentence on what the estimator could not do, with the first line of its own complaint."""
    complaint = str(error).strip().split("\n")[0][:300].rstrip(". ")
    return f"The model ({type(estimator).__name__}) {what}: {type(error).__name__}: {complaint}."


def _layouts(estimator: Any, inputs: tuple[Any, ...], categories: Sequence[Any]) -> Iterator[Layout]:
    matches = _matches(estimator, inputs)
    width = getattr(estimator, "n_features_in_", None)
    if not matches and width is not None:
        if width != len(inputs):
            raise InputError(
                f"The model was fitted on {width} unnamed columns, but there are {len(inputs)} inputs: "
                f"{_listing(inputs)}. List the model's columns in `features`, or fit it on a DataFrame."
            )
        yield Layout(inputs, None)
    found = {name: each for name, each in matches.items() if each is not None}
    named = Layout(tuple(found.values()), tuple(found)) if matches else Layout(inputs, inputs)
    yield named
    if used := tuple(name for name in categories if name in named.inputs):
        yield replace(named, category_types=used)
    if not matches and width is None:
        yield Layout(inputs, None)


def _matches(estimator: Any, inputs: Sequence[Any]) -> dict[str, Any]:
    return matched_columns(getattr(estimator, "feature_names_in_", ()), inputs)


def matched_columns(wanted: Sequence[Any], inputs: Sequence[Any]) -> dict[str, Any]:
    """For each column that a model was fitted on, the input of that name or None."""
    names = [str(name) for name in wanted]
    exact = {str(each): each for each in inputs}
    if not exact.keys() & names and names == [f"Column_{place}" for place in range(len(names))]:
        return {}  # what LightGBM calls the columns of a bare array
    matches = {}
    for name in names:
        alike = [
            each for text, each in exact.items() if _loosely(text) == _loosely(name) and text not in names
        ]
        matches[name] = exact.get(name, alike[0] if len(alike) == 1 else None)
    return matches


def _loosely(name: str) -> str:
    """Reading a table tidies spaces in names, and LightGBM turns them into underscores."""
    return re.sub(r"[\s_]+", " ", name).strip().casefold()


def _listing(names: Sequence[Any]) -> str:
    more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return ", ".join(repr(name) for name in list(names)[:_NAMES_LISTED]) + more
