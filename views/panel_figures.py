"""Figures S1 to S4 of Barsotti et al."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from gameable.batch.papers.panels import GRIDS, PANELS
from gameable.views.names import counted
from gameable.views.style import DIVERGING, SEQUENTIAL
from gameable.views.sweep_plots import heat_map

_SCALES = {
    "delta_fp": "Change in false positives, ΔFP",
    "delta_tp": "Change in true positives, ΔTP",
    "improvement_share": "ΔTP / (ΔTP + ΔFP)",
}
_SHOWN = {"detection": "φ", "label_noise": "ε"}
_ONE_ROW = 3  # panels


def panels_figure(tables: Mapping[str, pd.DataFrame], replicates: int) -> Figure:
    """Some or all panels of one figure. Neighbours with the same axes and value share a colour scale."""
    groups = [list(names) for _, names in groupby(tables, key=lambda name: tuple(tables[name].columns))]
    rows = [list(tables)] if len(tables) <= _ONE_ROW else groups
    columns = max(map(len, rows))
    bars = len(groups) // len(rows)
    figure = Figure(figsize=(3.5 * columns + 1.0 * bars + 0.2, 3.3 * len(rows) + 0.4))
    layout = figure.add_gridspec(len(rows), columns, wspace=0.06, hspace=0.06)
    panels = {
        name: figure.add_subplot(layout[row, column])
        for row, names in enumerate(rows)
        for column, name in enumerate(names)
    }
    for names in groups:
        metric = PANELS[names[0]].metric
        colours = _colours(metric, pd.concat([tables[name][metric] for name in names]))
        meshes = [_panel(panels[name], name, tables[name], colours) for name in names]
        figure.colorbar(meshes[0], ax=[panels[name] for name in names], label=_SCALES[metric], pad=0.02)
    figure.supxlabel(f"100 people; {counted(replicates, 'run')} in each cell", fontsize=8)
    return figure


def _colours(metric: str, values: pd.Series) -> dict[str, Any]:
    if metric == "improvement_share":
        return {"vmin": 0, "vmax": 1, "cmap": DIVERGING.removesuffix("_r")}  # blue where most improve
    return {"vmin": values.min(), "vmax": values.max(), "cmap": SEQUENTIAL}


def _panel(axes: Axes, name: str, table: pd.DataFrame, colours: Mapping[str, Any]) -> ScalarMappable:
    across, up, metric = table.columns
    mesh = heat_map(axes, table, across, up, metric, colour_bar=False, **colours)
    fixed = GRIDS[PANELS[name].grid].fixed
    axes.set_title(name, loc="left", fontweight="bold")
    axes.set_title(", ".join(f"{symbol} = {fixed[key]:g}" for key, symbol in _SHOWN.items() if key in fixed))
    if name == "S4":
        switch = 1 + fixed["fake_cost"]
        costs = np.array([switch, table[across].max()])
        axes.plot(costs, costs - switch, "w--", lw=1, label="$c_d = c_i - b - c_f$")
        axes.set(xlabel="Cost of improving $c_i$", ylabel="Penalty $c_d$")
        legend = axes.legend(loc="upper left", labelcolor="white")
        for text in (axes.xaxis.label, axes.yaxis.label, *legend.get_texts()):
            text.set_parse_math(True)
    return mesh
