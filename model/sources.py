"""Where a scenario's people come from: a preset's law or a user's table."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.core.population import Source
from gameable.core.schema import Feature
from gameable.core.validation import validated
from gameable.data.applicants import Applicants
from gameable.data.checks import Concern, leaks, small_groups
from gameable.data.columns import find_column, quoted_list, spelling_notes
from gameable.data.formats.grids import NO_NAMES
from gameable.data.inference import Inference, is_numeric
from gameable.data.inputs import fitted_to_column, inferred_inputs, one_hot_sets_fixed, stated_inputs
from gameable.data.labels import read_labels
from gameable.data.tables import Table, read_table, table_from_frame
from gameable.model.presets import PRESETS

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

    @property
    def group_columns(self) -> tuple[Any, ...]:
        group = self.settled.get("group")
        return () if group is None else tuple(group) if isinstance(group, list) else (group,)

    @cached_property
    def concerns(self) -> tuple[Concern, ...]:
        """Found when first asked for, so that a sweep does not pay for them."""
        source = self.source
        if not isinstance(source, Applicants) or source.frame is None:
            return ()
        fitted = self.training if isinstance(self.training, Applicants) else source
        assert fitted.frame is not None
        return (
            *leaks(fitted.frame, source.schema.features, fitted.qualified),
            *small_groups(self.group_columns, source.group_sizes),
        )


def source_key(parameters: Parameters, amendments: Amendments) -> Hashable:
    """Equal for scenarios that can share a `Dataset`."""
    p = parameters
    # The user's own rule decides which of a table's columns are inputs.
    rule = None if p.data is None else (model_inputs(p), p.weights is None)
    return p.key("source"), repr((rule, amendments))


def load_table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    return read_table(data) if isinstance(data, str | Path) else table_from_frame(data)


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
    stated = {name: each.model_dump(exclude_unset=True) for name, each in (parameters.features or {}).items()}
    features = _amended(_amended(preset.population.features, stated), amendments)
    if category := next((name for name, each in features.items() if each.categorical), None):
        raise InputError(f"The preset's feature {category!r} is a number, so it cannot be categorical.")
    if any(each.missing_codes for each in features.values()):
        raise InputError("A preset has no missing cells, so missing_codes cannot apply. Remove it.")
    if any(each.blank != "fixed" for each in features.values()):
        raise InputError("A preset has no missing cells, so `blank` cannot apply. Remove it.")
    return Dataset(key, preset.population(features, parameters), {"features": features})


def _from_table(key: Hashable, parameters: Parameters, amendments: Amendments, table: Table) -> Dataset:
    frame, p = table.frame, parameters
    if p.label is None:
        columns = ", ".join(str(name) for name in frame.columns[:40])
        raise InputError(f"Say which column holds the outcome, with `label`. The table has: {columns}.")
    try:
        label = find_column(frame.columns, p.label, "label")
    except InputError as error:
        causes = [note for note in table.notes if note.startswith(NO_NAMES)]
        raise InputError(" ".join([str(error), *causes])) from None
    group = None if p.group is None else find_column(frame.columns, p.group, "group")
    if group == label:
        raise InputError(f"The column {label!r} cannot be both the label and the group.")
    labels = read_labels(frame[label], p.favorable, needs_both=p.weights is None)
    if p.features is None:
        inputs = inferred_inputs(frame, label, group, model_inputs(p))
    else:
        inputs = stated_inputs(frame, label, p.features)
    features = _amended(inputs.features, amendments)
    changed = [name for name, each in features.items() if each != inputs.features[name]]
    features |= {name: fitted_to_column(features[name], frame[name]) for name in changed}
    one_hot = one_hot_sets_fixed(frame, features) if p.features is not None or changed else {}
    features |= one_hot
    if all(each.categorical for each in features.values()):
        raise InputError(
            "No input is a number, so nobody could respond. Add a numeric column to the features."
        )
    reasons = {name: why for name, why in inputs.reasons.items() if name not in changed}
    groups = None if group is None else frame[group]
    source = Applicants(
        frame, features, frame[label], labels, groups, standardize=bool(p.standardize), outcome=p.outcome
    )
    settled = {"label": label, "favorable": labels.favorable, "group": group, "features": features}
    categories = dict.fromkeys([*source.schema.categories, *([] if group is None else [group])])
    notes = (*table.notes, *labels.notes, *spelling_notes(frame, categories))
    if one_hot:
        notes += (f"Kept fixed, so that one-hot sets stay valid: {quoted_list(list(one_hot))}.",)
    dataset = Dataset(
        key,
        source,
        settled,
        notes,
        table,
        Inference(features, reasons, inputs.left_out, inputs.doubtful & set(reasons)),
    )
    return dataset if p.test_data is None else _judged_on(load_table(p.test_data), dataset, p)


def _judged_on(table: Table, training: Dataset, parameters: Parameters) -> Dataset:
    """The people of another table, with the inputs and coordinates of the one that the rule is fitted to."""
    frame, schema, settled = table.frame, training.source.schema, training.settled
    needed = [*schema.features, settled["label"], *([] if settled["group"] is None else [settled["group"]])]
    if absent := [name for name in needed if name not in frame.columns]:
        raise InputError(
            f"test_data lacks columns that `data` has and the scenario uses: {quoted_list(absent)}."
        )
    if text := [name for name in schema.names if not (is_numeric(frame[name]) or frame[name].isna().all())]:
        raise InputError(
            f"In test_data these do not hold numbers, as they do in `data`: {quoted_list(text)}."
        )
    label = frame[settled["label"]]
    source = Applicants(
        frame,
        schema.features,
        label,
        read_labels(label, settled["favorable"], needs_both=True),
        None if settled["group"] is None else frame[settled["group"]],
        standardize=bool(parameters.standardize),
        outcome=parameters.outcome,
        like=schema,
    )
    notes = (*training.notes, *(f"In test_data: {note}" for note in table.notes))
    return replace(training, source=source, notes=notes, training=training.source, test_table=table)


def model_inputs(parameters: Parameters) -> tuple[Any, ...] | int:
    """The names of the columns that the user's own rule reads, or failing that their number."""
    if isinstance(parameters.weights, dict):
        return tuple(parameters.weights)
    if parameters.weights is not None:
        return len(parameters.weights)
    names = getattr(parameters.learner, "feature_names_in_", None)
    # LightGBM makes up names for the columns of an array.
    if names is not None and str(names[0]) != "Column_0":
        return tuple(names)
    return int(getattr(parameters.learner, "n_features_in_", 0)) or ()


def _amended(features: Mapping[Any, Feature], amendments: Amendments) -> dict[Any, Feature]:
    amended = dict(features)
    for name, changes in amendments.items():
        column = find_column(features, name, "feature")
        kept = {} if changes.get("categorical") is True else amended[column].model_dump(exclude_unset=True)
        amended |= validated({"features": {column: {**kept, **changes}}}).features or {}
    return amended
