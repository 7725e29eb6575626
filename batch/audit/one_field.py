"""What one changed field can admit. It asks only the rule, and assumes nothing about costs or behaviour."""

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
from gameable.core.rules.rule import Rule
from gameable.data.tables.inference import one_hot_sets

RARE = 0.01  # of a column at either end, or of a category
MOST_VALUES = 25  # of a number, where the rule is not linear in it
MOST_REJECTED = 20_000  # of more, a sample is scaled
_BATCH = 50_000  # reports that a model is asked about at once, as each call has a price of its own


def one_field_table(first: Decision) -> pd.DataFrame:
    """A row for each input, fixed or not, the most exposed first.

    Of the `rejected`, `admitted` would be accepted if that field alone took some usual value; `bad` of them
    had a bad outcome, and `blank` had left it empty. `value` admits the most. A figure with a formula follows
    its parents; its own row is `derived`, and shows a report that could not be made.
    """
    people, rule = first.people, first.rule
    schema, table = people.source.schema, people.source.table
    asked = np.random.default_rng(0).permutation(np.flatnonzero(~first.accepted[0]))[:MOST_REJECTED]
    rejected = counting.total(~first.accepted, people.weight).item()
    weight = np.ones(len(asked)) if people.weight is None else people.weight[0, asked]
    weight = weight * (rejected / (weight.sum() or 1))
    cases, everyone = Cases.of_people(people, people.reported).take(asked), Cases.everyone(people)
    # Whom a lottery or a tie turned away needs no other value.
    short = ~rule.approves(cases) if len(asked) else np.zeros(0, dtype=bool)
    cases, weight, bad = cases.take(short), weight[short], ~people.qualified[0, asked[short]]
    sets = [] if table is None else one_hot_sets(table, schema.features)
    rows, sizes = [], []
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
    schema, usual, lies = cases.source.schema, _usual_numbers(everyone, name), None
    if len(cases) and usual.size and len(members) == 1 and not schema.features[name].formula:
        lies = _searched(cases, name, usual, rule)
    if name not in schema.names:
        tried = _usual_categories(everyone, name)
    elif lies and rule.linear and not (schema.space.formulas or schema.space.knockouts):
        tried = pd.Series(usual[[0, -1]])  # the best value is at one end
    else:
        tried = pd.Series(_spaced(usual, name, members, everyone, rule))
    accepted = np.zeros((len(tried), len(cases)), dtype=bool)
    # Those for whom the search has proved that no value works are not asked about.
    hopeful = np.arange(len(cases)) if lies is None else np.flatnonzero(np.isfinite(lies.at_least))
    pairs = np.array(np.meshgrid(np.arange(len(tried)), hopeful)).reshape(2, -1)
    for start in range(0, pairs.shape[1], _BATCH):
        value, case = pairs[:, start : start + _BATCH]
        accepted[value, case] = rule.approves(_with_input(cases.take(case), name, members, tried.iloc[value]))
    admitted, admits = np.logical_or.reduce(accepted), pd.Series(accepted @ weight, tried.tolist())
    if lies and len(usual) > MOST_VALUES:  # trees can accept in a window between the values that were tried
        missed = np.isfinite(lies.size) & ~admitted
        between = pd.Series(weight[missed]).groupby(lies.values[missed, schema.names.index(name)]).sum()
        admitted, admits = admitted | missed, pd.concat([admits, between])
    return admitted, admits.idxmax() if admits.any() else None


def _searched(cases: Cases, name: Any, usual: Column, rule: Rule) -> Lies | None:
    """An exact search of one number's usual range, for any value that admits. None if the rule has none."""
    schema = cases.source.schema
    this, step = np.array([each == name for each in schema.names]), schema.features[name].whole_step
    if step and (np.diff(usual) % step).any():  # whole steps would pass over values that occur
        step = 0
    start = cases.changed(np.where(this, usual[0], cases.values))
    base = np.broadcast_to(np.where(this, np.inf, 1.0), start.values.shape)
    high = np.where(this, usual[-1], start.values)
    return rule.smallest_lies(Reach(start, base, start.values, high, this * step, np.zeros(len(cases))))


def _blank(cases: Cases, name: Any) -> Column:
    schema, table = cases.source.schema, cases.source.table
    if name in schema.names or table is None:
        return np.isnan(cases.values[:, schema.names.index(name)])
    return table[name].isna().to_numpy()[cases.rows]


def _with_input(cases: Cases, name: Any, members: list[Any], given: pd.Series) -> Cases:
    """Each case with its `given` value. To tick one of the `members` of a one-hot set clears the rest."""
    schema, values = cases.source.schema, cases.values.copy()
    if name not in schema.names:
        return replace(cases, category_rows={name: given.index.to_numpy()})
    values[np.ix_(given != 0, list(map(schema.names.index, members)))] = 0
    values[:, schema.names.index(name)] = given
    return cases.with_values(values) if schema.features[name].formula else cases.changed(values)


def _usual_categories(everyone: Cases, name: Any) -> pd.Series:
    """Those that are not rare, each by the first row of the table that has it."""
    assert everyone.source.table is not None  # only a table has categories
    column = everyone.source.table[name].reset_index(drop=True)
    counts = column.value_counts()
    return column[column.isin(counts.index[counts >= RARE * len(column)])].drop_duplicates()


def _usual_numbers(everyone: Cases, name: Any) -> Column:
    """The distinct values that occur from the 1st percentile to the 99th; none for a category."""
    names = everyone.source.schema.names
    seen = pd.Series(everyone.values[:, names.index(name)] if name in names else [], dtype=float)
    return np.unique(seen[seen.between(*seen.quantile([RARE, 1 - RARE], "nearest"))])


def _spaced(usual: Column, name: Any, members: list[Any], everyone: Cases, rule: Rule) -> Column:
    """The usual values to try: of many, evenly spaced quantiles and any at which the rule steps."""
    columns = everyone.values[:, list(map(everyone.source.schema.names.index, members))]
    if len(members) > 1:  # one of the set must be ticked, unless it is common to tick none
        return usual[usual > 0] if (columns == 0).all(axis=1).mean() < RARE else usual
    if len(usual) <= MOST_VALUES:
        return usual
    spaced = np.nanquantile(columns, np.linspace(RARE, 1 - RARE, MOST_VALUES), method="nearest")
    notable = rule.notable_values(name)
    return np.union1d(spaced, notable[(notable >= usual[0]) & (notable <= usual[-1])])
