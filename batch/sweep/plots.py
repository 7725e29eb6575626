"""Pictures of a sweep's summary: lines with their uncertainty, and heat maps."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure

from gameable.batch.sweep.results import Sweep, last_rounds
from gameable.core.errors import counted
from gameable.views.style import DIVERGING, INK, PALE, SEQUENTIAL, SERIES, every_script, house_style
from gameable.views.text import metric_title, number, parameter_title, value_title

_MOST_LINES, _MOST_FACETS, _MOST_TICKS = 6, 4, 12
_PANEL_INCHES, _DPI = (4.0, 3.3), 120


def heat_map(axes: Axes, summary: pd.DataFrame, x: str, y: str, metric: str, **colours: Any) -> QuadMesh:
    """`metric` in each cell's last round. `colours` (cmap, vmin, vmax) go to the mesh, which is returned."""
    rows = last_rounds(summary)
    (across, x_places), (up, y_places) = _placed(axes.xaxis, rows[x]), _placed(axes.yaxis, rows[y])
    grid = np.full((len(up), len(across)), np.nan)
    grid[y_places, x_places] = rows[metric]
    axes.set(xlabel=_title(x), ylabel=_title(y), title=metric_title(metric), facecolor=PALE)
    return axes.pcolormesh(across, up, grid, rasterized=True, **colours)


def line_plot(axes: Axes, summary: pd.DataFrame, x: str, metric: str, by: Sequence[str] = ()) -> None:
    """`metric` along `x` with two standard errors, and a line for each combination of the columns `by`."""
    positions, places = _placed(axes.xaxis, summary[x])
    rows = summary.assign(_x=positions[places])
    lines = list(rows.groupby(list(by), dropna=False, sort=False)) if by else [((), rows)]
    for place, (values, line) in enumerate(lines):
        line = line.sort_values("_x")
        mean, reach = line[metric], 2 * line[f"{metric}_se"]
        colour = SERIES[place % len(SERIES)]
        look: dict[str, Any] = {"color": colour, "label": ", ".join(map(axis_label, values))}
        if _continuous(summary[x]):
            axes.fill_between(line._x, mean - reach, mean + reach, color=colour, alpha=0.18, linewidth=0)
            axes.plot(line._x, mean, marker="o" if len(line) <= 25 else None, markersize=3.5, **look)
        else:
            aside = 0.5 * (place - (len(lines) - 1) / 2) / len(lines)
            axes.errorbar(line._x + aside, mean, reach.fillna(0), fmt="o", markersize=5, capsize=3, **look)
            axes.set_xlim(-0.5, len(positions) - 0.5)
    axes.set(xlabel=_title(x), title=metric_title(metric))
    axes.grid(axis="y")
    axes.set_axisbelow(True)


def sweep_figure(sweep: Sweep, metrics: Sequence[str]) -> Figure:
    """A column per metric. The two longest axes are drawn, a third makes rows, and any others are held."""
    summary, levels = sweep.summary, {name: sweep.summary[name].unique() for name in sweep.axes}
    varied = [name for name in sweep.axes if len(levels[name]) > 1]
    varied.sort(key=lambda name: (not _continuous(summary[name]), -len(levels[name])))
    held = {name: levels[name][(len(levels[name]) - 1) // 2] for name in varied[3:]}
    shown = _where(summary, held)
    facets = [{varied[2]: each} for each in _spread(levels[varied[2]], _MOST_FACETS)] if varied[2:] else [{}]
    courses = summary["round"].max() > 1 and "rounds" not in varied
    facets = facets if varied or not courses else []
    (width, height), count = _PANEL_INCHES, len(facets) + courses
    figure = Figure(figsize=(width * len(metrics) + 0.5, height * count + 0.4), dpi=_DPI)
    panels = figure.subplots(count, len(metrics), squeeze=False)
    for row, facet in zip(panels, facets, strict=False):
        for axes, top, metric in zip(row, panels[0], metrics, strict=True):
            _draw_cells(axes, top, _where(shown, facet), varied[:2], metric, last_rounds(shown)[metric])
            axes.set_title("\n".join(filter(None, [metric_title(metric), _settings(facet)])))
        _legend(row[-1], varied[1:2])
    if courses:
        cell = (shown["round"] == 1).cumsum()
        chosen = shown[cell.isin(_spread(cell.unique(), _MOST_LINES))]
        for axes, metric in zip(panels[-1], metrics, strict=True):
            line_plot(axes, chosen, "round", metric, varied[:3])
        _legend(panels[-1, -1], varied[:3])
    notes = {
        f"Means of {counted(sweep.replicates, 'run')} a cell": True,
        "± 2 standard errors": sweep.replicates > 1 and any(axes.lines for axes in panels.flat),
        "cells in their last round": courses and facets,
        f"at {_settings(held)}": held,
        f"{counted(len(sweep.failures), 'failed run')} left out": len(sweep.failures),
    }
    figure.suptitle(
        "; ".join(note for note, applies in notes.items() if applies), fontsize=10, color=INK, wrap=True
    )
    return figure


def save_picture(sweep: Sweep, metrics: Sequence[str], path: Path) -> None:
    with house_style():
        figure = sweep_figure(sweep, metrics)
        if layout := figure.get_layout_engine():
            layout.execute(figure)
        # With the layout done and off, saving draws the figure once and not twice.
        rcParams["figure.constrained_layout.use"] = False
        figure.set_layout_engine(None)
        with every_script(figure):
            figure.savefig(path, dpi=_DPI, pil_kwargs={"compress_level": 2})


def _draw_cells(
    axes: Axes, top: Axes, rows: pd.DataFrame, drawn: list[str], metric: str, everywhere: pd.Series
) -> None:
    """One panel, on the same scale as the `top` one of its column."""
    rows = last_rounds(rows)
    most_lines = 4 if len(drawn) == 2 and _continuous(rows[drawn[1]]) else _MOST_LINES
    if not drawn:
        line_plot(axes, rows.assign(Scenario=""), "Scenario", metric)
    elif len(drawn) == 2 and rows[drawn[1]].nunique(dropna=False) > most_lines:
        x, y = sorted(drawn, key=list(rows).index)
        mesh = heat_map(axes, rows, x, y, metric, **_scale(everywhere))
        axes.figure.colorbar(mesh, ax=axes, pad=0.03).outline.set_visible(False)
    else:
        axes.sharey(top)
        line_plot(axes, rows, drawn[0], metric, drawn[1:])


def _legend(axes: Axes, names: Sequence[str]) -> None:
    if names and axes.lines:
        title = ",\n".join(map(_title, names))
        # Named outright, since matplotlib would drop a label that starts with _.
        handles: Any = axes.containers or axes.lines
        labels = [each.get_label() for each in handles]
        axes.legend(handles, labels, title=title, loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)


def _placed(axis: Any, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The positions of a column's distinct values along a plot's `axis`, and each row's place among them."""
    places, values = pd.factorize(column, sort=column.dtype.kind in "if", use_na_sentinel=False)
    if _continuous(column):
        if column.dtype.kind == "i":
            axis.get_major_locator().set_params(integer=True)
        return values.to_numpy(dtype=float), places
    ticks = _spread(np.arange(len(values)), _MOST_TICKS)
    labels = [axis_label(values[tick]) for tick in ticks]
    axis.set_ticks(ticks, labels)
    if axis.axis_name == "x" and len(labels) * max(map(len, labels)) > 40:
        axis.set_ticklabels(labels, rotation=30, ha="right", rotation_mode="anchor")
    return np.arange(len(values), dtype=float), places


def _continuous(column: pd.Series) -> bool:
    """Whether the values can be drawn to scale: all numbers, and not bunched as powers of ten are."""
    if column.dtype.kind not in "if" or column.isna().any():
        return False
    gaps = np.diff(np.unique(column))
    return bool(len(gaps) and (gaps.max() <= 30 * gaps.min() or np.median(gaps) * len(gaps) > gaps.sum() / 2))


def _scale(values: pd.Series) -> dict[str, Any]:
    """Colours that part at 0 where the values lie well to both sides of it."""
    low, high = (0.0, 1.0) if values.isna().all() else (values.min(), values.max())
    reach = max(-low, high)
    if min(-low, high) > reach / 10:
        return {"cmap": DIVERGING, "vmin": -reach, "vmax": reach}
    return {"cmap": SEQUENTIAL, "vmin": low, "vmax": high}


def _where(summary: pd.DataFrame, settings: dict[str, Any]) -> pd.DataFrame:
    for name, value in settings.items():
        summary = summary[summary[name].isin([value])]
    return summary


def _spread(values: Any, most: int) -> Any:
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)]


def _settings(settings: dict[str, Any]) -> str:
    return ", ".join(f"{_title(name)} = {axis_label(value)}" for name, value in settings.items())


def _title(name: str) -> str:
    return "Round" if name == "round" else parameter_title(name)


def axis_label(value: object) -> str:
    """An axis's label, in which NaN stands for unset."""
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) is int:
        return number(value)
    return value_title(None if pd.isna(value) else value)
