"""Pictures of a calibration: the later table beside simulations, and the draws."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gameable.batch.calibration.comparison import Comparison, Pair
from gameable.batch.calibration.ranges import Range
from gameable.batch.calibration.summaries import Applications
from gameable.core.arrays import Column
from gameable.views.style import BLUE, GREY, INK, SILVER, SKY, label, new_figure
from gameable.views.text import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Measure = Callable[[Applications, Applications], Column]

_SCORES = np.linspace(-1.5, 1, 41)
_PLACES = np.linspace(0, 1, 41)
_PAST = "past the cutoff, in standard deviations"


def fit_figure(comparison: Comparison, replicas: list[Pair], title: str) -> "Figure":
    paired, earlier = comparison.paired, comparison.observed[0]

    def shares(before: Applications, after: Applications) -> Column:
        counts = after.counts(_SCORES, before.score < 0 if paired else slice(None))
        return 100 * counts[1:-1] / counts.sum()

    with new_figure(13 if paired else 7, 4.5) as figure:
        panels = figure.subplots(1, 3 if paired else 1, squeeze=False)[0]
        middles, landing = (_SCORES[1:] + _SCORES[:-1]) / 2, panels[0]
        _compare(landing, middles, shares, comparison, replicas)
        landing.plot(middles, shares(earlier, earlier), color=GREY, linewidth=1, label="Earlier table")
        landing.axvline(0, color=SILVER, linewidth=1, zorder=0)
        landing.set_title("Where the rejected landed" if paired else "Scores around the cutoff")
        landing.set(xlabel=f"Score {_PAST}", ylabel="% of them" if paired else "% of applications")
        figure.legend(*landing.get_legend_handles_labels(), loc="outside lower right", ncols=3)
        if paired:
            _crossings(panels[1], comparison, replicas)
            _fields(panels[2], comparison, replicas)
        figure.suptitle(title)
    return figure


def _compare(axes: "Axes", x: Column, measure: Measure, comparison: Comparison, replicas: list[Pair]) -> None:
    low, high = np.quantile([measure(*pair) for pair in replicas], [0.05, 0.95], axis=0)
    axes.fill_between(x, low, high, color=SKY, alpha=0.7, label="Simulated (90%)")
    axes.plot(x, measure(*comparison.observed), "o", color=INK, markersize=3.5, label="Observed")


def _crossings(axes: "Axes", comparison: Comparison, replicas: list[Pair]) -> None:
    earlier = comparison.observed[0]
    rejected = np.flatnonzero((earlier.score < 0) & (earlier.weight > 0))
    bands = np.array_split(rejected[np.argsort(earlier.score[rejected])], min(len(rejected) // 15, 20))

    def crossed(_: Applications, after: Applications) -> Column:
        return 100 * np.array([after.mean(after.score >= 0, band) for band in bands])

    starts = np.array([np.median(earlier.score[band]) for band in bands])
    _compare(axes, starts, crossed, comparison, replicas)
    axes.set(title="Who crossed", xlabel=f"Earlier score {_PAST}", ylabel="% now accepted")


def _fields(axes: "Axes", comparison: Comparison, replicas: list[Pair]) -> None:
    def change(before: Applications, after: Applications) -> Column:
        return after.mean(np.clip(after.values - before.values, -1, 1), before.score < 0)

    rows, names = np.arange(len(comparison.fields)), comparison.source.schema.names
    low, high = np.quantile([change(*pair) for pair in replicas], [0.05, 0.95], axis=0)
    axes.barh(rows, high - low, 0.5, low, color=SKY, edgecolor=SKY, alpha=0.7)
    axes.plot(change(*comparison.observed), rows, "o", color=INK, markersize=3.5)
    axes.axvline(0, color=SILVER, linewidth=1, zorder=0)
    axes.set_yticks(rows, [label(names[each]) for each in comparison.fields])
    axes.use_sticky_edges = False
    axes.invert_yaxis()
    axes.locator_params(axis="x", nbins=5)
    axes.set(title="Which fields the rejected changed", xlabel="Mean change, in the field's spreads")


def draws_figure(draws: pd.DataFrame, estimates: pd.DataFrame, ranges: list[Range]) -> "Figure":
    columns = min(len(ranges), 2 if len(ranges) == 4 else 3)
    rows = -(-len(ranges) // columns)
    with new_figure(4 * columns + 0.5, 2.4 * rows + 0.5) as figure:
        for place, each in enumerate(ranges, 1):
            axes = figure.add_subplot(rows, columns, place)
            identified = estimates.loc[each.name, "identified"]
            # On this scale, the draws of a parameter that the table says nothing of lie flat.
            edges = np.linspace(each.low, each.high, len(_PLACES)) if each.whole else each.values(_PLACES)
            counts = np.histogram(draws[each.name].clip(edges[0], edges[-1]), edges)[0]
            axes.stairs(counts, _PLACES, fill=True, color=BLUE if identified else SILVER)
            axes.set_xticks(_PLACES[::10], [number(tick) for tick in edges[::10]])
            axes.set(title=label(each.name) + ("" if identified else " (not identified)"), yticks=[])
            axes.spines["left"].set_visible(False)
        figure.suptitle("The draws, within each range")
    return figure
