"""Asking a user's model how it takes each input: as a number or a category, and with which levels."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.rules.black_box.adapter import input_count, input_names
from gameable.core.rules.black_box.boosters import booster_names, booster_of, booster_types
from gameable.core.rules.black_box.layout import ColumnType
from gameable.core.rules.card.meaning import coded_features
from gameable.core.rules.card.scorecard import Scorecard
from gameable.core.rules.names import matched_columns

_WRAPPED = ("best_estimator_", "estimator_", "estimator", "_preprocessor")
# Where members of an ensemble take one column in different forms, the later of these serves both.
_FORMS = ("numbers", "codes", "cells", "ordered", "category")


def encoded_inputs(model: object, table: pd.DataFrame | None = None) -> tuple[Any, ...]:
    """Those that it treats as categories, whatever numbers they hold. Some show only beside the `table`."""
    return tuple(key for key, each in column_types(model, table).items() if each.form != "numbers")


def column_types(model: object, table: pd.DataFrame | None) -> dict[Any, ColumnType]:
    """By the model's name for each input, or by its place if it was fitted on a bare array.

    Levels are given only for a column of the `table` that reaches the part which knows them unchanged.
    """
    inputs = input_names(model) or range(input_count(model))
    columns = {} if table is None else {key: table[name] for key, name in found_inputs(model, table).items()}
    types: dict[Any, ColumnType] = {}
    for key, each in _types(model, list(inputs), columns):
        if key is not None:
            rivals = types.get(key, each), each
            types[key] = max(rivals, key=lambda it: (_FORMS.index(it.form), len(it.levels)))
    return types


def found_inputs(model: object, table: pd.DataFrame) -> dict[Any, Any]:
    """The table's name for each of the model's inputs that it has."""
    if names := input_names(model):
        return {key: name for key, name in matched_columns(names, table.columns).items() if name is not None}
    return dict(enumerate(table.columns)) if input_count(model) == table.shape[1] else {}


def _types(
    part: Any, inputs: Sequence[Any], columns: Mapping[Any, pd.Series]
) -> Iterator[tuple[Any, ColumnType]]:
    """`inputs` are the model's own that reach this part unchanged, with None for any other that it gets."""
    # Own attributes only, as a wrapper may pass on those of what it wraps.
    own = getattr(part, "__dict__", {})
    columns = {key: columns[key] for key in inputs if key in columns}

    def category(key: Any, levels: Any) -> tuple[Any, ColumnType]:
        known = [each for each in np.asarray(levels, dtype=object).tolist() if not pd.isna(each)]
        return key, ColumnType("cells", tuple(known) if key in columns else ())

    if booster := booster_of(part):
        names = booster_names(*booster)
        if len(inputs) == len(names):
            yield from zip(inputs, booster_types(*booster, [columns.get(key) for key in inputs]), strict=True)
        else:
            for key, each in zip(names, booster_types(*booster, [None] * len(names)), strict=True):
                if each.form != "numbers" and isinstance(key, str):
                    yield category(key, ())
    elif "known_levels" in own:
        yield from starmap(category, part.known_levels.items())
    elif isinstance(part, Scorecard):
        yield from (category(key, ()) for key in coded_features(part))
    elif type(part).__name__.endswith("Encoder"):
        keys = own.get("cols") or inputs  # `category_encoders` picks its own columns
        levels = own.get("categories_", ())
        yield from map(category, keys, levels if len(levels) == len(keys) else [()] * len(keys))
    elif "steps" in own:
        for _, step in part.steps:
            yield from _types(step, inputs, columns)
            inputs = _passed_on(step, inputs)
    elif "transformers" in own:
        for _, step, chosen in own.get("transformers_", part.transformers):
            yield from _types(step, _picked(inputs, chosen), columns)
    else:
        for inner in _parts(own):
            yield from _types(inner, inputs, columns)


def _passed_on(step: Any, inputs: Sequence[Any]) -> list[Any]:
    """The inputs among the columns that a step gives, with None for those that it has made."""
    own, kind = getattr(step, "__dict__", {}), type(step).__name__
    does_nothing = isinstance(step, str | None) or (kind == "FunctionTransformer" and step.func is None)
    if does_nothing or kind.endswith("Imputer"):
        return list(inputs)
    passed: list[Any] = []
    for name, part, chosen in own.get("transformers_", ()) if "output_indices_" in own else ():
        places, kept = step.output_indices_[name], _passed_on(part, _picked(inputs, chosen))
        width = places.stop - places.start
        passed += kept if len(kept) == width else [None] * width
    return passed


def _parts(own: dict[str, Any]) -> list[Any]:
    if "calibrated_classifiers_" in own:
        return own["calibrated_classifiers_"][:1]
    if "named_estimators_" in own:
        return list(own["named_estimators_"].values())
    if "transformer_list" in own:
        return [step for _, step in own["transformer_list"]]
    return [own[name] for name in _WRAPPED if own.get(name) is not None][:1]


def _picked(inputs: Sequence[Any], columns: Any) -> list[Any]:
    """What a ColumnTransformer's choice of `columns` stands for: names, places, a mask or a slice."""
    if callable(columns):  # not yet fitted
        return []
    if isinstance(columns, slice):
        first, last = (inputs.index(end) if end in inputs else end for end in (columns.start, columns.stop))
        if isinstance(first, str) or isinstance(last, str):
            return []
        return list(inputs[first : last + 1 if isinstance(columns.stop, str) else last : columns.step])
    chosen = np.atleast_1d(columns).tolist()
    if all(isinstance(each, str) for each in chosen):
        return list(chosen)
    return np.array(inputs, dtype=object)[chosen].tolist() if len(inputs) else []
