"""Sobol indices in words and as a picture. `indices` has a row per parameter, the weightiest first."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gameable.views.style import BLUE, INK, ORANGE
from gameable.views.text import listed, metric_title, number, parameter_title, percent, value_title

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEGLIGIBLE = 0.05
_BAR = 0.36


def finding(indices: pd.DataFrame, values: pd.Series, constant: bool) -> str:
    """`values` are those of the metric, and bear its name."""
    if constant:
        return f"{values.name} is {number(values[0])} throughout these ranges, so none of them drives it."
    first, *others = indices.itertuples()
    rivals = [each.parameter for each in others if each.total_high >= first.total_low]
    minor = [each.parameter for each in others if each.total_high < _NEGLIGIBLE]
    alone, in_all = map(percent, np.clip([first.first_order, first.total], 0, 1))  # estimates can stray
    sentences = [
        f"Over these ranges {values.name} runs from {number(values.min())} to {number(values.max())}.",
        f"It depends most on {first.parameter}, which accounts for {alone} of its variance alone and",
        f"{in_all} with its interactions.",
    ]
    if rivals:
        sentences.append(f"The intervals do not separate it from {listed(rivals)}; more samples may.")
    if minor:
        sentences.append(f"It hardly depends on {listed(minor)} (under {percent(_NEGLIGIBLE)}).")
    return " ".join(sentences)


def sensitivity_figure(indices: pd.DataFrame, metric: str, constant: bool) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 1.7 + 0.55 * len(indices)))
    axes = figure.subplots()
    rows = np.arange(len(indices))
    bars = (
        ("total", "With its interactions (total)", BLUE, -1),
        ("first_order", "Alone (first order)", ORANGE, 1),
    )
    whiskers = {"ecolor": INK, "elinewidth": 0.8, "capsize": 2}
    for column, words, colour, side in bars:
        places, reach = rows + side * _BAR / 2, indices[f"{column}_high"] - indices[column]
        axes.barh(places, indices[column], _BAR, xerr=reach, color=colour, label=words, error_kw=whiskers)
    names = [
        f"{parameter_title(each.parameter)}\n{value_title(each.low)} to {value_title(each.high)}"
        for each in indices.itertuples()
    ]
    axes.set_yticks(rows, names)
    axes.set(xlabel="Share of the variance, with 95% intervals", xlim=(0, 1.02), ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_formatter("{x:.0%}")
    if constant:
        axes.text(0.5, 0.5, "The same throughout these ranges", ha="center", transform=axes.transAxes)
    figure.suptitle(f"{metric_title(metric)}: what drives it")
    figure.legend(loc="outside lower center", ncols=2)
    return figure
