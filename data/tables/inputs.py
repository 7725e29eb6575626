"""Settling which columns of a table are inputs: from the user's list, their model or inference."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import pandas as pd

from gameable.core.errors import InputError
from gameable.core.features import Feature
from gameable.core.rules.names import matched_columns
from gameable.data.tables.columns import find_column, is_numeric
from gameable.data.tables.derived import Relation, at_stake, relations
from gameable.data.tables.inference import Guess, Inference, guess, infer_features, one_hot_sets

# An entry that gives any of these says how its column moves, so no formula is inferred for it.
WAYS_OF_MOVING = frozenset({"change", "formula", "follows", "categorical", "blank", "check_rate"})

_READ = "The rule reads it, so it is an input, but a fixed one."
_HELD = "It seems to be computed from other columns in most rows but not all, so it is fixed."
_OF_CATEGORIES = (
    "categorical",
    "hidden",
    "disclose",
    "blank",
    "switch",
    "check_rate",
    "catch_rate",
    "check_cost",
)


def stated_inputs(
    frame: pd.DataFrame,
    label: Any,
    features: Mapping[Any, Feature],
    encoded: Collection[Any] = (),
    guessed: Collection[Any] | None = None,
) -> Inference:
    """The `features` under their columns' own names, with reasons for those that are still guesses.

    Nothing is assumed but that text is a category, and so is what the model encodes unless `change` is given.
    """
    inputs = Inference({}, {}, {})
    for name, feature in features.items():
        column = find_column(frame.columns, name, "feature")
        if column == label:
            raise InputError(f"The label {label!r} cannot also be an input. Remove it from `features`.")
        if column in inputs.features:
            raise InputError(f"`features` lists the column {column!r} twice. Keep one entry.")
        bare = column in encoded and not feature.model_fields_set
        inputs.features[column] = fitted_to_column(
            Feature(categorical=True) if bare else feature, frame[column]
        )
    for name, found in _still_guesses(frame, dict(inputs.features), encoded, guessed or ()):
        inputs.add(name, found._replace(feature=inputs.features[name]))
    return inputs


def _still_guesses(
    frame: pd.DataFrame, features: Mapping[Any, Feature], encoded: Collection[Any], guessed: Collection[Any]
) -> Iterator[tuple[Any, Guess]]:
    """Those of the `guessed` entries that nobody has edited."""

    @cache
    def loosely_related() -> set[Any]:
        return {each.column for each in relations(frame, features) if not each.holds}

    limits = {"min", "max", "step", "integer"}  # these go with the table, which may have been replaced
    for name in (name for name in features if name in guessed):
        own, found = features[name], guess(frame[name], encoded=name in encoded)
        if own.formula or isinstance(found, str):
            yield name, Guess(own, _follows(own.formula) if own.formula else _READ)
        elif own.model_dump(exclude=limits) == found.feature.model_dump(exclude=limits):
            yield name, found
        elif own.change == "none" and name in loosely_related():
            yield name, Guess(own, _HELD, doubtful=True)


def with_formulas(
    frame: pd.DataFrame, inputs: Inference, stated: Collection[Any], *, listed: bool
) -> tuple[Inference, tuple[Relation, ...] | None]:
    """The inputs, in which no computed column moves alone unless it is `stated` to, and what was found.

    If the user `listed` the inputs and said of each how it moves, nothing is looked for.
    """
    if listed:
        stated = {name for name, each in inputs.features.items() if each.model_fields_set & WAYS_OF_MOVING}
        if len(stated) == len(inputs.features):
            return inputs, None
    found = unstated_relations(frame, inputs.features)
    bound = Inference(dict(inputs.features), dict(inputs.reasons), inputs.left_out, set(inputs.doubtful))
    for each in found:
        name = each.column
        if name in stated or not at_stake(each, inputs.features):
            continue
        kept = inputs.features[name].model_dump(exclude_unset=True, exclude={"min", "max", "step", "integer"})
        bound.doubtful.discard(name)
        if each.holds:
            bound.add(name, Guess(Feature(**{**kept, "formula": each.formula}), _follows(each.formula)))
        else:
            bound.add(name, Guess(Feature(**{**kept, "change": "none"}), _HELD, doubtful=True))
    return bound, found


def unstated_relations(frame: pd.DataFrame, features: Mapping[Any, Feature]) -> tuple[Relation, ...]:
    """Hidden columns and followers are left out, as the user has said how they bear on the others."""
    return relations(
        frame, {name: each for name, each in features.items() if not (each.hidden or each.follows)}
    )


def _follows(formula: str) -> str:
    return f"It seems to be computed as {formula}, so it follows that."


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
    frame: pd.DataFrame,
    label: Any,
    group: Any,
    model_inputs: Sequence[Any] | int,
    encoded: Collection[Any] = (),
) -> Inference:
    """`model_inputs` are the columns that the user's rule reads, or their number, or empty if unknown."""
    inference = infer_features(frame, label, group, encoded)
    columns = _read_by_model(frame, label, group, inference, model_inputs)
    if not columns:
        return inference
    fixed = Feature(change="none")
    return Inference(
        {name: inference.features.get(name) or fitted_to_column(fixed, frame[name]) for name in columns},
        {name: inference.reasons.get(name, _READ) for name in columns},
        {
            name: inference.left_out.get(name, "The rule does not read it.")
            for name in frame.columns
            if name not in columns
        },
        inference.doubtful & set(columns),
    )


def encoded_columns(frame: pd.DataFrame, inputs: Sequence[Any], encoded: Sequence[Any]) -> set[Any]:
    """The numeric ones among `inputs` that `encoded` names, or gives the places of."""
    named = matched_columns([each for each in encoded if isinstance(each, str)], inputs).values()
    placed = [inputs[each] for each in encoded if isinstance(each, int) and each < len(inputs)]
    return {name for name in (*named, *placed) if name is not None and is_numeric(frame[name])}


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
        readings = [
            inferred,
            [name for name in others if name not in (group if isinstance(group, list) else [group])],
            others,
        ]
        readings += [[name for name in columns if is_numeric(frame[name])] for columns in readings]
        return next((columns for columns in readings if len(columns) == wanted), [])
    # A column that is absent is left for the rule to ask for, as only it knows whether it needs it.
    read = matched_columns(wanted, others).values()
    return [name for name in others if name in read]
