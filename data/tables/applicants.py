"""A user's table as the source of a model's people: its groups and the model of its outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, PerFeature, PerPerson, Vector, dot
from gameable.core.errors import InputError
from gameable.core.features import Feature
from gameable.core.logistic import fit_logistic, logistic
from gameable.core.outcomes import given_chance
from gameable.core.people.frames import Cases, Indicators, design_matrix, numeric_values
from gameable.core.people.population import Arrivals, Source
from gameable.core.people.schema import Schema
from gameable.core.streams import generator
from gameable.data.tables.columns import plain
from gameable.data.tables.inference import one_hot_sets
from gameable.data.tables.labels import Labels

MAX_GROUPS = 100
NO_GROUP = "(missing)"
_AND = " / "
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
        indicators, numeric = Indicators.of(source), len(source.schema.names)
        inputs = design_matrix(
            _outcome_inputs(source, everyone.start[0, rows]), indicators and indicators.by_row[rows]
        )
        coefficients, intercept = fit_logistic(inputs, qualified[rows])
        offsets = None if indicators is None else indicators.by_row @ coefficients[numeric:]
        return cls(source, coefficients[:numeric], intercept, offsets)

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
    """`label` and `group` are whole columns of `frame`, which `features` picks the inputs from.

    `outcome` is a law that the user gives, and `like` the schema whose coordinates to take.
    """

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
        outcome: Any = None,
        knockouts: Sequence[str] = (),
        like: Schema | None = None,
    ) -> None:
        self.frame: pd.DataFrame | None = frame
        self._given = outcome
        self.table: pd.DataFrame | None = frame[list(features)]
        self.size = len(frame)
        self.outcomes = plain(label.iloc[labels.qualified.argmin()]), labels.favorable
        by_column = numeric_values(frame, features)
        self.schema = Schema.of(
            features,
            by_column,
            standardize=standardize,
            frame=frame,
            one_hot=_faked_sets(frame, features),
            knockouts=knockouts,
            like=like,
        )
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

    @property
    def qualified(self) -> Column:
        return self._everyone.qualified[0]

    @property
    def group_sizes(self) -> dict[Any, int]:
        codes = self._everyone.group
        return {} if codes is None else dict(zip(self.groups, np.bincount(codes[0]).tolist(), strict=True))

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
        if self._given is None or rows is None:
            return self.outcome_model.chance(real, rows)
        rows, everyone = (
            np.broadcast_to(rows, np.broadcast_shapes(rows.shape, real.shape[:-1])),
            self._everyone,
        )
        cases = Cases(self, everyone.values[0, rows.ravel()], rows.ravel())
        change = (real - everyone.start[0, rows]).reshape(cases.values.shape)
        table = cases.changed(self.schema.space.moved(cases.values, change)).frame()
        return given_chance(self._given, table, self.outcomes[1]).reshape(rows.shape)

    @cached_property
    def outcome_model(self) -> OutcomeModel:
        return OutcomeModel.fitted(self, self._everyone)

    def reuse_outcome_model(self, other: Source) -> None:
        """Take the one that `other` has fitted, if the two differ only in their checks."""
        if not (isinstance(other, Applicants) and "outcome_model" in vars(other)):
            return
        if (
            self.frame is other.frame
            and _without_checks(self.schema) == _without_checks(other.schema)
            and np.array_equal(self.qualified, other.qualified)
        ):
            self.outcome_model = replace(other.outcome_model, source=self)


def _without_checks(schema: Schema) -> list[Any]:
    checks = {"check_rate", "catch_rate", "check_cost"}
    features = [(name, each.model_dump(exclude=checks)) for name, each in schema.features.items()]
    return [features, *(each.tolist() for each in (schema.median, schema.spread, schema.center, schema.unit))]


def _faked_sets(frame: pd.DataFrame, features: Mapping[Any, Feature]) -> list[list[Any]]:
    faked = any(each.change == "fake" and not each.categorical for each in features.values())
    return (
        one_hot_sets(frame, [name for name, each in features.items() if not each.categorical])
        if faked
        else []
    )


def group_column(frame: pd.DataFrame, names: Sequence[Any]) -> pd.Series | None:
    """Each row's group. Those of several columns are their combinations, such as `female / north`."""
    if len(names) < 2:
        return frame[names[0]] if names else None
    parts = [
        np.array([str(each) for each in values], dtype=object)[codes]
        for values, codes in (_groups(frame[name]) for name in names)
    ]
    combined = reduce(lambda left, right: left + _AND + right, parts)
    return pd.Series(combined, index=frame.index, name=_AND.join(map(str, names)))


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
