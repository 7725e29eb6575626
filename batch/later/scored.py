"""A table's people, with what the rule makes of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, PerFeature
from gameable.core.people.population import Arrivals, People, draw_seed
from gameable.core.rules.rule import Rule
from gameable.model.scenario import Setup


@dataclass(frozen=True, eq=False)
class Scored:
    people: People
    score: Column  # less the cutoff, so 0 and above passes
    knocked_out: Column
    rule: Rule
    by_refits: bool = False  # whether the scores are those of refits, in place of the rule's own

    @property
    def accepted(self) -> Column:
        return (self.score >= 0) & ~self.knocked_out

    @property
    def weight(self) -> Column:
        return row_weights(self.people.arrivals)

    def __len__(self) -> int:
        return len(self.score)

    def only(self, chosen: Column) -> Self:
        if chosen.dtype == bool and chosen.all():
            return self
        people = self.people.only(chosen)
        return replace(self, people=people, score=self.score[chosen], knocked_out=self.knocked_out[chosen])

    def sample(self, most: int, among: Column | None = None) -> Self:
        if among is None and len(self) <= most:
            return self
        rows = np.arange(len(self)) if among is None else np.flatnonzero(among)
        return self.only(np.sort(np.random.default_rng(0).choice(rows, min(most, len(rows)), replace=False)))


def scored(people: People, rule: Rule) -> Scored:
    """A score's sign is the rule's own decision, even for someone on the cutoff to within rounding error."""
    score, passes = rule.score_of(people, people.reported)[0], rule.passes(people, people.reported)[0]
    score = np.where(passes, np.maximum(score, 0), np.minimum(score, -np.finfo(float).tiny))
    return Scored(people, score, np.broadcast_to(people.reports_knocked_out[0], score.shape), rule)


def earlier_people(setup: Setup, seed: int) -> People:
    """Every row of the scenario's table, or a preset's first people."""
    source, p = setup.source, setup.parameters
    count = source.size if source.table is not None else int(p.n_people or source.size)
    return People.arriving(source, source.draw(draw_seed(source, p, seed), count))


def input_column(people: People, name: Any) -> pd.Series:
    """An input as the rule reads it, so a code for no value is blank."""
    source, arrivals = people.source, people.arrivals
    if name in source.schema.names:
        return pd.Series(arrivals.values[0, :, source.schema.names.index(name)], name=name)
    assert source.table is not None and arrivals.rows is not None  # noqa: PT018
    return source.table[name].iloc[arrivals.rows[0]].reset_index(drop=True)


def row_weights(arrivals: Arrivals) -> Column:
    """How many applicants each row stands for."""
    return np.ones(arrivals.start.shape[1]) if arrivals.weight is None else arrivals.weight[0]


def with_weights(people: People, weight: Column) -> People:
    return People.arriving(people.source, replace(people.arrivals, weight=weight[None]))


def with_values(people: People, values: PerFeature, before: PerFeature) -> People:
    """These people with other figures, whose derived features follow what differs from `before`."""
    schema, arrivals = people.source.schema, people.arrivals
    values = schema.space.reported(values, before, arrivals.rows)
    return People.arriving(people.source, replace(arrivals, values=values, start=schema.coordinates(values)))
