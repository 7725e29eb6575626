"""The pictures of both papers: the heat maps of Barsotti et al., and Figures 1 and 2 of Ebrahimi et al."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from gameable.batch.papers.barsotti import GRIDS, PANELS
from gameable.batch.papers.ebrahimi import Example, boundaries, responses
from gameable.batch.sweep.plots import heat_map
from gameable.core.arrays import Matrix
from gameable.core.beliefs.bias import REGIONS
from gameable.core.errors import counted
from gameable.core.streams import generator
from gameable.views.slices import mesh
from gameable.views.style import BLUE, DIVERGING, GREY, INK, REGION_COLOURS, SEQUENTIAL, VERMILION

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
    mesh = heat_map(axes, table, across, up, metric, **colours)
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


_EXAM_RANGE = 100, 1500
_CLOUD_RANGES = (-15, 60), (-5, 80)
_MAP_POINTS = 400
_MAP_OPACITY = 0.6


def regions_figure(example: Example) -> Figure:
    """Rational moves, biased moves, and the regions in which they differ."""
    figure = Figure(figsize=(11, 4.9))
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    for axes, run in zip(panels, (example.rational, example.biased), strict=False):
        _moves(axes, run.people)
    _region_map(panels[2])
    for axes, title in zip(panels, ("(a) Rational", "(b) Biased", "(c) Where they differ"), strict=True):
        _boundaries(axes, example, perceived=axes is not panels[0])
        axes.set(title=title, xlim=_EXAM_RANGE, ylim=_EXAM_RANGE, xlabel="Feature 1", aspect="equal")
    panels[0].set_ylabel("Feature 2")
    regions = [
        Patch(color=REGION_COLOURS[number], alpha=_MAP_OPACITY, linewidth=0, label=f"{number}  {meaning}")
        for number, meaning in REGIONS.items()
        if number
    ]
    figure.legend(handles=[*_key(), *regions], loc="outside lower center", ncols=5)
    return figure


def firm_figure(harms: Example, helps: Example) -> Figure:
    """Both scenarios of Example 1: before any response, after a rational one and after a biased one."""
    figure = Figure(figsize=(10, 8))
    rows = figure.subplots(2, 3, sharex=True, sharey=True)
    for row, example, name in zip(rows, (harms, helps), ("Bias harms", "Bias helps"), strict=True):
        stages = (example.biased, "start_"), (example.rational, "reported_"), (example.biased, "reported_")
        for axes, (run, stage), counts in zip(row, stages, example.counts.itertuples(), strict=True):
            _cloud(axes, run.people, stage)
            _boundaries(axes, example, perceived=counts.response == "biased")
            axes.set(xlim=_CLOUD_RANGES[0], ylim=_CLOUD_RANGES[1])
            axes.set_title(
                f"{counts.response.capitalize()}: utility {counts.institution_utility:,.0f}\n"
                f"TP {counts.tp:,}   FP {counts.fp:,}"
            )
        row[0].set_ylabel(f"{name} the firm\n\nFeature 2")
    for axes in rows[-1]:
        axes.set_xlabel("Feature 1")
    figure.legend(handles=_key(), loc="outside lower center", ncols=4)
    return figure


def _points(people: pd.DataFrame, stage: str) -> Matrix:
    return people.filter(like=stage).to_numpy()


def _people_colours(people: pd.DataFrame) -> list[str]:
    return np.where(people.qualified, BLUE, VERMILION).tolist()


def _moves(axes: Axes, people: pd.DataFrame) -> None:
    movers = people[people.action != "stayed"]
    start, end = _points(movers, "start_"), _points(movers, "reported_")
    axes.quiver(*start.T, *(end - start).T, angles="xy", scale_units="xy", scale=1, width=0.003, color=GREY)
    x, y = start.T
    axes.scatter(x, y, s=12, facecolors="white", edgecolors=_people_colours(movers), linewidths=0.6)
    x, y = _points(people, "reported_").T
    axes.scatter(x, y, s=12, c=_people_colours(people), linewidths=0, zorder=3)


def _cloud(axes: Axes, people: pd.DataFrame, stage: str) -> None:
    # Shuffled, or the qualified would hide the others. One colour at a time draws far faster.
    points, qualified = _points(people, stage), people.qualified.to_numpy()
    for part in np.array_split(generator(0, "drawing order").permutation(len(people)), 20):
        for chosen, colour in ((part[qualified[part]], BLUE), (part[~qualified[part]], VERMILION)):
            axes.plot(*points[chosen].T, ".", ms=2, mew=0, color=colour, alpha=0.4, rasterized=True)


def _region_map(axes: Axes) -> None:
    ticks = np.linspace(*_EXAM_RANGE, _MAP_POINTS)
    points = mesh(ticks, ticks)
    region = responses(points).region.to_numpy(int)
    axes.imshow(
        np.ma.masked_equal(region.reshape(_MAP_POINTS, -1), 0),
        cmap=ListedColormap(list(REGION_COLOURS.values())),
        vmin=0,
        vmax=max(REGIONS),
        alpha=_MAP_OPACITY,
        origin="lower",
        extent=(*_EXAM_RANGE, *_EXAM_RANGE),
        interpolation_stage="rgba",
    )
    for number in np.unique(region[region > 0]):
        x, y = points[region == number].mean(axis=0)
        axes.text(x, y, str(number), ha="center", va="center", fontweight="bold", color=INK)


def _boundaries(axes: Axes, example: Example, *, perceived: bool) -> None:
    true, believed, threshold = boundaries(example.biased)
    lines = {"-": true, "--": believed} if perceived else {"-": true}
    for style, (across, up) in lines.items():
        axes.axline((0, threshold / up), slope=-across / up, color=INK, ls=style, lw=0.8, zorder=2.5)


def _key() -> list[Line2D]:
    return [
        Line2D([], [], marker="o", ls="", color=BLUE, label="Qualified"),
        Line2D([], [], marker="o", ls="", color=VERMILION, label="Unqualified"),
        Line2D([], [], color=INK, lw=1, label="True boundary"),
        Line2D([], [], color=INK, lw=1, ls="--", label="Perceived boundary"),
    ]
