"""The tables of the audited run itself."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.audit.audited import AuditedRun
from gameable.batch.compare.ledger import Ledger
from gameable.batch.intervals import Estimate, across_draws, change_in_share, ratio_of_shares
from gameable.core import counting
from gameable.core.arrays import Column, ratio
from gameable.core.moves.costs import Costs
from gameable.core.people.frames import people_frame
from gameable.core.privacy import withheld
from gameable.data.tables.checks import SMALL_GROUP

FOUR_FIFTHS = 0.8  # an `impact_ratio` below it is a customary sign of adverse impact
_UNKNOWN = Estimate(np.nan, np.nan, np.nan)
_DECISIONS = ("accepted", "tp", "fp", "fn", "tn")
_RESPONSES = (
    *("movers", "improvers", "fakers", "in_vain", "caught"),
    *("gamed", "gamed_tp", "gamed_fp", "honest_fp", "honest"),
)


def outcomes_table(ledger: Ledger, audited: AuditedRun) -> pd.DataFrame:
    """The decisions before and after people respond, and the paired change.

    `gamed_utility` is the part of the utility that comes from the gamed, and `honest_utility` that from the
    declined who get in on their real features.
    """
    pairs = {name: (ledger[f"{name}_before"], ledger[name]) for name in (*_DECISIONS, "institution_utility")}
    first, last = pairs["institution_utility"]
    pairs["utility_not_causal"] = first, ledger["utility_not_causal"]
    pairs |= {f"{name}_utility": (first * ledger[name], last * ledger[name]) for name in ("gamed", "honest")}
    if audited.unseen is not None:
        share = counting.mean(audited.unseen, audited.ledger.weight)
        pairs["holdout_utility"] = first * share, last * share
    pairs["loss"] = ledger["loss_before"], ledger["loss"]
    estimates = {}
    for name, (before, after) in pairs.items():
        level = ledger.count if name in _DECISIONS else ledger.total
        floor = -np.inf if "utility" in name else -level(before).value
        estimates[name] = level(before), level(after), ledger.total(after - before).within(floor)
    bad_before, bad = ((ledger[f"fp{when}"][0], ledger[f"accepted{when}"][0]) for when in ("_before", ""))
    change = change_in_share(bad_before, bad, ledger.weight)
    estimates["bad_rate"] = ledger.rate("fp_before", "accepted_before"), ledger.rate("fp", "accepted"), change
    return pd.DataFrame(
        {"measure": name} | before.columns("before") | after.columns("after") | change.columns("change")
        for name, (before, after, change) in estimates.items()
    )


def responses_table(ledger: Ledger) -> pd.DataFrame:
    """How many people did what, and how the gamed and the false positives overlap."""
    return pd.DataFrame([{"measure": name} | ledger.count(name).columns("people") for name in _RESPONSES])


def groups_table(ledger: Ledger, if_honest: Ledger | None, names: tuple[Any, ...]) -> pd.DataFrame:
    """Rates within each group that anyone is in. `if_honest` is the ledger of a run in which nobody fakes.

    `impact_ratio` is the acceptance rate over the highest of any group with enough `rows` to compare.
    `recourse_rate` is the share of the rejected who get in where nobody fakes.
    """
    honest, rows = dict(if_honest.by_group()) if if_honest else {}, []
    for code, members in ledger.by_group():
        row = {"group": names[code], "people": members.applicants, "rows": members.rows}
        row |= {"gamed": members.count("gamed").value} | members.rate("gamed").columns("gamed_rate")
        for when in ("_before", ""):
            tp, fp, fn, tn = (members[f"{name}{when}"] for name in ("tp", "fp", "fn", "tn"))
            row |= members.rate(f"accepted{when}").columns(f"acceptance_rate{when}")
            row |= members.rate(tp, tp + fn).columns(f"tpr{when}")
            row |= members.rate(fp, fp + tn).columns(f"fpr{when}")
        row["mover_rate"] = members.rate("movers").value
        row["effort"] = members.total("effort").value / members.applicants
        own = honest.get(code)
        recourse = own.rate("honest", 1 - own["accepted_before"]) if own else _UNKNOWN
        rows.append(row | recourse.columns("recourse_rate"))
    large = [row for row in rows if row["rows"] >= SMALL_GROUP]
    for when in ("_before", ""):
        rate = f"acceptance_rate{when}"
        best = max(large, key=itemgetter(rate), default=_UNKNOWN.columns(rate))
        for row in rows:
            impact = ratio_of_shares(Estimate.read(row, rate), Estimate.read(best, rate))
            row |= (Estimate(1, 1, 1) if row is best and best[rate] else impact).columns(
                f"impact_ratio{when}"
            )
    table = pd.DataFrame(rows)
    return withheld(table, table.rows, table.columns.drop(["group", "people", "rows"])) if rows else table


def widened_table(table: pd.DataFrame, by_draw: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The same values, with intervals that also cover the tables `by_draw`, which have the same rows."""
    table = table.copy()
    for name in [name for name in table.columns if f"{name}_low" in table]:
        columns = [name, f"{name}_low", f"{name}_high"]
        drawn = np.stack([each[columns].to_numpy(float) for each in by_draw], axis=1)
        own = table[columns].to_numpy(float)
        wider = np.array([across_draws(Estimate(*row), each) for row, each in zip(own, drawn, strict=True)])
        # Counts and rates cannot pass zero. Sums of money and changes can.
        signed = name in ("before", "after", "change") or "utility" in name or name.startswith("delta")
        table[columns[1]] = wider[:, 1] if signed else np.maximum(wider[:, 1], np.minimum(own[:, 1], 0))
        table[columns[2]] = np.minimum(wider[:, 2], 1) if "_rate" in name else wider[:, 2]
    return table


def features_table(audited: AuditedRun) -> pd.DataFrame:
    """The moves on each feature that can move, in the user's units, the most faked first.

    `faking_share` is the feature's part of the squared length of a fake, averaged over the fakers. `fakers`
    takes in the `switchers`, who give another category or fill or leave a blank, most often `switched_to`.
    """
    people = audited.result.model.history.latest.people
    schema, space = people.source.schema, people.source.schema.space
    start, real, reported = (
        people.values(each)[0] for each in (people.arrivals.start, people.real, people.reported)
    )
    switched = {
        name: each[0] + np.zeros(people.count) for name, each in space.replaced_inputs(people.lie).items()
    }
    lengths, nobody = space.scaled(people.fake)[0], np.zeros(people.count)
    told = people_frame(people, people.reported) if switched else None
    rows, squares, weight = [], [], audited.ledger.weight
    for name in schema.features:
        place = schema.names.index(name) if name in schema.names else None
        moves = place is not None and space.movable[place]
        if not (moves or name in switched):
            continue
        lied = switched.get(name, nobody) > 0
        was, now, said = (each[:, place] if moves else nobody for each in (start, real, reported))
        fake, improvement = np.nan_to_num(said - now) * ~lied, np.nan_to_num(now - was)
        length = lengths[:, place] if moves else 0.0
        squares.append(np.where(lied, switched.get(name, 0.0), length) ** 2)
        favourite = None
        if told is not None and lied.any():
            favourite = told[name][lied].value_counts(dropna=False).index[0]
        rows.append(
            {
                "feature": name,
                "fakers": counting.total((fake != 0) | lied, weight).item(),
                "median_real": _median(now, fake != 0, weight),
                "median_fake": _median(fake, fake != 0, weight),
                "improvers": counting.total(improvement != 0, weight).item(),
                "median_improvement": _median(improvement, improvement != 0, weight),
                "switchers": counting.total(lied, weight).item(),
                "switched_to": favourite,
            }
        )
    columns = ["feature", "fakers", "median_real", "median_fake", "improvers", "median_improvement"]
    table = pd.DataFrame(rows, columns=[*columns, "switchers", "switched_to"])
    parts = np.reshape(squares, (len(rows), people.count))
    whole = parts.sum(axis=0)
    shares = counting.mean(ratio(parts, whole, 0.0), weight, whole > 0)
    table.insert(1, "faking_share", np.nan_to_num(shares))
    return table.sort_values(["faking_share", "improvers"], ascending=False, kind="stable", ignore_index=True)


def reach_table(audited: AuditedRun) -> pd.DataFrame:
    """The assumed costs in the user's units: how far someone would move one feature alone to be accepted."""
    result = audited.result
    schema, costs = result.model.setup.source.schema, Costs.from_parameters(result.parameters)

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


def _median(values: Column, among: Column, weight: Column | None) -> float:
    """A value that occurs, so that whole steps stay whole and opposite moves do not cancel."""
    counts = among if weight is None else among * weight
    return float(np.quantile(values, 0.5, method="inverted_cdf", weights=counts)) if counts.any() else np.nan


def _longest(allowed: Callable[[float], Any]) -> float:
    """The greatest length that is `allowed`, where all shorter ones are too."""
    low, high = 1e-30, 1e30
    if allowed(high) or not allowed(low):
        return np.inf if allowed(high) else 0.0
    for _ in range(60):
        middle = float(np.sqrt(low * high))
        low, high = (middle, high) if allowed(middle) else (low, middle)
    return low
