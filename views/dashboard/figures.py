"""The numbers beside the picture: headlines, confusion counts and groups, each with a pinned run's."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gameable.batch.run import Run
from gameable.views.dashboard.pins import Pin
from gameable.views.style import label
from gameable.views.text import metric_title, number, percent

_SHARES = ("accuracy", "accuracy_before", "acceptance_rate", "tpr", "fpr", "improvement_share")
_HEADLINES = ("institution_utility", "accuracy", "gamed", "welfare")
_CONFUSION = ("tp", "fp", "fn", "tn")
_GROUP_COLUMNS = ("people", "acceptance_rate", "tpr", "fpr", "improvers", "fakers", "gamed", "social_burden")
_LISTED_GROUPS = 30


def shown(metric: str, value: Any) -> str:
    return percent(value) if metric in _SHARES else number(value)


def counts(result: Run, pin: Pin | None) -> dict[str, Any]:
    now = result.metrics.iloc[-1]
    pinned = None if pin is None else pin.metrics.iloc[pin.round_beside(len(result.metrics)) - 1]

    def entry(metric: str) -> dict[str, Any]:
        before = f"{metric}_before"
        first = shown(before, now[before]) if before in now else None
        return {"title": metric_title(metric), "before": first, **_beside(metric, now, pinned)}

    return {
        "headlines": [entry(name) for name in _HEADLINES],
        "confusion": [entry(name) for name in _CONFUSION],
    }


def group_table(result: Run, pin: Pin | None) -> dict[str, Any] | None:
    if result.groups.empty:
        return None
    played = len(result.metrics)
    now = _by_group(result.groups, played)
    pinned = {} if pin is None or pin.groups.empty else _by_group(pin.groups, pin.round_beside(played))
    rows = [
        {"group": label(group), "cells": [_beside(name, row, pinned.get(group)) for name in _GROUP_COLUMNS]}
        for group, row in list(now.items())[:_LISTED_GROUPS]
    ]
    gaps = result.metrics.iloc[-1]
    note = f"The acceptance rates are {100 * gaps['acceptance_gap']:.1f} points apart."
    if len(now) > _LISTED_GROUPS:
        note += f" These are the first {_LISTED_GROUPS} of {len(now):,} groups."
    return {"columns": list(map(metric_title, _GROUP_COLUMNS)), "rows": rows, "note": note}


def _by_group(groups: pd.DataFrame, played: int) -> dict[Any, Any]:
    return {row["group"]: row for row in groups[groups["round"] == played].to_dict("records")}


def _beside(metric: str, now: Mapping[str, Any], pinned: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        "metric": metric,
        "value": shown(metric, now[metric]),
        "pinned": None if pinned is None else shown(metric, pinned[metric]),
    }
