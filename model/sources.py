"""Where a scenario's people come from: a preset's law or a user's table."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gameable.core.cache import Cache, as_key
from gameable.core.errors import InputError
from gameable.core.features import Feature
from gameable.core.moves.space import refuse_hidden
from gameable.core.parameters import Parameters
from gameable.core.people.population import Source
from gameable.core.people.schema import Schema
from gameable.core.rules.black_box.adapter import input_count, input_names
from gameable.core.rules.black_box.encoders import encoded_inputs
from gameable.core.rules.names import matched_columns
from gameable.core.validation import validated
from gameable.data.tables.applicants import Applicants
from gameable.data.tables.chances import UnknownOutcomes, recorded_after_decision
from gameable.data.tables.checks import Concern, leaks, small_groups
from gameable.data.tables.columns import (
    find_column,
    find_columns,
    folded,
    is_numeric,
    quoted_list,
    several,
    spelling_notes,
)
from gameable.data.tables.derived import Relation, derived_concerns
from gameable.data.tables.formats.grids import NO_NAMES
from gameable.data.tables.inference import ENCODED, FREE_TEXT, Guess, Inference, guess, observed_range
from gameable.data.tables.inputs import (
    WAYS_OF_MOVING,
    encoded_columns,
    fitted_to_column,
    inferred_inputs,
    one_hot_sets_fixed,
    stated_inputs,
    unstated_relations,
    with_formulas,
)
from gameable.data.tables.labels import NO_LABEL, Labels, no_labels, read_labels
from gameable.data.tables.reading import Table, read_table, table_from_frame
from gameable.data.tables.row_numbers import read_chances, read_weights
from gameable.model.presets import PRESETS

_ABOUT_ROWS = ("sample_weight", "outcome")  # these may name a column, which is then no input

Amendments = Mapping[Any, Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A source of people, and what had to be settled to make it."""

    key: Hashable
    source: Source
    settled: Mapping[str, Any]  # parameters, spelt as in the table
    notes: tuple[str, ...] = ()
    table: Table | None = None  # with every column
    inference: Inference | None = None  # its `reasons` omit features that the user stated
    training: Source | None = None  # with `test_data`: the people of `data`, whom the first rule is fitted to
    test_table: Table | None = None
    relations: tuple[Relation, ...] | None = None  # among the inputs, if they have been looked for

    @property
    def group_columns(self) -> tuple[Any, ...]:
        group = self.settled.get("group")
        return () if group is None else tuple(group) if isinstance(group, list) else (group,)

    @property
    def unknown_outcomes(self) -> UnknownOutcomes | None:
        """None if every outcome is known."""
        return self.source.unknown_outcomes if isinstance(self.source, Applicants) else None

    def applicants(self, n_people: int) -> float:
        """How many applicants so many people stand for. Only a whole table's rows keep their weights."""
        whole = isinstance(self.source, Applicants) and n_people == self.source.size
        weight = self.source.draw(0, n_people).weight if whole else None
        return n_people if weight is None else float(weight.sum())

    def with_chances(self, parameters: Parameters, cache: Cache) -> "Dataset":
        """With the rule of these complete `parameters` to give the chances of any unknown outcomes."""
        source, p = self.source, parameters
        if not isinstance(source, Applicants) or source.everyone.arrivals.known is None:
            return self
        fitted_to = self.training if isinstance(self.training, Applicants) else source
        key = "chances", self.key, *map(as_key, (p.learner, p.weights, p.favorable_class))
        return cache.get(key, lambda: replace(self, source=source.with_chances_by(fitted_to, p)))

    @cached_property
    def concerns(self) -> tuple[Concern, ...]:
        """Found when first asked for, so that a sweep does not pay for them."""
        source = self.source
        if not isinstance(source, Applicants) or source.frame is None:
            return ()
        fitted = self.training if isinstance(self.training, Applicants) else source
        assert fitted.frame is not None
        features, guessed = source.schema.inputs, self.inference.reasons if self.inference else ()
        found = unstated_relations(fitted.frame, features) if self.relations is None else self.relations
        known = fitted.everyone.outcome_known[0]
        return (
            *leaks(fitted.frame if known.all() else fitted.frame[known], features, fitted.qualified[known]),
            *recorded_after_decision(fitted.frame[list(features)], known),
            *derived_concerns(found, features, guessed),
            *small_groups(self.group_columns, source.group_sizes),
        )


def source_key(parameters: Parameters, amendments: Amendments) -> Hashable:
    """Equal for scenarios that can share a `Dataset`."""
    p = parameters
    # The user's own rule decides which of a table's columns are inputs.
    rule = None if p.data is None else (model_inputs(p), p.weights is None, _is_fitted(p), _encoded(p))
    return p.key("source"), repr((rule, amendments))


def load_table(data: Any, missing_values: Any = None) -> Table:
    words = several(missing_values)
    if isinstance(data, Table):
        return data.with_missing(words)
    return read_table(data, words) if isinstance(data, str | Path) else table_from_frame(data, words)


def dataset_of(parameters: Parameters, amendments: Amendments, table: Table | None) -> Dataset:
    key = source_key(parameters, amendments)
    if table is None:
        return _generated(key, parameters, amendments)
    return _from_table(key, parameters, amendments, table)


def _generated(key: Hashable, parameters: Parameters, amendments: Amendments) -> Dataset:
    preset = PRESETS[str(parameters.preset)]
    if parameters.group not in (None, preset.settings.get("group")):
        raise InputError(
            f"The preset {parameters.preset} has no column {parameters.group!r}. Give `data`, or name two or "
            "more `groups`, among which the people are then split evenly."
        )
    if not preset.population.groups and len(parameters.groups or ()) == 1:
        raise InputError(
            f"The preset {parameters.preset} has no groups of its own. Name two or more in `groups`, and the "
            "people are split evenly among them; a group's entry may be empty."
        )
    if isinstance(parameters.outcome, str):
        raise InputError(f"A preset has no column {parameters.outcome!r} to be the `outcome`. Give `data`.")
    stated = {name: each.model_dump(exclude_unset=True) for name, each in (parameters.features or {}).items()}
    features = _amended(_amended(preset.population.features, stated), amendments)
    if category := next((name for name, each in features.items() if each.categorical), None):
        raise InputError(f"The preset's feature {category!r} is a number, so it cannot be categorical.")
    if any(each.missing_codes for each in features.values()):
        raise InputError("A preset has no missing cells, so missing_codes cannot apply. Remove it.")
    if any(each.blank != "fixed" for each in features.values()):
        raise InputError("A preset has no missing cells, so `blank` cannot apply. Remove it.")
    _refuse_hidden_inputs(features, parameters)
    return Dataset(key, preset.population(features, parameters), {"features": features})


def _from_table(key: Hashable, parameters: Parameters, amendments: Amendments, table: Table) -> Dataset:
    p = parameters
    label, groups, excluded = _named_columns(table, p)
    about_rows = _columns_about_rows(table, p, [label, *groups])
    table.require([label, *groups, *about_rows.values()])
    learned = p.weights is None and not _is_fitted(p)
    if label == NO_LABEL and learned:
        raise InputError(
            "A rule cannot be fitted without outcomes. Say which column holds them, with `label`."
        )
    labels = _labels(table, label, p.favorable, unfavorable=p.unfavorable, needs_both=learned)
    group = groups if len(groups) > 1 else next(iter(groups), None)
    no_inputs = dict.fromkeys(excluded, "exclude") | {column: name for name, column in about_rows.items()}
    inputs = _inputs_with_hidden(table.frame, label, group, no_inputs, p, amendments)
    # Numbers with a few words among them look like free text, and must not be dropped as such.
    unread = [name for name, why in inputs.left_out.items() if why.startswith(FREE_TEXT)]
    table.require([*inputs.features, *unread])
    inputs, stated, one_hot = _with_amendments(table.frame, inputs, amendments, listed=p.features is not None)
    inputs, found = with_formulas(table.frame, inputs, stated, listed=p.features is not None)
    if p.guessed is not None:
        inputs = _only_guesses(inputs, _guessed(table.frame, p) or ())
    features = inputs.features
    _refuse_hidden_inputs(features, p)
    if all(each.categorical for each in features.values()):
        raise InputError(
            "No input is a number, so nobody could respond. Add a numeric column to the features."
        )
    source = _applicants(table, features, labels, groups, about_rows, p)
    table.require(source.schema.space.other_columns)
    settled = {"label": label, **labels.settled, "group": group, "features": features, **about_rows}
    settled |= {"exclude": _names(excluded) or None, "guessed": _names(inputs.reasons)}
    settled["missing_values"] = several(p.missing_values) or None
    categories = dict.fromkeys([*source.schema.categories, *groups])
    notes = (*table.notes, *labels.notes, *spelling_notes(table.frame, categories))
    notes += tuple(_placeholder_notes(inputs))
    if one_hot:
        notes += (f"Kept fixed, so that one-hot sets stay valid: {quoted_list(one_hot)}.",)
    dataset = Dataset(key, source, settled, notes, table, inputs, relations=found)
    return (
        dataset if p.test_data is None else _judged_on(load_table(p.test_data, p.missing_values), dataset, p)
    )


def _named_columns(table: Table, parameters: Parameters) -> tuple[Any, list[Any], list[Any]]:
    """The label, the columns that make the groups, and those that are excluded."""
    columns, p = table.frame.columns, parameters
    if p.label is None:
        listing = ", ".join(str(name) for name in columns[:40])
        raise InputError(f"Say which column holds the outcome, with `label`. The table has: {listing}.")
    try:
        label = NO_LABEL if p.label == NO_LABEL else find_column(columns, p.label, "label")
    except InputError as error:
        causes = [note for note in table.notes if note.startswith(NO_NAMES)]
        raise InputError(" ".join([str(error), *causes])) from None
    groups, excluded = find_columns(columns, p.group, "group"), find_columns(columns, p.exclude, "excluded")
    if label in groups:
        raise InputError(f"The column {label!r} cannot be both the label and the group.")
    if label in excluded:
        raise InputError(
            f"The column {label!r} is the label, which is never an input. Remove it from `exclude`."
        )
    return label, groups, excluded


def _names(columns: Iterable[Any]) -> list[Any]:
    """As a scenario file can hold them. A column is found by its text too."""
    return [each if isinstance(each, str | int) else str(each) for each in columns]


def _columns_about_rows(table: Table, parameters: Parameters, taken: Collection[Any]) -> dict[str, Any]:
    """By parameter, the column that it names. That may be none of those `taken` for the label and groups."""
    found: dict[str, Any] = {}
    for name in _ABOUT_ROWS:
        if isinstance(given := getattr(parameters, name), str | int | float):
            column = find_column(table.frame.columns, given, name)
            if column in (*taken, *found.values()):
                raise InputError(f"The column {column!r} has another part already, so it cannot be `{name}`.")
            found[name] = column
    return found


def _labels(table: Table, label: Any, favorable: Any, **options: Any) -> Labels:
    if label == NO_LABEL:
        return no_labels(len(table.frame), next(iter(several(favorable)), None))
    return read_labels(table.frame[label], favorable, **options)


def _inputs_with_hidden(
    frame: pd.DataFrame,
    label: Any,
    group: Any,
    excluded: Mapping[Any, str],
    parameters: Parameters,
    amendments: Amendments,
) -> Inference:
    """A column that is said to be hidden is a feature, though the user's rule does not read it."""
    hidden = [
        find_column(frame.columns, name, "feature") for name, each in amendments.items() if each.get("hidden")
    ]
    if taken := [name for name in hidden if name == label or name in excluded]:
        raise InputError(f"The column {taken[0]!r} is the label or is left out, so it cannot be hidden.")
    inferred = hidden and parameters.features is None
    inputs = _inputs(frame.drop(columns=hidden) if inferred else frame, label, group, excluded, parameters)
    for name in (name for name in hidden if name not in inputs.features):
        found = guess(frame[name])
        inputs.features[name] = fitted_to_column(
            Feature() if isinstance(found, str) else found.feature, frame[name]
        )
    return inputs


def _refuse_hidden_inputs(features: Mapping[Any, Feature], parameters: Parameters) -> None:
    """A model or a card that names its columns. Weights are checked once they are matched with features."""
    hidden = [name for name, each in features.items() if each.hidden]
    if hidden and parameters.weights is None and isinstance(wanted := model_inputs(parameters), tuple):
        refuse_hidden(matched_columns(wanted, features).values(), features, "The model or card reads")


def _inputs(
    frame: pd.DataFrame, label: Any, group: Any, excluded: Mapping[Any, str], parameters: Parameters
) -> Inference:
    """`excluded` has, for each column that is no input, the parameter that says so."""
    p, wanted = parameters, model_inputs(parameters)
    if isinstance(wanted, tuple) and excluded:
        read = matched_columns(wanted, list(frame.columns)).values()
        if needed := [name for name in excluded if name in read]:
            raise InputError(
                f"The rule reads {quoted_list(needed)}, so `{excluded[needed[0]]}` cannot leave that out. "
                "Give a rule that was made without it."
            )

    def settled(encoded: Collection[Any]) -> Inference:
        if p.features is None:
            kept = frame.drop(columns=list(excluded)) if excluded else frame
            return inferred_inputs(kept, label, group, wanted, encoded)
        listed = {
            name: each
            for name, each in p.features.items()
            if not excluded or find_column(frame.columns, name, "feature") not in excluded
        }
        return stated_inputs(frame, label, listed, encoded, _guessed(frame, p))

    inputs = settled(())
    seen = [name for name, each in inputs.features.items() if not each.hidden]
    encoded = encoded_columns(frame, seen, _encoded(p, frame[seen]))
    # People need one number to stand on, even if it is fixed.
    if encoded and any(
        name not in encoded and not each.categorical for name, each in inputs.features.items()
    ):
        inputs = settled(encoded)
    elif encoded and p.features is None:
        for name in encoded:
            inputs.add(name, Guess(Feature(change="none"), ENCODED))
    inputs.left_out.update({column: f"It is named in `{name}`." for column, name in excluded.items()})
    return inputs


def _guessed(frame: pd.DataFrame, parameters: Parameters) -> set[Any] | None:
    """A name may outlive its column or its entry, so one that is not found does no harm."""
    if parameters.guessed is None:
        return None
    names = set(map(folded, several(parameters.guessed)))
    return {name for name in frame.columns if folded(name) in names}


def _only_guesses(inputs: Inference, names: Collection[Any]) -> Inference:
    reasons = {name: why for name, why in inputs.reasons.items() if name in names}
    return replace(inputs, reasons=reasons, doubtful=inputs.doubtful & set(reasons))


def _with_amendments(
    frame: pd.DataFrame, inputs: Inference, amendments: Amendments, *, listed: bool
) -> tuple[Inference, set[Any], list[Any]]:
    """The inputs, those whose way of moving is now stated, and one-hot columns that were made fixed."""
    features = _amended(inputs.features, amendments)
    by_column = {find_column(features, name, "feature"): each for name, each in amendments.items()}
    changed = [name for name in by_column if features[name] != inputs.features[name]]
    for name in changed:
        before, after = inputs.features[name], features[name]
        was_held = before.change == "none" or before.formula
        if name in inputs.reasons and was_held and after.change != "none":
            after = _within(after, observed_range(frame[name], after), by_column[name])
        features[name] = fitted_to_column(after, frame[name])
    one_hot = one_hot_sets_fixed(frame, features) if listed or changed else {}
    stated = {name for name, each in by_column.items() if not WAYS_OF_MOVING.isdisjoint(each)}
    guesses = set(inputs.reasons) - {*changed, *stated}
    return _only_guesses(replace(inputs, features=features | one_hot), guesses), stated, list(one_hot)


def _within(feature: Feature, seen: dict[str, float], stated: Collection[str]) -> Feature:
    """The feature with the limits that were `seen`, where it has none and none were `stated`."""
    limits = {
        key: value for key, value in seen.items() if key not in stated and getattr(feature, key) is None
    }
    bounded = feature.model_copy(update=limits)
    return (
        feature
        if limits and bounded.min is not None and bounded.max is not None and bounded.min > bounded.max
        else bounded
    )


def _placeholder_notes(inputs: Inference) -> Iterator[str]:
    """Whole codes are common, and are among the assumptions. A fractional one would surprise."""
    for name in inputs.reasons:
        if odd := [each for each in inputs.features[name].missing_codes if each != int(each)]:
            yield f"In {name!r}, {quoted_list(odd)} is taken to stand for no value."


def _applicants(
    table: Table,
    features: Mapping[Any, Feature],
    labels: Labels,
    groups: Sequence[Any],
    about_rows: Mapping[str, Any],
    parameters: Parameters,
    like: Schema | None = None,
) -> Applicants:
    p, frame = parameters, table.frame
    if _is_fitted(p) and (
        written := [name for name in table.as_written if name in features and features[name].categorical]
    ):
        frame = frame.copy(deep=False)
        for name in written:
            frame[name] = table.as_written[name]
    return Applicants(
        frame,
        features,
        labels,
        table.frame[list(groups)],
        standardize=bool(p.standardize),
        weight=read_weights(frame[about_rows["sample_weight"]]) if "sample_weight" in about_rows else None,
        outcome=read_chances(frame[about_rows["outcome"]]) if "outcome" in about_rows else p.outcome,
        knockouts=p.knockouts or (),
        like=like,
    )


def _judged_on(whole: Table, training: Dataset, parameters: Parameters) -> Dataset:
    """The people of another table, with the inputs and coordinates of the one that the rule is fitted to."""
    frame, schema, settled = whole.frame, training.source.schema, training.settled
    label, groups = settled["label"], training.group_columns
    about_rows = {name: settled[name] for name in _ABOUT_ROWS if name in settled}
    needed = [*schema.features, *([] if label == NO_LABEL else [label]), *groups, *about_rows.values()]
    if absent := [name for name in needed if name not in frame.columns]:
        raise InputError(
            f"test_data lacks columns that `data` has and the scenario uses: {quoted_list(absent)}."
        )
    whole.require(needed)
    if text := [name for name in schema.names if not (is_numeric(frame[name]) or frame[name].isna().all())]:
        raise InputError(
            f"In test_data these do not hold numbers, as they do in `data`: {quoted_list(text)}."
        )
    # No first rule is fitted to this table, so it may lack either outcome, or both.
    labels = _labels(
        whole,
        label,
        settled["favorable"],
        unfavorable=settled["unfavorable"],
        needs_both=False,
        all_occur=False,
    )
    source = _applicants(whole, schema.features, labels, groups, about_rows, parameters, schema)
    notes = (*training.notes, *(f"In test_data: {note}" for note in (*whole.notes, *labels.notes)))
    return replace(training, source=source, notes=notes, training=training.source, test_table=whole)


def _encoded(parameters: Parameters, inputs: pd.DataFrame | None = None) -> tuple[Any, ...]:
    return encoded_inputs(parameters.learner, inputs) if parameters.weights is None else ()


def _is_fitted(parameters: Parameters) -> bool:
    """Whether the rule is a model of the user's, which has met the cells as they were written."""
    signs = ("feature_names_in_", "n_features_in_", "classes_")
    return parameters.weights is None and any(hasattr(parameters.learner, each) for each in signs)


def model_inputs(parameters: Parameters) -> tuple[Any, ...] | int:
    """The names of the columns that the user's own rule reads, or failing that their number."""
    if isinstance(parameters.weights, dict):
        return tuple(parameters.weights)
    if parameters.weights is not None:
        return len(parameters.weights)
    return input_names(parameters.learner) or input_count(parameters.learner) or ()


def _amended(features: Mapping[Any, Feature], amendments: Amendments) -> dict[Any, Feature]:
    amended = dict(features)
    for name, changes in amendments.items():
        column = find_column(features, name, "feature")
        kept = {} if changes.get("categorical") is True else amended[column].model_dump(exclude_unset=True)
        amended |= validated({"features": {column: {**kept, **changes}}}).features or {}
    return amended
