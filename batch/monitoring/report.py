"""What monitoring found, in a picture and as one HTML page."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gameable.batch.monitoring.findings import ceiling, field_name, move_text, p_text, whole
from gameable.batch.monitoring.response import Response
from gameable.core.errors import counted
from gameable.views import style
from gameable.views.pages import templates

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gameable.batch.monitoring.monitor import Monitoring

_BARS = 20  # on each side of the cutoff


def scores_figure(found: Response) -> "Figure":
    scores, crossing = found.scores, found.crossing
    with style.new_figure(8, 3.8) as figure:
        axes = figure.subplots()
        if not (scores.earlier.size and scores.later.size):
            return figure
        bars, each = scores.counted(_bar_edges(found)), scores.later.applicants_per_row
        axes.stairs(each * bars.later, bars.edges, fill=True, color=style.SKY, label="Later")
        scaled = each * bars.earlier * scores.later.size / scores.earlier.size
        axes.stairs(scaled, bars.edges, color=style.INK, label="Earlier, scaled to as many rows")
        if crossing is not None:
            drift = np.interp(bars.score, crossing.bands.score, crossing.ratio) * bars.earlier * each
            axes.stairs(drift, bars.edges, color=style.VERMILION, ls="--", label="Expected from drift alone")
        axes.axvline(0, color=style.GREY, lw=1, zorder=0)
        axes.set(xlabel="Score less the cutoff (0 and above is accepted)", ylabel="Applications")
        axes.margins(x=0)
        figure.legend(loc="outside upper center", ncols=3)
    return figure


def _bar_edges(found: Response) -> np.ndarray:
    """Even bars, each as wide as a whole number of steps where scores come in steps."""
    scores = found.scores
    reach = max(scores.spread, found.step.reach, *np.abs(found.crossing.span if found.crossing else [0]))
    near = scores.earlier.scores[slice(*np.searchsorted(scores.earlier.scores, [-reach, reach]))]
    gaps = np.diff(np.unique(np.round(near / reach, 6))) * reach
    width = reach / _BARS
    if 0 < len(gaps) <= 10 * _BARS and gaps.min() > width / 10:
        step = float(np.diff(near)[np.diff(near) > gaps.min() / 2].min())
        width = step * max(1, round(width / step))
    count = np.ceil(reach / width)
    return scores.edges_at(np.arange(-count, count + 1) * width)


def page(found: "Monitoring") -> str:
    writers = {each.__name__: each for each in (whole, ceiling, counted, p_text, field_name, move_text)}
    template = templates(Path(__file__).parent, isna=pd.isna, **writers).get_template("monitor.html.j2")
    return template.render(found=found, picture=style.data_uri(found.scores_figure()))
