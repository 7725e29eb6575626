"""The picture of Sobol indices."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gameable.batch.sensitivity.indices import Sensitivity
from gameable.views.style import BLUE, INK, ORANGE
from gameable.views.text import metric_title, parameter_title, value_title

_BAR = 0.36


def sensitivity_figure(result: Sensitivity) -> Figure:
    figure = Figure(figsize=(7.5, 1.7 + 0.55 * len(result.indices)))
    axes = figure.subplots()
    index_bars(axes, result)
    figure.suptitle(f"{metric_title(result.metric)}: what drives it")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def index_bars(axes: Axes, result: Sensitivity) -> None:
    indices, rows = result.indices, np.arange(len(result.indices))
    for column, words, colour, side in (
        ("total", "With its interactions (total)", BLUE, -1),
        ("first_order", "Alone (first order)", ORANGE, 1),
    ):
        axes.barh(
            rows + side * _BAR / 2,
            indices[column],
            _BAR,
            xerr=indices[f"{column}_high"] - indices[column],
            color=colour,
            label=words,
            error_kw={"ecolor": INK, "elinewidth": 0.8, "capsize": 2},
        )
    names = [
        f"{parameter_title(each.parameter)}\n{value_title(each.low)} to {value_title(each.high)}"
        for each in indices.itertuples()
    ]
    axes.set_yticks(rows, names)
    axes.set(xlabel="Share of the variance, with 95% intervals", xlim=(0, 1.02), ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_formatter("{x:.0%}")
    if result.constant:
        axes.text(0.5, 0.5, "The same throughout these ranges", ha="center", transform=axes.transAxes)
