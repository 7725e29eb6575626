"""A user's table as the source of a model's people: their groups, weights and outcomes."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson
from gameable.core.counting import drawn
from gameable.core.features import Feature
from gameable.core.outcomes import OutcomeLaw
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases, numeric_values, with_columns
from gameable.core.people.population import Arrivals, People, Source
from gameable.core.people.schema import Schema
from gameable.core.rules.training import Training
from gameable.core.streams import generator
from gameable.data.tables.chances import OutcomeModel, UnknownOutcomes
from gameable.data.tables.groups import coded_groups, group_column
from gameable.data.tables.inference import one_hot_sets
from gameable.data.tables.inputs import model_is_fitted
from gameable.data.tables.labels import Labels
from gameable.data.tables.parts import Parts
from gameable.data.tables.reading import Table

_SURE = 1e-12  # how near to 0 or 1 a chance may be, so that its log odds are finite


class Applicants:
    """A `Source` with a person for each row. `like` is the schema whose coordinates to take."""

    fresh_luck = False
    unknown_outcomes: UnknownOutcomes | None = None  # see `with_chances_by`

    def __init__(
        self,
        table: Table,
        features: Mapping[Any, Feature],
        labels: Labels,
        parts: Parts,
        parameters: Parameters,
        like: Schema | None = None,
    ) -> None:
        frame, p = table.frame, parameters
        categories = [name for name, each in features.items() if each.categorical]
        if model_is_fitted(p) and (written := table.as_written.keys() & categories):
            frame = with_columns(frame, {name: table.as_written[name] for name in written})
        self.frame, self.table, self.size = frame, frame[list(features)], len(frame)
        self.outcomes = labels.unfavorable, labels.favorable
        weight, self._stated = parts.weights(frame), parts.chances(frame)
        by_column = numeric_values(frame, features)
        faked = any(each.change == "fake" and not each.categorical for each in features.values())
        self.schema = Schema.from_features(
            features,
            by_column,
            standardize=bool(p.standardize),
            frame=frame,
            one_hot=one_hot_sets(frame, features.keys() - categories) if faked else (),
            knockouts=p.knockouts or (),
            like=like,
            weight=weight,
        )
        table.require(self.schema.space.other_columns)
        self._group_columns, self._law = table.frame[list(parts.groups)], None
        if p.outcome is not None and self._stated is None:
            self._law = OutcomeLaw(p.outcome, labels.favorable, self.table, self._group_columns, categories)
        group = group_column(table.frame, parts.groups)
        self.groups: tuple[Any, ...]
        self.groups, codes = ((), None) if group is None else coded_groups(group)
        missing = np.isnan(by_column)
        self._everyone = Arrivals(
            by_column[None],
            self.schema.coordinates(by_column)[None],
            labels.qualified[None],
            None if codes is None else codes[None],
            np.arange(self.size)[None],
            np.ascontiguousarray(missing)[None] if missing.any() else None,
            None if labels.known is None else labels.known[None],
            None if weight is None else weight[None],
        )

    @property
    def everyone(self) -> People:
        """Every row as a person, with no outcome drawn for those whose own is unknown."""
        return People.arriving(self, self._everyone)

    @property
    def qualified(self) -> Column:
        return self._everyone.qualified[0]

    @property
    def group_sizes(self) -> dict[Any, int]:
        """In rows, whatever they weigh."""
        codes = self._everyone.group
        return {} if codes is None else dict(zip(self.groups, np.bincount(codes[0]).tolist(), strict=True))

    def draw(self, seed: int, count: int) -> Arrivals:
        """A sample is drawn in proportion to the rows' weights, so each person in it stands for one."""
        everyone, random = self._everyone, generator(seed, "sample")
        if count == self.size:
            return everyone
        if everyone.weight is None:
            return everyone.only(np.sort(random.choice(self.size, count, replace=False)))
        # Even steps through the shuffled rows repeat a row only if it weighs more than a step.
        order, steps = random.permutation(self.size), (np.arange(count) + random.random()) / count
        return replace(everyone.only(np.sort(order[drawn(everyone.weight[0, order], steps)])), weight=None)

    def newcomers(self, random: np.random.Generator, count: int, group: Column | None) -> Arrivals:
        everyone = self._everyone
        if everyone.weight is not None:
            return replace(everyone.only(self._drawn_by_weight(random.random(count), group)), weight=None)
        if group is None:
            return everyone.only(random.integers(self.size, size=count))
        assert everyone.group is not None
        codes = np.ravel(everyone.group)
        sizes = np.bincount(codes)
        places = (np.cumsum(sizes) - sizes)[group] + random.integers(sizes[group])
        return everyone.only(np.argsort(codes, kind="stable")[places])

    def _drawn_by_weight(self, positions: Column, group: Column | None) -> Column:
        weight, codes = self._everyone.weight, self._everyone.group
        assert weight is not None
        if group is None or codes is None:
            return drawn(weight[0], positions)
        rows = np.empty(len(positions), dtype=int)
        for code in np.unique(group):
            members = np.flatnonzero(codes[0] == code)
            own = weight[0, members] if weight[0, members].any() else np.ones(len(members))
            rows[group == code] = members[drawn(own, positions[group == code])]
        return rows

    def with_chances_by(self, fitted_to: Self, parameters: Parameters) -> Self:
        """These applicants, with the rule of these `parameters` to judge the outcomes that are unknown."""
        known, source = self._everyone.known, copy(self)
        assert known is not None
        stated = (
            np.full(self.size, self._law is not None) if self._stated is None else ~np.isnan(self._stated)
        )
        source.unknown_outcomes = UnknownOutcomes(known[0], stated, fitted_to.everyone, parameters)
        return source

    def chance(self, real: PerFeature, rows: PerPerson | None, group: PerPerson | None = None) -> PerPerson:
        if rows is None or (self._law is None and self._stated is None and self.unknown_outcomes is None):
            return self.outcome_model.chance(real, rows)
        shape = np.broadcast_shapes(rows.shape, real.shape[:-1])
        rows = np.broadcast_to(rows, shape).ravel()
        real = np.broadcast_to(real, (*shape, real.shape[-1])).reshape(len(rows), -1)
        if self._law is not None:
            table = self._cases(real, rows).frame(with_hidden=True)
            return self._law.chance(table, lambda name: self._group_columns[name].array.take(rows)).reshape(
                shape
            )
        if self._stated is None:
            return self._estimated(real, rows).reshape(shape)
        chance, start = self._stated[rows], self._everyone.start[0, rows]
        blank = np.isnan(chance)
        chance[blank] = self._estimated(real[blank], rows[blank])
        # A stated chance is for the row as it is. Improving adds the log odds that it adds to the estimate.
        moved = ~blank & (real != start).any(axis=-1)
        before, after = (
            special.logit(np.clip(self._estimated(each[moved], rows[moved]), _SURE, 1 - _SURE))
            for each in (start, real)
        )
        chance[moved] = special.expit(special.logit(chance[moved]) + np.nan_to_num(after - before))
        return chance.reshape(shape)

    def _estimated(self, real: Matrix, rows: Column) -> Column:
        """By the law fitted to the known outcomes for those rows, and by the rule for the others."""
        unknown, chance = self.unknown_outcomes, np.empty(len(rows))
        known = np.ones(len(rows), dtype=bool) if unknown is None else unknown.known[rows]
        if known.any():
            chance[known] = self.outcome_model.chance(real[known], rows[known])
        if unknown is not None and not known.all():
            chance[~known] = unknown.by_rule.of_cases(self._cases(real[~known], rows[~known]))
        return chance

    def _cases(self, real: Matrix, rows: Column) -> Cases:
        cases = Cases(self, self._everyone.values[0, rows], rows)
        return cases.changed(self.schema.space.moved(cases.values, real - self._everyone.start[0, rows]))

    @cached_property
    def outcome_model(self) -> OutcomeModel:
        return OutcomeModel.fitted(Training(self.everyone, sees_hidden=True))

    def reuse_outcome_model(self, other: Source) -> None:
        """Take the one that `other` has fitted, if the two differ only in their checks."""
        if not (isinstance(other, Applicants) and "outcome_model" in vars(other)):
            return
        if (
            self.frame is other.frame
            and _without_checks(self.schema) == _without_checks(other.schema)
            and all(
                np.array_equal(getattr(self._everyone, name), getattr(other._everyone, name))
                for name in ("qualified", "known", "weight")
            )
        ):
            self.outcome_model = replace(other.outcome_model, source=self)


def _without_checks(schema: Schema) -> list[Any]:
    checks = {"check_rate", "catch_rate", "check_cost"}
    features = [(name, each.model_dump(exclude=checks)) for name, each in schema.features.items()]
    return [features, *(each.tolist() for each in (schema.median, schema.spread, schema.center, schema.unit))]
