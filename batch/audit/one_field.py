"""What one changed field can admit. It asks only the rule, and assumes nothing about costs or behaviour."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gameable.core import counting
from gameable.core.arrays import Column
from gameable.core.exposure.reach import Reach
from gameable.core.people.frames import Cases
from gameable.core.rounds.decisions import Decision
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule
from gameable.data.tables.inference import one_hot_sets

RARE = 0.01  # of a column at either end, or of a category
MOST_VALUES = 25  # of a number, where the rule is not linear in it
MOST_REJECTED = 20_000  # of more, a sample is scaled


def one_field_table(first: Decision) -> pd.DataFrame:
    """A row for each input, fixed or not, the most exposed first.

    Of the `rejected`, `admitted` would be accepted if that field alone took some usual value; `bad` of them
    had a bad outcome, and `blank` had left it empty. `value` admits the most. A figure with a formula follows
    its parents; its own row is `derived`, and shows a report that could not be made.
    """
    people, rule, schema = first.people, first.rule, first.people.source.schema
    everyone, rejected = Cases.everyone(people), np.flatnonzero(~first.accepted[0])
    asked = np.random.default_rng(0).permutation(rejected)[:MOST_REJECTED]
    cases, bad = Cases.of_people(people, people.reported).take(asked), ~people.qualified[0, asked]
    table, rows = people.source.table, []
    in_all = counting.total(~first.accepted, people.weight).item()
    stands_for = np.ones(len(asked)) if people.weight is None else people.weight[0, asked]
    stands_for = stands_for * (in_all / (stands_for.sum() or 1))
    sets = [] if table is None else one_hot_sets(table, schema.features)
    # Whom a lottery or a tie turned away needs no other value.
    short = ~rule.approves(cases) if len(asked) else np.zeros(0, dtype=bool)
    for name, feature in schema.inputs.items():
        members = next((list(each) for each in sets if name in each), [name])
        admitted, most, best = np.zeros(len(asked), dtype=bool), 0, None
        for value, changed in _with_usual_values(cases, name, members, everyone, rule) if short.any() else ():
            accepted = rule.approves(changed) & short
            admitted |= accepted
            most, best = max((most, best), (stands_for @ accepted, value), key=lambda each: each[0])
        missed = np.flatnonzero(short & ~admitted)
        if missed.size and name in schema.names and not feature.formula:
            values = _values_between(cases.take(missed), schema.names.index(name), everyone, rule)
            admitted[missed] = ~np.isnan(values)
            admits = pd.Series(stands_for[missed]).groupby(values).sum()
            best = float(admits.idxmax()) if admits.max() > most else best
        rows.append(
            {"feature": name, "admitted": round(stands_for @ admitted), "rejected": in_all}
            | {"share": stands_for @ admitted / in_all if in_all else np.nan, "value": best}
            | {"bad": round(stands_for @ (admitted & bad))}
            | {"blank": round(stands_for @ (admitted & _blank(cases, name)))}
            | {"derived": bool(feature.formula)}
        )
    found = pd.DataFrame(rows).assign(value=pd.Series([row["value"] for row in rows], dtype=object))
    return found.sort_values("admitted", ascending=False, kind="stable", ignore_index=True)


def _values_between(cases: Cases, place: int, everyone: Cases, rule: Rule) -> Column:
    """For each case, any value within the usual range that admits it; else NaN.

    Trees can accept in a window that lies between the values that were tried. Only an exact search finds it.
    """
    usual, none = _usual_numbers(everyone.values[:, place], np.zeros(0)), np.full(len(cases), np.nan)
    seen, schema = everyone.values[:, place], cases.source.schema
    if not usual.size or len(np.unique(seen[(seen >= usual[0]) & (seen <= usual[-1])])) == len(usual):
        return none
    this = np.arange(len(schema.names)) == place
    start = cases.changed(np.where(this, usual[0], cases.values))
    step = this * schema.features[schema.names[place]].whole_step
    base = np.broadcast_to(np.where(this, np.inf, 1.0), start.values.shape)
    high = np.where(this, usual[-1], start.values)
    lies = rule.smallest_lies(Reach(start, base, start.values, high, step, np.zeros(len(cases))))
    return none if lies is None else np.where(np.isfinite(lies.size), lies.values[:, place], np.nan)


def _blank(cases: Cases, name: Any) -> Column:
    schema, table = cases.source.schema, cases.source.table
    if name in schema.names or table is None:
        return np.isnan(cases.values[:, schema.names.index(name)])
    return table[name].isna().to_numpy()[cases.rows]


def _with_usual_values(
    cases: Cases, name: Any, members: list[Any], everyone: Cases, rule: Rule
) -> Iterator[tuple[Any, Cases]]:
    """Each usual value of one input, and the `cases` with it. `members` are its one-hot set, if any."""
    schema, table = cases.source.schema, cases.source.table
    if name not in schema.names:
        assert table is not None  # only a table has categories
        codes, levels = pd.factorize(table[name])
        for code in np.flatnonzero(np.bincount(codes[codes >= 0]) >= RARE * len(codes)):
            yield (
                levels[code],
                replace(cases, category_rows={name: np.full(len(cases), (codes == code).argmax())}),
            )
        return
    place, places = schema.names.index(name), [schema.names.index(each) for each in members]
    usual = _usual_numbers(everyone.values[:, place], rule.notable_values(name))
    if len(members) > 1 and (everyone.values[:, places] == 0).all(axis=1).mean() < RARE:
        usual = usual[usual > 0]  # one of the set must be ticked
    straight = isinstance(rule, LinearRule) or (rule.linear is not None and schema.space.movable[place])
    for value in (
        usual[[0, -1]]
        if straight and len(usual) > 2 and not (schema.space.formulas or schema.space.knockouts)
        else usual
    ):
        values = cases.values.copy()
        if value:
            values[:, places] = 0
        values[:, place] = value
        yield (
            float(value),
            cases.with_values(values) if schema.features[name].formula else cases.changed(values),
        )


def _usual_numbers(column: Column, notable: Column) -> Column:
    """Values that occur, from the 1st percentile to the 99th, and any between at which the rule steps."""
    seen = column[~np.isnan(column)]
    if not seen.size:
        return seen
    spaced = np.quantile(seen, np.linspace(RARE, 1 - RARE, MOST_VALUES), method="nearest")
    distinct = np.unique(seen[(seen >= spaced[0]) & (seen <= spaced[-1])])
    if len(distinct) <= MOST_VALUES:
        return distinct
    return np.union1d(spaced, notable[(notable >= spaced[0]) & (notable <= spaced[-1])])
