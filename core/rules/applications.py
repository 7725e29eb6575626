"""The rows of any table as people whom a scenario's rule can judge."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, PerFeature, PerPerson
from gameable.core.errors import InputError
from gameable.core.people.frames import numeric_values
from gameable.core.people.indicators import level_codes
from gameable.core.people.population import Arrivals, People, Source
from gameable.core.rules.rule import Rule


class _Applications:
    """A source that only lends its table and coordinates. Its people's outcomes and groups are unknown."""

    fresh_luck = False

    def __init__(self, source: Source, inputs: pd.DataFrame, arrivals: Arrivals) -> None:
        self.schema = replace(source.schema, space=source.schema.space.on_table(inputs))
        self.size, self.groups, self._arrivals = len(inputs), source.groups, arrivals
        self.frame = None if source.table is None else inputs
        self.table = None if source.table is None else inputs[list(source.schema.features)]

    def draw(self, seed: int, count: int) -> Arrivals:
        return self._arrivals

    def newcomers(self, random: np.random.Generator, count: int, group: Column | None) -> Arrivals:
        raise NotImplementedError

    def chance(self, real: PerFeature, rows: PerPerson | None, group: PerPerson | None = None) -> PerPerson:
        raise NotImplementedError


def applying(table: pd.DataFrame, source: Source, rule: Rule) -> People:
    """People who report these rows. A row that the `rule` has no score for is refused."""
    inputs = inputs_of(table, source)
    try:
        values = numeric_values(inputs, source.schema.features)
    except (TypeError, ValueError) as error:
        raise InputError(f"A numeric feature holds something else: {error}.") from None
    missing = np.isnan(values)
    if np.isinf(values).any() or (source.table is None and missing.any()):
        raise InputError("A feature is infinite or missing, and the rule has no score for that.")
    for name, unknown in unknown_cells(inputs, source, rule).items():
        row = int(unknown.argmax())
        raise InputError(
            f"Row {row:,} has a combination of categories and missing cells that the rule has no score for: "
            f"no row of the scenario's table has {name!r} = {inputs[name].tolist()[row]!r:.60}."
        )
    rows = None if source.table is None else np.arange(len(table))[None]
    start, outcomes = source.schema.coordinates(values)[None], np.zeros((1, len(table)), dtype=bool)
    arrivals = Arrivals(values[None], start, outcomes, None, rows, missing[None])
    return People.arriving(_Applications(source, inputs, arrivals), arrivals)


def inputs_of(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    """What the rule and the knock-outs read, each from its own column or else from `reported_<feature>`."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Give a DataFrame with a column for each feature, not a {type(table).__name__}.")
    schema = source.schema
    read = [*schema.features, *(name for each in schema.space.knockouts for name in each.reads)]
    unseen = {name: pd.Series(np.zeros(len(table))) for name in schema.features.keys() - schema.inputs}
    return pd.DataFrame({name: unseen[name] if name in unseen else _column(table, name) for name in read})


def unknown_cells(inputs: pd.DataFrame, source: Source, rule: Rule) -> dict[Any, Column]:
    """By input, the rows with a value that the source's table never has and the rule cannot score."""
    unknown = {}
    for name, known in () if source.table is None else source.table.items():
        feature, column = source.schema.features[name], inputs[name]
        if feature.hidden:
            continue
        blank, expected = column.isna().to_numpy(), known.hasnans or feature.blank in ("withhold", "both")
        if feature.categorical:
            unknown[name] = (level_codes(known.drop_duplicates(), column) < 0) & ~(blank & expected)
        elif rule.linear and rule.deciding_estimator is None and not expected:  # a user's model is asked
            unknown[name] = blank
    return {name: rows for name, rows in unknown.items() if rows.any()}


def _column(table: pd.DataFrame, name: Any) -> pd.Series:
    for each in (name, f"reported_{name}"):
        if each in table.columns:
            return table[each].reset_index(drop=True)
    raise InputError(f"The table has no column {name!r} or 'reported_{name}', and the rule needs one.")
