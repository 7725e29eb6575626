"""The charts of a run's course over the rounds, each beside a pinned run's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gameable.core.arrays import Column
from gameable.core.people.consequences import affected_features
from gameable.views import style
from gameable.views.dashboard.backdrop import ticks
from gameable.views.dashboard.snapshot import Snapshot
from gameable.views.text import number


def time_series(run: Snapshot, pin: Snapshot | None) -> dict[str, Any]:
    """Each line starts from the first decision, before anyone has moved."""
    runs = [run] if pin is None else [run, pin]

    def metric(name: str, title: str, colour: str) -> dict[str, Any]:
        return _line(name, title, colour, [_course(each, name) for each in runs])

    if all(len(each.watched.ways) == each.round for each in runs):
        improve, fake = zip(*(np.array([[0, 0], *each.watched.ways], float).T for each in runs), strict=True)
        moves = [
            _line("mostly_improve", "Mostly improve", style.BLUE, improve),
            _line("mostly_fake", "Mostly fake", style.VERMILION, fake),
        ]
    else:  # as in Mesa's own page
        moves = [
            metric("improvers", "Improve at all", style.BLUE),
            metric("fakers", "Fake at all", style.VERMILION),
        ]
    charts = {
        "Who is accepted": [
            metric("tp", "Qualified", style.BLUE),
            metric("fp", "Not qualified", style.ORANGE),
        ],
        "What people do": [*moves, metric("gamed", "In by faking", style.PURPLE)],
        "What the Institution earns": [metric("institution_utility", "Utility", style.INK)],
    }
    alike = [each for each in runs if each.setup.source.groups == run.setup.source.groups]
    for feature in affected_features(run.setup.source.schema):
        charts[f"Change in mean {style.label(feature)}"] = _consequences(alike, feature)
    rounds = max(each.round for each in runs)
    return {
        "rounds": rounds,
        "ticks": [[at, text if at else "Start"] for at, text in ticks(0, rounds, 6) if at.is_integer()],
        "charts": [_chart(title, lines) for title, lines in charts.items() if lines],
    }


def _course(run: Snapshot, metric: str) -> Column:
    return np.append(run.metrics.get(f"{metric}_before", [0])[0], run.metrics[metric].to_numpy(float))


def _consequences(runs: list[Snapshot], feature: Any) -> list[dict[str, Any]]:
    """How far each group's mean has come since the start, in a feature that loans change."""

    def change(run: Snapshot, group: Any) -> Column | None:
        rows = run.metrics if group is None else run.groups[run.groups["group"] == group]
        means = rows.get(f"mean_after_{feature}")
        if means is None or means.isna().any():
            return None  # another scenario is pinned, or the group is too small to show
        return np.append(0, means - rows[f"mean_before_{feature}"].iloc[0])

    lines = []
    for group, colour in zip(runs[0].setup.source.groups or [None], style.SERIES, strict=False):
        changes = [change(each, group) for each in runs]
        if changes[0] is not None:
            title = "Everyone" if group is None else f"Group {style.label(group)}"
            lines.append(
                _line(f"{feature} {group}", title, colour, [each for each in changes if each is not None])
            )
    return lines


def _line(metric: str, title: str, colour: str, runs: Sequence[Column]) -> dict[str, Any]:
    """`runs` has the values of the run on show, and then those of any pinned one."""
    values, texts = [each.tolist() for each in runs], list(map(number, runs[0]))
    return {"metric": metric, "title": title, "colour": colour, "runs": values, "texts": texts}


def _chart(title: str, lines: list[dict[str, Any]]) -> dict[str, Any]:
    everything = np.concatenate([each for line in lines for each in line["runs"]])
    low, high = float(everything.min()), float(everything.max())
    padding = max(0.08 * (high - low), 1e-3 * abs(high), 1.0)
    low, high = 0.0 if len(lines) > 1 and low >= 0 else low - padding, high + padding
    return {"title": title, "low": low, "high": high, "ticks": ticks(low, high, 4), "lines": lines}
