"""The tables that describe the audited run itself."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.auditing.ledger import Played
from gameable.batch.intervals import count, share, total
from gameable.core.costs import Costs

_DECISIONS = ("accepted", "tp", "fp", "fn", "tn")
_RESPONSES = (
    "movers",
    "improvers",
    "fakers",
    "in_vain",
    "caught",
    "gamed",
    "gamed_tp",
    "gamed_fp",
    "honest_fp",
)


def outcomes_table(ledger: pd.DataFrame) -> pd.DataFrame:
    """The decisions before and after people respond, and the paired change."""
    people, rows = len(ledger), []
    names = [*_DECISIONS, "institution_utility", "utility_not_causal"]
    if ledger.held_out.any():
        names.append("holdout_utility")
        ledger = ledger.assign(
            holdout_utility_before=ledger.institution_utility_before * ledger.held_out,
            holdout_utility=ledger.institution_utility * ledger.held_out,
        )
    for name in names:
        before, after = ledger.get(f"{name}_before", ledger.institution_utility_before), ledger[name]
        level = count if name in _DECISIONS else total
        rows.append(
            {"measure": name}
            | level(before, people).columns("before")
            | level(after, people).columns("after")
            | total(after - before, people).columns("change")
        )
    return pd.DataFrame(rows)


def responses_table(ledger: pd.DataFrame) -> pd.DataFrame:
    """How many people did what, and how the gamed and the false positives overlap."""
    return pd.DataFrame(
        [{"measure": name} | count(ledger[name], len(ledger)).columns("people") for name in _RESPONSES]
    )


def groups_table(audited: Played) -> pd.DataFrame:
    """Rates within each group; empty without groups. A group that nobody is in is left out."""
    names, rows = audited.result.model.setup.source.groups, []
    for code, members in audited.ledger.groupby("group") if names else ():
        size, sums = len(members), members.sum()
        row = {"group": names[int(code)], "people": size, "gamed": int(sums.gamed)}
        row |= share(sums.gamed, size).columns("gamed_rate")
        for when in ("_before", ""):
            tp, fp, fn, tn = (sums[f"{name}{when}"] for name in ("tp", "fp", "fn", "tn"))
            row |= share(tp + fp, size).columns(f"acceptance_rate{when}")
            row |= share(tp, tp + fn).columns(f"tpr{when}") | share(fp, fp + tn).columns(f"fpr{when}")
        rows.append(row | {"mover_rate": sums.movers / size, "effort": sums.effort / size})
    return pd.DataFrame(rows)


def features_table(audited: Played) -> pd.DataFrame:
    """The moves on each feature that can move, in the user's units, the most faked first.

    `faking_share` is the feature's part of the squared length of a fake, averaged over the fakers.
    """
    people = audited.result.model.crowd.people
    schema = people.source.schema
    start, real, reported = (
        people.values(each)[0] for each in (people.arrivals.start, people.real, people.reported)
    )
    squares = people.fake[0][people.fake[0].any(axis=-1)] ** 2
    parts = (squares / squares.sum(axis=-1, keepdims=True)).sum(axis=0) / max(len(squares), 1)
    rows = []
    for place in np.flatnonzero(schema.limits.movable):
        fake = np.nan_to_num(reported[:, place] - real[:, place])
        improvement = np.nan_to_num(real[:, place] - start[:, place])
        rows.append(
            {
                "feature": schema.names[place],
                "faking_share": parts[place],
                "fakers": np.count_nonzero(fake),
                "median_real": _median(real[fake != 0, place]),
                "median_fake": _median(fake[fake != 0]),
                "improvers": np.count_nonzero(improvement),
                "median_improvement": _median(improvement[improvement != 0]),
            }
        )
    columns = ["feature", "faking_share", "fakers", "median_real", "median_fake", "improvers"]
    table = pd.DataFrame(rows, columns=[*columns, "median_improvement"])
    return table.sort_values(["faking_share", "improvers"], ascending=False, kind="stable", ignore_index=True)


def reach_table(audited: Played) -> pd.DataFrame:
    """The assumed costs in the user's units: how far someone would move one feature alone to be accepted."""
    result = audited.result
    schema, costs = result.model.setup.source.schema, Costs.of(result.parameters)

    def worthwhile(improved: float, faked: float) -> Any:
        # A budget on the score depends on the weights, so it is not a property of one feature.
        return (costs.loss(improved, faked) < costs.benefit) & costs.affordable(improved, faked, 0.0)

    improvement = _longest(lambda length: worthwhile(length, 0.0))
    fake = _longest(lambda length: worthwhile(0.0, length))
    even_odds = _longest(lambda length: costs.risk(length) < 0.5)
    limits = schema.limits
    table = pd.DataFrame(
        {
            "feature": pd.Series(schema.names, dtype=object),
            "median": schema.median,
            "unit": schema.unit,
            "longest_improvement": np.where(limits.improvable, improvement * schema.unit, np.nan),
            "longest_fake": np.where(limits.fakeable, fake * schema.unit, np.nan),
            "fake_detected_half_the_time": np.where(limits.fakeable, even_odds * schema.unit, np.nan),
        }
    )
    return table[limits.movable].reset_index(drop=True)


def _median(values: np.ndarray) -> float:
    """A value that occurs, so that whole steps stay whole and opposite moves do not cancel."""
    return float(np.quantile(values, 0.5, method="lower")) if values.size else np.nan


def _longest(allowed: Callable[[float], Any]) -> float:
    """The greatest length that is `allowed`, where all shorter ones are too."""
    low, high = 1e-30, 1e30
    if allowed(high) or not allowed(low):
        return np.inf if allowed(high) else 0.0
    for _ in range(60):
        middle = float(np.sqrt(low * high))
        low, high = (middle, high) if allowed(middle) else (low, middle)
    return low
