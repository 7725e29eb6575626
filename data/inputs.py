"""Settling which columns of a table are inputs: from the user's list, their model or inference."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from gameable.core.black_box.adapter import matched_columns
from gameable.core.errors import InputError
from gameable.core.schema import Feature
from gameable.data.columns import find_column
from gameable.data.inference import Inference, infer_features, is_numeric, one_hot_sets, recognised

_OF_CATEGORIES = ("categorical", "disclose", "blank", "switch", "check_rate", "catch_rate", "check_cost")


def stated_inputs(frame: pd.DataFrame, label: Any, features: Mapping[Any, Feature]) -> Inference:
    """The `features` under their columns' own names. Nothing is assumed but that text is a category."""
    inputs: dict[Any, Feature] = {}
    for name, feature in features.items():
        column = find_column(frame.columns, name, "feature")
        if column == label:
            raise InputError(f"The label {label!r} cannot also be an input. Remove it from `features`.")
        if column in inputs:
            raise InputError(f"`features` lists the column {column!r} twice. Keep one entry.")
        inputs[column] = fitted_to_column(feature, frame[column])
    return Inference(inputs, recognised(frame, inputs), {})


def one_hot_sets_fixed(frame: pd.DataFrame, features: Mapping[Any, Feature]) -> dict[Any, Feature]:
    """The members of one-hot sets that `features` leaves free to move, made fixed so that sets stay valid."""
    movable = [name for name, each in features.items() if each.change not in ("none", "fake")]
    members = {name for each in one_hot_sets(frame, features) for name in each} if movable else set()
    fixed = {}
    for name in (name for name in movable if name in members):
        if "change" in features[name].model_fields_set:
            raise InputError(
                f"The feature {name!r} is part of a one-hot set, which stands for a category. "
                'Give it change = "none", or "fake" to let people report another value.'
            )
        fixed[name] = features[name].model_copy(update={"change": "none"})
    return fixed


def inferred_inputs(
    frame: pd.DataFrame, label: Any, group: Any, model_inputs: Sequence[Any] | int
) -> Inference:
    """`model_inputs` are the columns that the user's rule reads, or their number, or empty if unknown."""
    inference = infer_features(frame, label, group)
    columns = _read_by_model(frame, label, group, inference, model_inputs)
    if not columns:
        return inference
    fixed, kept = Feature(change="none"), "The rule reads it, so it is an input, but a fixed one."
    return Inference(
        {name: inference.features.get(name) or fitted_to_column(fixed, frame[name]) for name in columns},
        {name: inference.reasons.get(name, kept) for name in columns},
        {
            name: inference.left_out.get(name, "The rule does not read it.")
            for name in frame.columns
            if name not in columns
        },
        inference.doubtful & set(columns),
    )


def fitted_to_column(feature: Feature, column: pd.Series) -> Feature:
    """The feature, made a category if that is what its column holds, and then fixed unless it is faked."""
    if not feature.categorical and (is_numeric(column) or column.isna().all()):
        return feature
    usual = Feature(change="none").model_dump()
    stated = {
        key: value for key, value in feature.model_dump(exclude_unset=True).items() if value != usual[key]
    }
    for key, value in stated.items():
        if key not in _OF_CATEGORIES and (key, value) != ("change", "fake"):
            raise InputError(
                f"The feature {column.name!r} is a category, which never changes by degree, "
                f"so {key} = {value!r} cannot apply. Remove that, or turn the column into numbers."
            )
    return Feature(**{"change": "none", **stated, "categorical": True})


def _read_by_model(
    frame: pd.DataFrame, label: Any, group: Any, inference: Inference, wanted: Sequence[Any] | int
) -> list[Any]:
    others = [name for name in frame.columns if name != label]
    if isinstance(wanted, int):
        inferred = list(inference.features)
        readings = [inferred, [name for name in others if name != group], others]
        readings += [[name for name in columns if is_numeric(frame[name])] for columns in readings]
        return next((columns for columns in readings if len(columns) == wanted), [])
    # A column that is absent is left for the rule to ask for, as only it knows whether it needs it.
    read = matched_columns(wanted, others).values()
    return [name for name in others if name in read]
