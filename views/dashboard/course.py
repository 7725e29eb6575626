"""The course over rounds, as three small charts."""

from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Array
from gameable.views import style
from gameable.views.dashboard.planes import ticks
from gameable.views.text import number

_CHARTS = {
    "Who is accepted": {"tp": ("Qualified", style.BLUE), "fp": ("Not qualified", style.ORANGE)},
    "What people do": {
        "improvers": ("Improve", style.BLUE),
        "fakers": ("Fake", style.VERMILION),
        "gamed": ("In by faking", style.PURPLE),
    },
    "What the Institution earns": {"institution_utility": ("Utility", style.INK)},
}


def course(metrics: pd.DataFrame, pinned: pd.DataFrame | None) -> dict[str, Any]:
    """Each line starts from the first decision, before anyone has moved."""
    runs = [metrics] if pinned is None else [metrics, pinned]
    rounds = max(map(len, runs))
    marks = [[at, text if at else "Start"] for at, text in ticks(0, rounds, 6) if at.is_integer()]
    return {"rounds": rounds, "ticks": marks, "charts": [_chart(title, runs) for title in _CHARTS]}


def _chart(title: str, runs: list[pd.DataFrame]) -> dict[str, Any]:
    lines = _CHARTS[title]
    values = {metric: [_values(run, metric) for run in runs] for metric in lines}
    everything = np.concatenate([each for pair in values.values() for each in pair])
    low, high = float(everything.min()), float(everything.max())
    padding = max(0.08 * (high - low), 1e-3 * abs(high), 1.0)
    low, high = 0.0 if len(lines) > 1 else low - padding, high + padding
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
                "runs": [each.tolist() for each in values[metric]],
                "texts": [number(value) for value in values[metric][0]],
            }
            for metric, (name, colour) in lines.items()
        ],
    }


def _values(metrics: pd.DataFrame, metric: str) -> Array:
    before = f"{metric}_before"
    return np.append(metrics[before].iloc[0] if before in metrics else 0, metrics[metric].to_numpy(float))
