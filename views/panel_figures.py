"""Figures S1 to S4 of Barsotti et al."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from gameable.batch.panels import GRIDS, PANELS
from gameable.views.names import parameter_title
from gameable.views.style import DIVERGING, PALE, SEQUENTIAL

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
    layout = figure.add_gridspec(len(rows), columns)
    panels = {
        name: figure.add_subplot(layout[row, column])
        for row, names in enumerate(rows)
        for column, name in enumerate(names)
    }
    for names in groups:
        metric = PANELS[names[0]].metric
        scale = _scale(metric, pd.concat([tables[name][metric] for name in names]))
        for name in names:
            _panel(panels[name], name, tables[name], scale)
        figure.colorbar(scale, ax=[panels[name] for name in names], label=_SCALES[metric], pad=0.02)
    figure.supxlabel(f"100 people; {replicates:,} run{'s' * (replicates > 1)} in each cell", fontsize=8)
    return figure


def _scale(metric: str, values: pd.Series) -> ScalarMappable:
    if metric == "improvement_share":
        return ScalarMappable(Normalize(0, 1), DIVERGING.removesuffix("_r"))  # blue where most improve
    return ScalarMappable(Normalize(min(values.min(), 0), values.max()), SEQUENTIAL)


def _panel(axes: Axes, name: str, table: pd.DataFrame, scale: ScalarMappable) -> None:
    across, up, metric = table.columns
    values = table.pivot(index=up, columns=across, values=metric)
    axes.pcolormesh(values.columns, values.index, values, cmap=scale.cmap, norm=scale.norm, rasterized=True)
    fixed = GRIDS[PANELS[name].grid].fixed
    shown = ", ".join(f"{symbol} = {fixed[key]:g}" for key, symbol in _SHOWN.items() if key in fixed)
    axes.set_title(name, loc="left", fontweight="bold")
    axes.set(title=shown, xlabel=parameter_title(across), ylabel=parameter_title(up), facecolor=PALE)
    if name == "S4":
        switch = 1 + fixed["fake_cost"]
        costs = np.array([switch, values.columns[-1]])
        axes.plot(costs, costs - switch, "w--", lw=1, label="c_d = c_i − b − c_f")
        axes.legend(loc="upper left", labelcolor="white")
