"""The picture of a policy search: the Institution's utility against people's welfare."""

import textwrap
from typing import TYPE_CHECKING, Any

import pandas as pd

from gameable.batch.policy.goals import front_of
from gameable.views import style
from gameable.views.text import metric_title

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gameable.batch.policy.results import Optimization

_DOT = {"marker": "o", "ms": 4, "mew": 0, "alpha": 0.55}
_FRONT = {"color": style.INK, "ls": "-", "lw": 1, "marker": "o", "ms": 6.5, "mfc": "none", "mew": 0.7}
_STAR = {"marker": "*", "ms": 16, "mec": style.INK, "mew": 0.6}


def front_figure(search: "Optimization", outcome: str) -> "Figure":
    """Every policy tried, the front, the current policy and the winner, on the search's seeds."""
    policies, meets = search.policies, search.policies.meets_requirements.to_numpy()
    caption = [f"Required: {', '.join(map(str, search.requirements))}"] if search.requirements else []
    with style.new_figure(7.5, 5.6) as figure:
        axes = figure.subplots()

        def draw(rows: pd.DataFrame, label: str, **look: Any) -> None:
            if len(rows):
                axes.plot(rows.welfare, rows.institution_utility, label=label, **{"ls": "none", **look})

        draw(policies[~meets], "Fails the requirements", color=style.GREY, **_DOT)
        draw(policies[meets], "Policy tried" if meets.all() else "Meets them", color=style.BLUE, **_DOT)
        draw(search.front, "Front: no policy is better for both", **_FRONT)
        if ((allowed := front_of(policies, meets)) & ~policies.on_front).any():
            front = policies[allowed].sort_values("welfare")
            draw(front, "Front within the requirements", color=style.BLUE, ls="--", lw=1.2)
        draw(
            search.current.to_frame().T, "Current policy", marker="D", ms=8, color=style.ORANGE, mec=style.INK
        )
        if search.confirmed:
            draw(policies.iloc[[search.best]], "Winner", color=style.GREEN, **_STAR)
        elif search.best is not None:
            draw(policies.iloc[[search.best]], "Winner, not confirmed", color=style.VERMILION, **_STAR)
        elif search.nearest_miss is not None:
            draw(
                policies.iloc[[search.nearest_miss]], "Nearest miss", marker="X", ms=10, color=style.VERMILION
            )
        axes.set(xlabel=metric_title("welfare"), ylabel=metric_title("institution_utility"), axisbelow=True)
        axes.grid()
        lines = (textwrap.fill(line, 95, max_lines=2) for line in (*caption, outcome))
        axes.set_title("\n".join(lines), loc="left", fontsize=9)
        figure.legend(loc="outside lower center", ncols=3, fontsize=9)
        figure.suptitle(
            "The Institution's utility against people's welfare", x=0.02, ha="left", weight="bold"
        )
    return figure
