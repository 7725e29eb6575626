"""Settling a table's inputs and how each moves: from the user's list, their model, or inference."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

import pandas as pd

from gameable.core.errors import InputError
from gameable.core.features import Feature
from gameable.core.parameters import Parameters
from gameable.core.rules.black_box.adapter import input_count, input_names
from gameable.core.rules.black_box.encoders import encoded_inputs
from gameable.core.rules.names import matched_columns
from gameable.core.validation import validated
from gameable.data.tables.columns import find_column, folded, is_numeric, quoted_list, several
from gameable.data.tables.derived import at_stake, relations
from gameable.data.tables.inference import (
    CATEGORY,
    FIXED,
    FREE_TEXT,
    Guess,
    Inference,
    guess,
    infer_features,
    observed_range,
    one_hot_sets,
)
from gameable.data.tables.parts import Parts
from gameable.data.tables.reading import Table

Amendments = Mapping[Any, Mapping[str, Any]]  # by feature, the keys that dotted settings change

# An entry that gives any of these says how its column moves, so no formula is inferred for it.
_WAYS_OF_MOVING = {"change", "formula", "follows", "categorical", "blank", "check_rate"}
_OF_THE_VALUES = {"min", "max", "step", "integer"}
_OF_CATEGORIES = {
    "categorical",
    "hidden",
    "disclose",
    "blank",
    "switch",
    "check_rate",
    "catch_rate",
    "check_cost",
}
_READ = "The rule reads it, so it is an input, but a fixed one."
_ENCODED = "The model encodes it as a category, so it is fixed."
_FOLLOWS = "It seems to be computed as {}, so it follows that."
_HELD = "It seems to be computed from other columns in most rows but not all, so it is fixed."


def settled_inputs(table: Table, parts: Parts, parameters: Parameters, amendments: Amendments) -> Inference:
    """The inputs. Their `reasons` are for those that are still guesses."""
    frame, p, listed = table.frame, parameters, parameters.features is not None
    hidden = [find_column(frame, name, "feature") for name, each in amendments.items() if each.get("hidden")]
    _refuse_left_out(frame, hidden, parts, p)
    # A name may outlive its column or its entry, so one that is not found does no harm.
    unconfirmed = set(map(folded, several(p.guessed)))
    guessed = {name for name in frame if folded(name) in unconfirmed}
    if listed:
        inputs = _listed(frame, parts, p, guessed)
    else:
        inputs = _inferred(frame.drop(columns=[*hidden, *parts.no_inputs]), parts, p)
    inputs.left_out |= {column: f"It is named in `{name}`." for column, name in parts.no_inputs.items()}
    # A hidden column is a feature, though the user's rule does not read it.
    for name in (name for name in hidden if name not in inputs.features):
        feature = Feature() if isinstance(found := guess(frame[name]), str) else found.feature
        inputs.features[name] = fitted_to_column(feature, frame[name])
    # Numbers with a few words among them look like free text, and must not be dropped as such.
    free_text = (name for name, why in inputs.left_out.items() if why.startswith(FREE_TEXT))
    table.require([*inputs.features, *free_text])

    changed, stated = _amend(frame, inputs, amendments)
    one_hot = _fix_one_hot_sets(frame, inputs.features) if listed or changed else []
    if listed:
        stated = {name for name, each in inputs.features.items() if each.model_fields_set & _WAYS_OF_MOVING}
    if not listed or len(stated) < len(inputs.features):
        _bind_computed(frame, inputs, stated)
    if p.guessed is not None:
        inputs.confirm(inputs.reasons.keys() - guessed)

    for name in inputs.reasons:
        # Whole codes are common, and are among the assumptions. A fractional one would surprise.
        if odd := [each for each in inputs.features[name].missing_codes if each != int(each)]:
            inputs.notes.append(f"In {name!r}, {quoted_list(odd)} is taken to stand for no value.")
    if one_hot:
        inputs.notes.append(f"Kept fixed, so that one-hot sets stay valid: {quoted_list(one_hot)}.")
    return inputs


def model_inputs(parameters: Parameters) -> tuple[Any, ...] | int:
    """The names of the columns that the user's own rule reads, or failing that their number."""
    if isinstance(parameters.weights, dict):
        return tuple(parameters.weights)
    if parameters.weights is not None:
        return len(parameters.weights)
    return input_names(parameters.learner) or input_count(parameters.learner) or ()


def model_categories(parameters: Parameters, inputs: pd.DataFrame | None = None) -> tuple[Any, ...]:
    """The names or places of the inputs that the user's own model treats as categories."""
    return encoded_inputs(parameters.learner, inputs) if parameters.weights is None else ()


def model_is_fitted(parameters: Parameters) -> bool:
    signs = ("feature_names_in_", "n_features_in_", "classes_")
    return parameters.weights is None and any(hasattr(parameters.learner, each) for each in signs)


def amended(features: Mapping[Any, Feature], amendments: Amendments) -> dict[Any, Feature]:
    result = dict(features)
    for name, changes in amendments.items():
        column = find_column(features, name, "feature")
        kept = {} if changes.get("categorical") is True else result[column].model_dump(exclude_unset=True)
        result |= validated({"features": {column: {**kept, **changes}}}).features or {}
    return result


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


def _refuse_left_out(frame: pd.DataFrame, hidden: list[Any], parts: Parts, parameters: Parameters) -> None:
    if taken := [name for name in hidden if name == parts.label or name in parts.no_inputs]:
        raise InputError(f"The column {taken[0]!r} is the label or is left out, so it cannot be hidden.")
    wanted = model_inputs(parameters)
    read = matched_columns(wanted, frame).values() if isinstance(wanted, tuple) else ()
    if needed := [name for name in parts.no_inputs if name in read]:
        raise InputError(
            f"The rule reads {quoted_list(needed)}, so `{parts.no_inputs[needed[0]]}` cannot leave that out. "
            "Give a rule that was made without it."
        )


def _inferred(frame: pd.DataFrame, parts: Parts, parameters: Parameters) -> Inference:
    inputs = guesses = infer_features(frame, parts.label, parts.groups)
    if read := _read_by_model(frame, parts, list(guesses.features), model_inputs(parameters)):
        inputs = Inference()
        for name, column in frame.items():
            if name not in read:
                inputs.left_out[name] = guesses.left_out.get(name, "The rule does not read it.")
            elif name in guesses.features:
                inputs.add(name, guesses.features[name], guesses.reasons[name], name in guesses.doubtful)
            else:
                inputs.add(name, fitted_to_column(FIXED, column), _READ)
    encoded, leaves_a_number = _encoded(frame, inputs.features, parameters)
    for name in encoded:
        inputs.add(name, CATEGORY if leaves_a_number else FIXED, _ENCODED)
    return inputs


def _read_by_model(
    frame: pd.DataFrame, parts: Parts, inferred: list[Any], wanted: tuple[Any, ...] | int
) -> Collection[Any]:
    others = [name for name in frame if name != parts.label]
    if isinstance(wanted, tuple):
        # A column that is absent is left for the rule to ask for, as only it knows whether it needs it.
        return set(matched_columns(wanted, others).values()) - {None}
    readings = [inferred, [name for name in others if name not in parts.groups], others]
    readings += [[name for name in columns if is_numeric(frame[name])] for columns in readings]
    return next((columns for columns in readings if len(columns) == wanted), [])


def _listed(frame: pd.DataFrame, parts: Parts, parameters: Parameters, guessed: Collection[Any]) -> Inference:
    """Nothing is assumed but that text is a category, and so is a bare entry that the model encodes."""
    features: dict[Any, Feature] = {}
    for name, feature in (parameters.features or {}).items():
        column = find_column(frame, name, "feature")
        if column == parts.label:
            raise InputError(f"The label {column!r} cannot also be an input. Remove it from `features`.")
        if column in features:
            raise InputError(f"`features` lists the column {column!r} twice. Keep one entry.")
        if column not in parts.no_inputs:
            features[column] = fitted_to_column(feature, frame[column])
    encoded, leaves_a_number = _encoded(frame, features, parameters)
    categories = encoded if leaves_a_number else ()
    features |= {name: CATEGORY for name in categories if not features[name].model_fields_set}

    # A `guessed` entry is still a guess unless it was edited. Its range goes with a table that may be gone.
    inputs = Inference(features)
    loosely_related = cache(lambda: {each.column for each in relations(frame, features) if not each.holds})
    for name in [name for name in features if name in guessed]:
        own, found = features[name], Guess(CATEGORY, _ENCODED) if name in categories else guess(frame[name])
        if own.formula or isinstance(found, str):
            inputs.add(name, own, _FOLLOWS.format(own.formula) if own.formula else _READ)
        elif own.model_dump(exclude=_OF_THE_VALUES) == found.feature.model_dump(exclude=_OF_THE_VALUES):
            inputs.add(name, own, found.reason, found.doubtful)
        elif own.change == "none" and name in loosely_related():
            inputs.add(name, own, _HELD, doubtful=True)
    return inputs


def _encoded(
    frame: pd.DataFrame, features: Mapping[Any, Feature], parameters: Parameters
) -> tuple[set[Any], bool]:
    """The numbers that the model treats as categories, and whether another is left. People need one."""
    seen = [name for name, each in features.items() if not each.hidden]
    keys = model_categories(parameters, frame[seen])
    named = matched_columns([each for each in keys if isinstance(each, str)], seen).values()
    placed = [seen[each] for each in keys if isinstance(each, int) and each < len(seen)]
    encoded = {name for name in (*named, *placed) if name is not None and is_numeric(frame[name])}
    return encoded, any(name not in encoded and not each.categorical for name, each in features.items())


def _amend(frame: pd.DataFrame, inputs: Inference, amendments: Amendments) -> tuple[set[Any], set[Any]]:
    """Returns the inputs that were changed, and those whose way of moving is now stated."""
    features, changed = amended(inputs.features, amendments), set()
    by_column = {find_column(features, name, "feature"): keys for name, keys in amendments.items()}
    for name, keys in by_column.items():
        before, after = inputs.features[name], features[name]
        if after == before:
            continue
        if name in inputs.reasons and (before.change == "none" or before.formula) and after.change != "none":
            # Set free, it keeps to the range that the table shows, like any number that was guessed to move.
            seen = observed_range(frame[name], after)
            limits = {end: seen[end] for end in seen if end not in keys and getattr(after, end) is None}
            low, high = (bounded := after.model_copy(update=limits)).bounds
            after = bounded if low <= high else after
        features[name] = fitted_to_column(after, frame[name])
        changed.add(name)
    stated = {name for name, keys in by_column.items() if keys.keys() & _WAYS_OF_MOVING}
    inputs.features = features
    inputs.confirm(changed | stated)
    return changed, stated


def _fix_one_hot_sets(frame: pd.DataFrame, features: dict[Any, Feature]) -> list[Any]:
    """Fix the members that are free to move, so that their sets stay valid. Returns their names."""
    movable = [name for name, each in features.items() if each.change not in ("none", "fake")]
    members = {name for each in one_hot_sets(frame, features) for name in each} if movable else ()
    loose = [name for name in movable if name in members]
    for name in loose:
        if "change" in features[name].model_fields_set:
            raise InputError(
                f"The feature {name!r} is part of a one-hot set, which stands for a category. "
                'Give it change = "none", or "fake" to let people report another value.'
            )
        features[name] = features[name].model_copy(update={"change": "none"})
    return loose


def _bind_computed(frame: pd.DataFrame, inputs: Inference, stated: Collection[Any]) -> None:
    """See that no column that is computed from others moves alone, unless it is `stated` to."""
    inputs.relations = relations(frame, inputs.features)
    unbound = [each for each in inputs.relations if at_stake(each, inputs.features)]
    for each in (each for each in unbound if each.column not in stated):
        kept = inputs.features[each.column].model_dump(exclude_unset=True, exclude=_OF_THE_VALUES)
        if each.holds:
            inputs.add(
                each.column, Feature(**{**kept, "formula": each.formula}), _FOLLOWS.format(each.formula)
            )
        else:
            inputs.add(each.column, Feature(**{**kept, "change": "none"}), _HELD, doubtful=True)
