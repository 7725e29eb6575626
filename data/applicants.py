"""A user's table as the source of a model's people: its inputs, its groups and the model of its outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, PerFeature, PerPerson, Vector, dot
from gameable.core.black_box.adapter import matched_columns
from gameable.core.errors import InputError
from gameable.core.frames import design_matrix, numeric_values, split_coefficients
from gameable.core.logistic import fit_logistic, logistic
from gameable.core.population import Arrivals, Source
from gameable.core.schema import Feature, Schema
from gameable.core.streams import generator
from gameable.data.columns import find_column, plain
from gameable.data.inference import Inference, infer_features, is_numeric, one_hot_columns, recognised
from gameable.data.labels import Labels

MAX_GROUPS = 100
NO_GROUP = "(missing)"
_MAX_FITTED_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """Logistic in the arcsinh of each standardized feature, so that outliers do not steer it."""

    source: Source
    weights: Vector
    intercept: float
    offsets: Column | None

    @classmethod
    def fitted(cls, source: Source, everyone: Arrivals) -> Self:
        qualified = everyone.qualified[0]
        rows = np.arange(len(qualified))
        if len(rows) > _MAX_FITTED_ROWS:
            sample = np.random.default_rng(0).choice(rows, _MAX_FITTED_ROWS, replace=False)
            rows = np.union1d(sample, [qualified.argmin(), qualified.argmax()])
        inputs = design_matrix(_outcome_inputs(source, everyone.start[0, rows]), source, rows)
        coefficients, intercept = fit_logistic(inputs, qualified[rows])
        weights, offsets = split_coefficients(coefficients, source)
        return cls(source, weights, intercept, offsets)

    def chance(self, real: PerFeature, rows: PerPerson | None) -> PerPerson:
        log_odds = dot(self.weights, _outcome_inputs(self.source, real)) + self.intercept
        return logistic(log_odds if self.offsets is None else log_odds + self.offsets[rows])


def _outcome_inputs(source: Source, features: PerFeature) -> PerFeature:
    """The same whatever `standardize` and `unit` say, as those describe effort and not outcomes."""
    schema = source.schema
    inputs = features - (schema.median - schema.center) / schema.unit
    inputs *= schema.unit / schema.spread
    return np.arcsinh(inputs, out=inputs)


class Applicants:
    """`label` and `group` are whole columns of `frame`, which `features` picks the inputs from."""

    fresh_luck = False

    def __init__(
        self,
        frame: pd.DataFrame,
        features: Mapping[Any, Feature],
        label: pd.Series,
        labels: Labels,
        group: pd.Series | None,
        *,
        standardize: bool,
    ) -> None:
        self.table: pd.DataFrame | None = frame[list(features)]
        self.size = len(frame)
        self.outcomes = plain(label.iloc[labels.qualified.argmin()]), labels.favorable
        by_column = numeric_values(frame, features)
        self.schema = Schema.of(features, by_column, standardize=standardize)
        self.groups: tuple[Any, ...]
        self.groups, codes = ((), None) if group is None else _groups(group)
        missing = np.isnan(by_column)
        self._everyone = Arrivals(
            by_column[None],
            self.schema.coordinates(by_column)[None],
            labels.qualified[None],
            None if codes is None else codes[None],
            np.arange(self.size)[None],
            np.ascontiguousarray(missing)[None] if missing.any() else None,
        )

    def draw(self, seed: int, count: int) -> Arrivals:
        if count == self.size:
            return self._everyone
        return self._everyone.only(np.sort(generator(seed, "sample").choice(self.size, count, replace=False)))

    def newcomers(self, random: np.random.Generator, count: int, group: Column | None) -> Arrivals:
        if group is None:
            return self._everyone.only(random.integers(self.size, size=count))
        assert self._everyone.group is not None
        codes = np.ravel(self._everyone.group)
        sizes = np.bincount(codes)
        places = (np.cumsum(sizes) - sizes)[group] + random.integers(sizes[group])
        return self._everyone.only(np.argsort(codes, kind="stable")[places])

    def chance(self, real: PerFeature, rows: PerPerson | None) -> PerPerson:
        return self.outcome_model.chance(real, rows)

    @cached_property
    def outcome_model(self) -> OutcomeModel:
        return OutcomeModel.fitted(self, self._everyone)


def _groups(column: pd.Series) -> tuple[tuple[Any, ...], Column]:
    codes, values = pd.factorize(column)
    if len(values) > MAX_GROUPS:
        raise InputError(
            f"The group column {column.name!r} has {len(values):,} different values, and the limit is "
            f"{MAX_GROUPS}. Put them in bands, or choose another column."
        )
    names = [_name(value) for value in values]
    order = sorted(range(len(names)), key=lambda code: (isinstance(names[code], str), names[code]))
    # The code of a missing cell is -1, which picks the last place.
    places = np.append(np.argsort(order), len(order)).astype(np.int64)
    return (*(names[code] for code in order), *([NO_GROUP] if codes.min() < 0 else [])), places[codes]


def _name(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)  # one missing cell makes floats of a column of codes
    return value if isinstance(value, str | int | float) else str(value)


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
    movable = [name for name, each in features.items() if each.change != "none"]
    members = one_hot_columns(frame, features) if movable else set()
    fixed = {}
    for name in (name for name in movable if name in members):
        if "change" in features[name].model_fields_set:
            raise InputError(
                f"The feature {name!r} is part of a one-hot set, which stands for a category and never "
                'changes. Give it change = "none".'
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
    )


def fitted_to_column(feature: Feature, column: pd.Series) -> Feature:
    """The feature, made a fixed category if that is what its column holds."""
    if not feature.categorical and (is_numeric(column) or column.isna().all()):
        return feature
    stated = feature.model_dump(exclude_unset=True, exclude={"categorical"})
    usual = Feature(change="none").model_dump()
    if clash := next((key for key, value in stated.items() if value != usual[key]), None):
        raise InputError(
            f"The feature {column.name!r} is a category, which never changes, so {clash} = {stated[clash]!r} "
            "cannot apply. Remove that, or turn the column into numbers."
        )
    return Feature(change="none", categorical=True)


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
