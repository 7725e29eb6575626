"""The charts of a run's course over the rounds, each beside a pinned run's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.core.arrays import Column
from gameable.views import style
from gameable.views.dashboard.backdrop import ticks
from gameable.views.dashboard.snapshot import Snapshot
from gameable.views.style import label
from gameable.views.text import number

_CHARTS = {
    "Who is accepted": {"tp": ("Qualified", style.BLUE), "fp": ("Not qualified", style.ORANGE)},
    "What people do": {
        "mostly_improve": ("Mostly improve", style.BLUE),
        "mostly_fake": ("Mostly fake", style.VERMILION),
        "gamed": ("In by faking", style.PURPLE),
    },
    "What the Institution earns": {"institution_utility": ("Utility", style.INK)},
}
# For a model that was not watched in every round, as in Mesa's own page.
_UNWATCHED = {
    "mostly_improve": ("improvers", "Improve at all"),
    "mostly_fake": ("fakers", "Fake at all"),
}


class Line(NamedTuple):
    title: str
    colour: str
    runs: list[Column]  # the run on show, and then any pinned one


def time_series(metrics: pd.DataFrame, pinned: pd.DataFrame | None) -> dict[str, Any]:
    """Each line starts from the first decision, before anyone has moved."""
    runs = [metrics] if pinned is None else [metrics, pinned]
    rounds = max(map(len, runs))
    marks = [[at, text if at else "Start"] for at, text in ticks(0, rounds, 6) if at.is_integer()]
    return {"rounds": rounds, "ticks": marks, "charts": [_chart(title, runs) for title in _CHARTS]}


def consequence_charts(run: Snapshot, pin: Snapshot | None) -> list[dict[str, Any]]:
    """For each feature that loans change, how far each group's mean has come since the start."""

    def change(each: Snapshot, name: Any, group: Any) -> Column | None:
        rows = each.metrics if group is None else each.groups[each.groups.get("group") == group]
        if f"mean_after_{name}" not in rows or rows.empty or rows[f"mean_after_{name}"].isna().any():
            return None  # another scenario is pinned, or the group is too small to show
        return np.append(0, rows[f"mean_after_{name}"] - rows[f"mean_before_{name}"].iloc[0])

    charts, groups = [], list(run.setup.source.groups[: len(style.SERIES)]) or [None]
    runs = [run] if pin is None or pin.setup.source.groups != run.setup.source.groups else [run, pin]
    for name in (name for name, each in run.setup.source.schema.features.items() if each.has_consequences):
        lines = {
            f"{name} {group}": Line(
                "Everyone" if group is None else f"Group {label(group)}",
                colour,
                [values for each in runs if (values := change(each, name, group)) is not None],
            )
            for group, colour in zip(groups, style.SERIES, strict=False)
            if change(run, name, group) is not None
        }
        charts += [_drawn(f"Change in mean {label(name)}", lines)] if lines else []
    return charts


def _chart(title: str, runs: list[pd.DataFrame]) -> dict[str, Any]:
    lines = {}
    for column, (words, colour) in _CHARTS[title].items():
        metric, name = (column, words) if all(column in run for run in runs) else _UNWATCHED[column]
        lines[metric] = Line(name, colour, [_values(run, metric) for run in runs])
    return _drawn(title, lines)


def _drawn(title: str, lines: Mapping[str, Line]) -> dict[str, Any]:
    everything = np.concatenate([each for line in lines.values() for each in line.runs])
    low, high = float(everything.min()), float(everything.max())
    padding = max(0.08 * (high - low), 1e-3 * abs(high), 1.0)
    low, high = 0.0 if len(lines) > 1 and low >= 0 else low - padding, high + padding
    return {
        "title": title,
        "low": low,
        "high": high,
        "ticks": ticks(low, high, 4),
        "lines": [
            {
                "metric": metric,
                "title": name,
                "colour": colour,
                "runs": [each.tolist() for each in runs],
                "texts": [number(value) for value in runs[0]],
            }
            for metric, (name, colour, runs) in lines.items()
        ],
    }


def _values(metrics: pd.DataFrame, metric: str) -> Column:
    before = f"{metric}_before"
    return np.append(metrics[before].iloc[0] if before in metrics else 0, metrics[metric].to_numpy(float))
