"""The tables of the audited run itself."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.audit.audited import AuditedRun
from gameable.batch.compare.ledger import Ledger
from gameable.batch.intervals import (
    UNKNOWN,
    Estimate,
    across_draws,
    change_in_share,
    ratio_of_shares,
    tabulated,
)
from gameable.core import counting
from gameable.core.arrays import Column, ratio
from gameable.core.moves.costs import Costs
from gameable.core.people.frames import people_frame
from gameable.core.privacy import withheld
from gameable.data.tables.checks import SMALL_GROUP
from gameable.model.scenario import Setup

FOUR_FIFTHS = 0.8  # an `impact_ratio` below it is a customary sign of adverse impact
_DECISIONS = ("accepted", "tp", "fp", "fn", "tn")
_RESPONSES = (
    *("movers", "improvers", "fakers", "in_vain", "caught"),
    *("gamed", "gamed_tp", "gamed_fp", "honest_fp", "honest"),
)
_OF_MOVES = (
    *("feature", "fakers", "median_real", "median_fake", "improvers", "median_improvement"),
    *("switchers", "switched_to"),
)


def of_the_run(audited: AuditedRun, ledger: Ledger, if_honest: Ledger | None) -> dict[str, pd.DataFrame]:
    """The tables that are made from a ledger. `if_honest` is that of a run in which nobody fakes."""
    liars = ledger.over("gamed")
    return {
        "outcomes": outcomes_table(ledger, audited),
        "responses": tabulated({"measure": name, "people": liars.count(name)} for name in _RESPONSES),
        "groups": groups_table(ledger, if_honest, audited.setup.source.groups),
    }


def outcomes_table(ledger: Ledger, audited: AuditedRun) -> pd.DataFrame:
    """The decisions before and after people respond, and the paired change.

    `gamed_utility` is the part of the utility that comes from the gamed, and `honest_utility` that from the
    declined who get in on their real features.
    """
    before, after = ledger.over("accepted_before"), ledger.over("accepted", "movers")
    pairs = {name: (before[f"{name}_before"], after[name]) for name in (*_DECISIONS, "institution_utility")}
    first, last = pairs["institution_utility"]
    pairs["utility_not_causal"] = first, after["utility_not_causal"]
    # Either part, taken from the whole, would give the other.
    shown = np.nan if ledger.too_few("gamed") or ledger.too_few("honest") else 1.0
    for name in ("gamed", "honest"):
        pairs[f"{name}_utility"] = first * ledger[name] * shown, last * ledger[name] * shown
    if audited.unseen is not None:
        share = counting.mean(audited.unseen, audited.ledger.weight)
        pairs["holdout_utility"] = first * share, last * share
    pairs["loss"] = before["loss_before"], after["loss"]
    rows = []
    for name, (old, new) in pairs.items():
        level = ledger.count if name in _DECISIONS else ledger.total
        floor = -np.inf if "utility" in name else -level(old).value
        rows.append((name, level(old), level(new), ledger.total(new - old).within(floor)))
    bad = (before["fp_before"][0], before["accepted_before"][0]), (after["fp"][0], after["accepted"][0])
    rows.append(
        ("bad_rate", before.bad_rate("_before"), after.bad_rate(), change_in_share(*bad, ledger.weight))
    )
    return tabulated(dict(zip(("measure", "before", "after", "change"), row, strict=True)) for row in rows)


def groups_table(ledger: Ledger, if_honest: Ledger | None, names: tuple[Any, ...]) -> pd.DataFrame:
    """Rates within each group that anyone is in.

    `impact_ratio` is the acceptance rate over the highest of any group with enough `rows` to compare.
    `recourse_rate` is the share of the rejected who get in where nobody fakes.
    """
    honest, rows = dict(if_honest.by_group()) if if_honest else {}, []
    for code, members in ledger.by_group():
        row = {"group": names[code], "people": members.applicants, "rows": members.rows}
        row |= {"gamed": members.count("gamed").value, "gamed_rate": members.rate("gamed")}
        for when in ("_before", ""):
            tp, fp, fn, tn = (members[f"{name}{when}"] for name in ("tp", "fp", "fn", "tn"))
            row[f"acceptance_rate{when}"] = members.rate(f"accepted{when}")
            row[f"tpr{when}"], row[f"fpr{when}"] = members.rate(tp, tp + fn), members.rate(fp, fp + tn)
        row["mover_rate"] = members.rate("movers").value
        row["effort"] = members.total("effort").value / members.applicants
        own = honest.get(code)
        row["recourse_rate"] = own.rate("honest", 1 - own["accepted_before"]) if own else UNKNOWN
        rows.append(row)
    for when in ("_before", ""):
        rate = f"acceptance_rate{when}"
        large = (row[rate] for row in rows if row["rows"] >= SMALL_GROUP)
        best = max(large, key=lambda each: each.value, default=UNKNOWN)
        for row in rows:
            is_best = row[rate] is best and best.value > 0
            row[f"impact_ratio{when}"] = Estimate(1, 1, 1) if is_best else ratio_of_shares(row[rate], best)
    table = tabulated(rows)
    return withheld(table, table.rows, table.columns.drop(["group", "people", "rows"])) if rows else table


def widen(table: pd.DataFrame, by_draw: Sequence[pd.DataFrame]) -> None:
    """Make the intervals also cover the tables `by_draw`, which have the same rows."""
    for name in [name for name in table.columns if f"{name}_low" in table]:
        columns = [name, f"{name}_low", f"{name}_high"]
        drawn = np.stack([each[columns].to_numpy(float) for each in by_draw], axis=1)
        own = table[columns].to_numpy(float)
        wider = np.array([across_draws(Estimate(*row), each) for row, each in zip(own, drawn, strict=True)])
        # Counts and rates cannot pass zero. Sums of money and changes can.
        signed = name in ("before", "after", "change") or "utility" in name or name.startswith("delta")
        table[columns[1]] = wider[:, 1] if signed else np.maximum(wider[:, 1], np.minimum(own[:, 1], 0))
        table[columns[2]] = np.minimum(wider[:, 2], 1) if "_rate" in name else wider[:, 2]


def features_table(audited: AuditedRun) -> pd.DataFrame:
    """The moves on each feature that can move, in the user's units, the most faked first.

    `faking_share` is the feature's part of the squared length of a fake, averaged over the fakers. `fakers`
    takes in the `switchers`, who give another category or fill or leave a blank, most often `switched_to`.
    """
    people, ledger, weight = audited.last.people, audited.ledger, audited.ledger.weight
    schema, space = people.source.schema, people.source.schema.space
    start, real, reported = map(people.values, (people.arrivals.start, people.real, people.reported))
    moves = np.concatenate([real, reported - real, real - start, space.scaled(people.fake)])
    by_name = {name: moves[..., place] for place, name in enumerate(schema.names) if space.movable[place]}
    switched, rows, squares = space.replaced_inputs(people.lie), [], []
    told = people_frame(people, people.reported) if switched else pd.DataFrame()
    for name in (each for each in schema.features if each in by_name or each in switched):
        value, fake, improvement, length = by_name.get(name, np.zeros((4, people.count)))
        switch = np.broadcast_to(switched.get(name, 0.0), (1, people.count))[0]
        lied = switch > 0
        fake, improvement = np.nan_to_num(fake) * ~lied, np.nan_to_num(improvement)
        squares.append(np.where(lied, switch, length) ** 2)
        rows.append(
            (
                name,
                counting.total((fake != 0) | lied, weight).item(),
                _median(value, fake != 0, ledger),
                _median(fake, fake != 0, ledger),
                counting.total(improvement != 0, weight).item(),
                _median(improvement, improvement != 0, ledger),
                counting.total(lied, weight).item(),
                told[name][lied].value_counts(dropna=False).index[0] if lied.any() else None,
            )
        )
    table = pd.DataFrame(rows, columns=_OF_MOVES)
    parts = np.reshape(squares, (len(rows), people.count))
    whole = parts.sum(axis=0)
    shares = counting.mean(ratio(parts, whole, 0.0), weight, whole > 0)
    table.insert(1, "faking_share", np.nan_to_num(shares))
    return table.sort_values(["faking_share", "improvers"], ascending=False, kind="stable", ignore_index=True)


def reach_table(setup: Setup) -> pd.DataFrame:
    """The assumed costs in the user's units: how far someone would move one feature alone to be accepted."""
    schema, costs = setup.source.schema, Costs.from_parameters(setup.parameters)

    def worthwhile(improved: float, faked: float) -> Any:
        # A budget on the score depends on the weights, so it is not a property of one feature.
        return (costs.loss(improved, faked) < costs.benefit) & costs.affordable(improved, faked, 0.0)

    improvement = _longest(lambda length: worthwhile(length, 0.0))
    fake = _longest(lambda length: worthwhile(0.0, length))
    even_odds = _longest(lambda length: costs.risk(length) < 0.5)
    space = schema.space
    fake_unit = schema.unit / (1.0 if space.fake_scale is None else space.fake_scale)
    table = pd.DataFrame(
        {
            "feature": pd.Series(schema.names, dtype=object),
            "median": schema.median,
            "unit": schema.unit,
            "longest_improvement": np.where(space.improvable, improvement * schema.unit, np.nan),
            "longest_fake": np.where(space.fakeable, fake * fake_unit, np.nan),
            "fake_detected_half_the_time": np.where(space.fakeable, even_odds * fake_unit, np.nan),
        }
    )
    return table[space.movable].reset_index(drop=True)


def _median(values: Column, among: Column, ledger: Ledger) -> float:
    """A value that occurs, so that whole steps stay whole and opposite moves do not cancel."""
    counts = among if ledger.weight is None else among * ledger.weight
    if not counts.any() or ledger.too_few(among):
        return np.nan
    return float(np.quantile(values, 0.5, method="inverted_cdf", weights=counts))


def _longest(allowed: Callable[[float], Any]) -> float:
    """The greatest length that is `allowed`, where all shorter ones are too."""
    low, high = 1e-30, 1e30
    if allowed(high) or not allowed(low):
        return np.inf if allowed(high) else 0.0
    for _ in range(60):
        middle = float(np.sqrt(low * high))
        low, high = (middle, high) if allowed(middle) else (low, middle)
    return low
