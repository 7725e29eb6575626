"""What one changed field can admit. It asks only the rule, and assumes nothing about costs or behaviour."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gameable.core import counting
from gameable.core.arrays import Column
from gameable.core.exposure.reach import Lies, Reach
from gameable.core.people.frames import Cases
from gameable.core.privacy import withheld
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
    people, rule, schema, table = (
        first.people,
        first.rule,
        first.people.source.schema,
        first.people.source.table,
    )
    asked = np.random.default_rng(0).permutation(np.flatnonzero(~first.accepted[0]))[:MOST_REJECTED]
    rejected = counting.total(~first.accepted, people.weight).item()
    weight = np.ones(len(asked)) if people.weight is None else people.weight[0, asked]
    weight = weight * (rejected / (weight.sum() or 1))
    cases, everyone = Cases.of_people(people, people.reported).take(asked), Cases.everyone(people)
    # Whom a lottery or a tie turned away needs no other value.
    short = ~rule.approves(cases) if len(asked) else np.zeros(0, dtype=bool)
    cases, weight, bad = cases.take(short), weight[short], ~people.qualified[0, asked[short]]
    sets, rows, sizes = [] if table is None else one_hot_sets(table, schema.features), [], []
    for name, feature in schema.inputs.items():
        members = next((list(each) for each in sets if name in each), [name])
        admitted, best = _admitted(cases, weight, name, members, everyone, rule)
        sizes.append(admitted.sum())
        rows.append(
            {
                "feature": name,
                "admitted": round(weight @ admitted),
                "rejected": rejected,
                "share": weight @ admitted / (rejected or np.nan),
                "value": best,
                "bad": round(weight @ (admitted & bad)),
                "blank": round(weight @ (admitted & _blank(cases, name))),
                "derived": bool(feature.formula),
            }
        )
    found = pd.DataFrame(rows).assign(value=pd.Series([row["value"] for row in rows], dtype=object))
    found = withheld(found, sizes, ["bad"])
    return found.sort_values("admitted", ascending=False, kind="stable", ignore_index=True)


def _admitted(
    cases: Cases, weight: Column, name: Any, members: list[Any], everyone: Cases, rule: Rule
) -> tuple[Column, Any]:
    """Whom some usual value of one input admits, and the value that admits the most."""
    schema, admitted, most, best = cases.source.schema, np.zeros(len(cases), dtype=bool), 0.0, None
    hopeful, feature = np.arange(len(cases)), schema.features[name]
    searchable = name in schema.names and not feature.formula and len(cases) > 0
    # Trees are much quicker to search than to ask about every value, so the hopeless are ruled out first.
    if (
        searchable
        and rule.flexible
        and len(members) == 1
        and (lies := _searched(cases, name, everyone, rule, 0))
    ):
        hopeful = hopeful[np.isfinite(lies.at_least)]
    if not hopeful.size:
        return admitted, best
    for value, changed in _with_usual_values(cases.take(hopeful), name, members, everyone, rule):
        accepted = hopeful[rule.approves(changed)]
        admitted[accepted] = True
        if (admits := weight[accepted].sum()) > most:
            most, best = admits, value
    # Trees can accept in a window that lies between the values that were tried.
    missed = hopeful[~admitted[hopeful]]
    if not (searchable and missed.size and len(_usual_numbers(everyone, name)) > MOST_VALUES):
        return admitted, best
    if lies := _searched(cases.take(missed), name, everyone, rule, feature.whole_step):
        admitted[missed] = found = np.isfinite(lies.size)
        by_value = (
            pd.Series(weight[missed][found]).groupby(lies.values[found, schema.names.index(name)]).sum()
        )
        best = float(by_value.idxmax()) if by_value.max() > most else best
    return admitted, best


def _searched(cases: Cases, name: Any, everyone: Cases, rule: Rule, step: float) -> Lies | None:
    """An exact search of one number's usual range, for any value that admits. None if the rule has none."""
    usual, this = (
        _usual_numbers(everyone, name),
        np.array([each == name for each in cases.source.schema.names]),
    )
    if not usual.size:
        return None
    start = cases.changed(np.where(this, usual[0], cases.values))
    base = np.broadcast_to(np.where(this, np.inf, 1.0), start.values.shape)
    high = np.where(this, usual[-1], start.values)
    return rule.smallest_lies(Reach(start, base, start.values, high, this * step, np.zeros(len(cases))))


def _blank(cases: Cases, name: Any) -> Column:
    schema, table = cases.source.schema, cases.source.table
    if name in schema.names or table is None:
        return np.isnan(cases.values[:, schema.names.index(name)])
    return table[name].isna().to_numpy()[cases.rows]


def _with_usual_values(
    cases: Cases, name: Any, members: list[Any], everyone: Cases, rule: Rule
) -> Iterator[tuple[Any, Cases]]:
    """Some usual values of one input, and the `cases` with each. `members` are its one-hot set, if any."""
    schema, space, table = cases.source.schema, cases.source.schema.space, cases.source.table
    if name not in schema.names:
        assert table is not None  # only a table has categories
        codes, levels = pd.factorize(table[name])
        for code in np.flatnonzero(np.bincount(codes[codes >= 0]) >= RARE * len(codes)):
            rows = np.full(len(cases), (codes == code).argmax())
            yield levels[code], replace(cases, category_rows={name: rows})
        return
    place, places = schema.names.index(name), [schema.names.index(each) for each in members]
    usual = _usual_numbers(everyone, name)
    if len(usual) > MOST_VALUES:
        column, notable = everyone.values[:, place], rule.notable_values(name)
        spaced = np.nanquantile(column, np.linspace(RARE, 1 - RARE, MOST_VALUES), method="nearest")
        usual = np.union1d(spaced, notable[(notable >= usual[0]) & (notable <= usual[-1])])
    if len(members) > 1 and (everyone.values[:, places] == 0).all(axis=1).mean() < RARE:
        usual = usual[usual > 0]  # one of the set must be ticked
    straight = isinstance(rule, LinearRule) or (rule.linear is not None and space.movable[place])
    if straight and len(usual) > 2 and not (space.formulas or space.knockouts):
        usual = usual[[0, -1]]
    for value in usual.tolist():
        values = cases.values.copy()
        if value:
            values[:, places] = 0
        values[:, place] = value
        yield value, cases.with_values(values) if schema.features[name].formula else cases.changed(values)


def _usual_numbers(everyone: Cases, name: Any) -> Column:
    """The distinct values that occur from the 1st percentile to the 99th."""
    seen = pd.Series(everyone.values[:, everyone.source.schema.names.index(name)])
    return np.unique(seen[seen.between(*seen.quantile([RARE, 1 - RARE], "nearest"))])
