"""The course over rounds, as options for ECharts."""

from typing import Any

import pandas as pd

from gameable.views import style

_MUTED = "#5b6470"
_CHARTS = {
    "Who is accepted": {"tp": ("Qualified", style.BLUE), "fp": ("Not qualified", style.ORANGE)},
    "What people do": {
        "improvers": ("Improve", style.BLUE),
        "fakers": ("Fake", style.VERMILION),
        "gamed": ("Accepted by faking", style.PURPLE),
    },
    "What the Institution earns": {"institution_utility": ("Utility", style.INK)},
}
_MARKED_ROUNDS = 25


def course_options(metrics: pd.DataFrame, pinned: pd.DataFrame | None) -> dict[str, Any]:
    """Three charts side by side. Each line starts from the first decision, before anyone has moved."""
    rounds = max(len(metrics), 0 if pinned is None else len(pinned))
    options: dict[str, Any] = {name: [] for name in ("title", "legend", "grid", "xAxis", "yAxis", "series")}
    for place, (title, lines) in enumerate(_CHARTS.items()):
        left = 100 * place / len(_CHARTS)
        parts = _frame(place, title, left, rounds, [name for name, _ in lines.values()])
        for name, part in parts.items():
            options[name].append(part)
        for metric, (name, colour) in lines.items():
            # Those who improve are often those who fake, and the wider line then still shows.
            width = {"lineStyle": {"width": 4 if metric == "improvers" else 2}}
            options["series"].append(_line(place, name, colour, _values(metrics, metric), rounds) | width)
            if pinned is not None:
                line = _line(place, f"{name} (pinned)", colour, _values(pinned, metric), rounds)
                options["series"].append(
                    line | {"symbol": "none", "lineStyle": {"type": "dashed", "width": 1.5}}
                )
    return options | {
        "animation": False,
        "textStyle": {"fontFamily": "Roboto, sans-serif"},
        "tooltip": {"trigger": "axis", "confine": True},
    }


def _values(metrics: pd.DataFrame, metric: str) -> list[float]:
    first = metrics[f"{metric}_before"].iloc[0] if f"{metric}_before" in metrics else 0
    return [round(float(value), 3) for value in (first, *metrics[metric])]


def _frame(place: int, title: str, left: float, rounds: int, names: list[str]) -> dict[str, Any]:
    labels = {"color": _MUTED, "fontSize": 11}
    return {
        "title": {"text": title, "left": f"{left}%", "textStyle": {"fontSize": 13, "fontWeight": 500}},
        "legend": {
            "data": names,
            "left": f"{left}%",
            "top": 22,
            "itemWidth": 14,
            "itemHeight": 3,
            "icon": "rect",
        }
        | {"textStyle": labels},
        "grid": {"left": f"{left + 0.6}%", "width": "29.5%", "top": 58, "bottom": 4, "containLabel": True},
        "xAxis": {
            "gridIndex": place,
            "data": ["Start", *range(1, rounds + 1)],
            "boundaryGap": False,
            "axisLabel": labels,
            "axisLine": {"onZero": False, "lineStyle": {"color": style.GREY}},
        },
        "yAxis": {
            "gridIndex": place,
            "splitNumber": 3,
            "scale": len(names) == 1,
            "minInterval": 1,
            "axisLabel": labels,
            "splitLine": {"lineStyle": {"color": style.PALE}},
        },
    }


def _line(place: int, name: str, colour: str, values: list[float], rounds: int) -> dict[str, Any]:
    return {
        "type": "line",
        "name": name,
        "color": colour,
        "data": values,
        "xAxisIndex": place,
        "yAxisIndex": place,
        "symbol": "circle",
        "showSymbol": rounds <= _MARKED_ROUNDS,
    }
