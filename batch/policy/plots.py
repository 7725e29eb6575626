"""The picture of a policy search: the Institution's utility against people's welfare."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gameable.batch.policy.goals import front_of
from gameable.views import style
from gameable.views.text import metric_title

_STAR = {"marker": "*", "ms": 16, "mec": style.INK, "mew": 0.6}
_MARKS: dict[str, dict[str, Any]] = {
    "Winner": {**_STAR, "color": style.GREEN},
    "Winner, not confirmed": {**_STAR, "color": style.VERMILION},
    "Nearest miss": {"marker": "X", "ms": 10, "color": style.VERMILION},
}


def front_figure(
    policies: pd.DataFrame, current: pd.Series, marks: Mapping[str, int], caption: Sequence[str]
) -> Figure:
    """`marks` gives the row of the winner or the nearest miss."""
    with style.house_style():
        figure = Figure(figsize=(7.5, 5.6))
        axes = figure.subplots()
        _draw_front(axes, policies, current, marks)
        figure.legend(loc="outside lower center", ncols=3, fontsize=9)
        figure.suptitle(
            "The Institution's utility against people's welfare", x=0.02, ha="left", weight="bold"
        )
        axes.set_title(
            "\n".join(textwrap.fill(line, 95, max_lines=2) for line in caption), loc="left", fontsize=9
        )
    return figure


def _draw_front(axes: Axes, policies: pd.DataFrame, current: pd.Series, marks: Mapping[str, int]) -> None:
    """Every policy tried, the front, the current policy and the winner, on the search's seeds."""
    meets = policies.meets_requirements.to_numpy()

    def draw(rows: Any, label: str, **look: Any) -> None:
        if len(rows):
            axes.plot(rows["welfare"], rows["institution_utility"], label=label, **{"ls": "none", **look})

    dots = {"marker": "o", "ms": 4, "mew": 0, "alpha": 0.55}
    draw(policies[~meets], "Fails the requirements", color=style.GREY, **dots)
    draw(policies[meets], "Meets them" if not meets.all() else "Policy tried", color=style.BLUE, **dots)
    draw(
        policies[policies.on_front].sort_values("welfare", kind="stable"),
        "Front: no policy is better for both",
        color=style.INK,
        ls="-",
        lw=1,
        marker="o",
        ms=6.5,
        mfc="none",
        mew=0.7,
    )
    if ((allowed := front_of(policies, meets)) & ~policies.on_front).any():
        front = policies[allowed].sort_values("welfare")
        draw(front, "Front within the requirements", color=style.BLUE, ls="--", lw=1.2)
    draw(current.to_frame().T, "Current policy", marker="D", ms=8, color=style.ORANGE, mec=style.INK)
    for name, row in marks.items():
        draw(policies.iloc[[row]], name, **_MARKS[name])
    axes.set(xlabel=metric_title("welfare"), ylabel=metric_title("institution_utility"))
    axes.grid()
    axes.set_axisbelow(True)
