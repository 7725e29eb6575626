"""The picture of an exposure: how many get in by the size of the lie, and through which fields."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from gameable.batch.exposure import words
from gameable.views import style
from gameable.views.text import number

if TYPE_CHECKING:
    from gameable.batch.exposure.exposure import Exposure

_MOST_FIELDS = 10


def exposure_figure(found: "Exposure") -> Figure:
    with style.new_figure(10, 4.8) as figure:
        curve, *others = figure.subplots(1, 2 if found.admitted().any() else 1, squeeze=False)[0]
        draw_curve(curve, found)
        for axes in others:
            draw_fields(axes, found)
        title = textwrap.fill(words.findings(found)[0], 110)
        figure.suptitle(title, x=0.01, ha="left", size=11, weight="bold")
    return figure


def draw_curve(axes: Axes, found: "Exposure") -> None:
    """The admitted by size, with a band up to the most that there can be where that is not the same."""
    sizes, headline = np.linspace(0, 1, 201), found.at()
    lines = [(0, "Numbers alone", style.BLUE)]
    if (found.lies[1].size < found.lies[0].size).any():
        lines.insert(0, (1, "With one false category, flag or blank", style.VERMILION))
    for switches, name, colour in lines:
        rows = [found.at(size, switches) for size in sizes]
        least, most = (np.array([row[key] for row in rows]) for key in ("admitted", "admitted_at_most"))
        axes.plot(sizes, least, color=colour, label=name)
        if (most > least).any() and most[0] < most[-1]:
            axes.fill_between(sizes, least, most, color=colour, alpha=0.15, lw=0, label="Not ruled out")
    marked = headline["size"], headline["admitted"]
    axes.plot(*marked, "o", color=lines[0][2], clip_on=False)
    axes.annotate(number(marked[1]), marked, xytext=(-4, 6), textcoords="offset points", ha="right")
    axes.set(xlim=(0, 1), ylim=(0, 1.05 * found.declined.count() or 1))
    axes.set(xlabel="Size of the lie: the most that any figure is off", ylabel="Declined who can get in")
    axes.set_title("By size of lie" if found.proved else "By size of lie, at least", loc="left")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axes.grid()
    axes.legend(fontsize=9)


def draw_fields(axes: Axes, found: "Exposure") -> None:
    fields, headline = found.fields.head(_MOST_FIELDS), found.at()
    bars = (
        (-0.2, headline["admitted"] - fields.if_verified, "Kept out if it is verified", style.GREEN),
        (0.2, fields.alone, "Get in through it alone", style.ORANGE),
    )
    for offset, counts, name, colour in bars:
        drawn = axes.barh(np.arange(len(fields)) + offset, counts, 0.4, color=colour, label=name)
        axes.bar_label(drawn, [number(each) for each in counts], padding=3, size=8)
    axes.set_yticks(range(len(fields)), [style.label(name) for name in fields.feature])
    axes.set(xlabel="Declined applicants", ylim=(1.1 * max(len(fields), 4), -0.6), xmargin=0.12)
    axes.set_title(f"By field, with lies of up to {words.share(headline['size'])}", loc="left")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axes.legend(fontsize=9, loc="lower right")
