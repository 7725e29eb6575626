"""Where a scenario's people come from: a preset's law or a user's table."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gameable.core.cache import Cache, as_key
from gameable.core.errors import InputError
from gameable.core.features import Feature
from gameable.core.moves.space import refuse_hidden
from gameable.core.parameters import Parameters
from gameable.core.people.population import Source
from gameable.core.rules.names import matched_columns
from gameable.data.tables.applicants import Applicants
from gameable.data.tables.chances import UnknownOutcomes
from gameable.data.tables.checks import Concern, leaks, recorded_after_decision, small_groups
from gameable.data.tables.columns import is_numeric, quoted_list, several, spelling_notes
from gameable.data.tables.derived import derived_concerns, relations
from gameable.data.tables.inference import Inference
from gameable.data.tables.inputs import (
    Amendments,
    amended,
    model_categories,
    model_inputs,
    model_is_fitted,
    settled_inputs,
)
from gameable.data.tables.labels import NO_LABEL, read_labels
from gameable.data.tables.parts import Parts
from gameable.data.tables.reading import Table, read_table, table_from_frame
from gameable.model.presets import PRESETS


@dataclass(frozen=True, eq=False)
class Dataset:
    """A source of people, and what had to be settled to make it."""

    key: Hashable
    source: Source
    settled: Mapping[str, Any]  # parameters, spelt as in the table
    notes: tuple[str, ...] = ()
    table: Table | None = None  # with every column
    parts: Parts = field(default_factory=Parts)
    inference: Inference = field(default_factory=Inference)
    training: Applicants | None = None  # with `test_data`: the people of `data`, for the first fit
    test_table: Table | None = None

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
        key = "chances", self.key, *map(as_key, (p.learner, p.weights, p.favorable_class))
        return cache.get(
            key, lambda: replace(self, source=source.with_chances_by(self.training or source, p))
        )

    @cached_property
    def concerns(self) -> tuple[Concern, ...]:
        """Found when first asked for, so that a sweep does not pay for them."""
        source, inference = self.source, self.inference
        if not isinstance(source, Applicants):
            return ()
        fitted, features = self.training or source, source.schema.inputs
        frame, known = fitted.frame, fitted.everyone.outcome_known[0]
        found = relations(frame, features) if inference.relations is None else inference.relations
        return (
            *leaks(frame if known.all() else frame[known], features, fitted.qualified[known]),
            *recorded_after_decision(frame[list(features)], known),
            *derived_concerns(found, features, inference.reasons),
            *small_groups(self.parts.groups, source.group_sizes),
        )


def source_key(parameters: Parameters, amendments: Amendments) -> Hashable:
    """Equal for scenarios that can share a `Dataset`."""
    p = parameters
    # The user's own rule decides which of a table's columns are inputs.
    rule = None
    if p.data is not None:
        rule = model_inputs(p), p.weights is None, model_is_fitted(p), model_categories(p)
    return p.key("source"), repr((rule, amendments))


def load_table(data: Any, missing_values: Any = None) -> Table:
    words = several(missing_values)
    if isinstance(data, Table):
        return data.with_missing(words)
    return read_table(data, words) if isinstance(data, str | Path) else table_from_frame(data, words)


def preset_dataset(key: Hashable, parameters: Parameters, amendments: Amendments) -> Dataset:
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
    features = amended(amended(preset.population.features, stated), amendments)
    if category := next((name for name, each in features.items() if each.categorical), None):
        raise InputError(f"The preset's feature {category!r} is a number, so it cannot be categorical.")
    if any(each.missing_codes for each in features.values()):
        raise InputError("A preset has no missing cells, so missing_codes cannot apply. Remove it.")
    if any(each.blank != "fixed" for each in features.values()):
        raise InputError("A preset has no missing cells, so `blank` cannot apply. Remove it.")
    _refuse_hidden_inputs(features, parameters)
    return Dataset(key, preset.population(features, parameters), {"features": features})


def table_dataset(key: Hashable, parameters: Parameters, amendments: Amendments, table: Table) -> Dataset:
    p, parts = parameters, Parts.named_in(table, parameters)
    table.require(parts.read)
    learned = p.weights is None and not model_is_fitted(p)
    if parts.label == NO_LABEL and learned:
        raise InputError(
            "A rule cannot be fitted without outcomes. Say which column holds them, with `label`."
        )
    labels = read_labels(parts.labels(table.frame), p.favorable, p.unfavorable, needs_both=learned)
    inputs = settled_inputs(table, parts, p, amendments)
    _refuse_hidden_inputs(inputs.features, p)
    if all(each.categorical for each in inputs.features.values()):
        raise InputError(
            "No input is a number, so nobody could respond. Add a numeric column to the features."
        )
    source = Applicants(table, inputs.features, labels, parts, p)
    settled = {
        "label": parts.label,
        **labels.settled,
        "group": parts.groups if len(parts.groups) > 1 else next(iter(parts.groups), None),
        **parts.about_rows,
        "features": inputs.features,
        "exclude": _names(parts.excluded) or None,
        "guessed": _names(inputs.reasons),
        "missing_values": several(p.missing_values) or None,
    }
    categories = dict.fromkeys([*source.schema.categories, *parts.groups])
    notes = (*table.notes, *labels.notes, *spelling_notes(table.frame, categories), *inputs.notes)
    if p.test_data is None:
        return Dataset(key, source, settled, notes, table, parts, inputs)

    # The people are those of another table, with the inputs and coordinates of this one.
    test = load_table(p.test_data, p.missing_values)
    _check_test_table(test, [*inputs.features, *parts.read], source.schema.names)
    # No first rule is fitted to it, so it may lack either outcome, or both.
    labels = read_labels(parts.labels(test.frame), **labels.settled, needs_both=False, all_occur=False)
    judged = Applicants(test, inputs.features, labels, parts, p, like=source.schema)
    notes += tuple(f"In test_data: {note}" for note in (*test.notes, *labels.notes))
    return Dataset(key, judged, settled, notes, table, parts, inputs, source, test)


def _check_test_table(table: Table, needed: list[Any], numeric: Iterable[Any]) -> None:
    frame = table.frame
    if absent := [name for name in needed if name not in frame]:
        raise InputError(
            f"test_data lacks columns that `data` has and the scenario uses: {quoted_list(absent)}."
        )
    table.require(needed)
    if text := [name for name in numeric if not (is_numeric(frame[name]) or frame[name].isna().all())]:
        raise InputError(
            f"In test_data these do not hold numbers, as they do in `data`: {quoted_list(text)}."
        )


def _names(columns: Iterable[Any]) -> list[Any]:
    """As a scenario file can hold them. A column is found by its text too."""
    return [each if isinstance(each, str | int) else str(each) for each in columns]


def _refuse_hidden_inputs(features: Mapping[Any, Feature], parameters: Parameters) -> None:
    """A model or a card that names its columns. Weights are checked once they are matched with features."""
    any_hidden = any(each.hidden for each in features.values())
    if any_hidden and parameters.weights is None and isinstance(wanted := model_inputs(parameters), tuple):
        refuse_hidden(matched_columns(wanted, features).values(), features, "The model or card reads")
