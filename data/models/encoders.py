"""Asking a user's model which of its inputs it treats as categories, whatever numbers they hold."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gameable.core.rules.black_box.adapter import booster_categories

_WRAPPED = ("best_estimator_", "estimator_", "estimator")


def encoded_inputs(model: Any) -> tuple[Any, ...]:
    """Their names, or their places for a model that was fitted on a bare array."""
    if isinstance(model, str):
        return ()
    names = getattr(model, "feature_names_in_", None)
    inputs = range(int(getattr(model, "n_features_in_", 0) or 0)) if names is None else names
    return tuple(dict.fromkeys(_encoded(model, list(inputs))))


def _encoded(part: Any, inputs: Sequence[Any]) -> Iterator[Any]:
    """`inputs` are the model's own that reach this part unchanged; none, once they have been transformed."""
    # Own attributes only, as a wrapper may pass on those of what it wraps.
    own = getattr(part, "__dict__", {})
    if (declared := getattr(part, "categorical_inputs_", None)) is not None:
        yield from declared
    elif coded := booster_categories(part):
        yield from coded
    elif type(part).__name__.endswith("Encoder"):
        yield from own.get("cols") or inputs  # `category_encoders` picks its own columns
    elif own.get("is_categorical_") is not None and len(inputs) == len(part.is_categorical_):
        yield from _picked(inputs, part.is_categorical_)
    elif "steps" in own:
        for _, step in part.steps:
            yield from _encoded(step, inputs)
            if not (step is None or isinstance(step, str) or type(step).__name__.endswith("Imputer")):
                inputs = ()
    elif "transformers" in own:
        for _, step, columns in own.get("transformers_", part.transformers):
            yield from _encoded(step, _picked(inputs, columns))
    else:
        for inner in _parts(own):
            yield from _encoded(inner, inputs)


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
