"""The trade-off between the Institution's utility and people's welfare."""

import textwrap
from typing import TYPE_CHECKING, Any

from gameable.batch.policies.choice import front_of
from gameable.batch.policy import PolicySearch
from gameable.views import style
from gameable.views.names import metric_title
from gameable.views.policy_text import policy_title

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def front_figure(search: PolicySearch) -> "Figure":
    from matplotlib.figure import Figure

    with style.house_style():
        figure = Figure(figsize=(7.5, 5.6))
        axes = figure.subplots()
        draw_front(axes, search)
        figure.legend(loc="outside lower center", ncols=3, fontsize=9)
        figure.suptitle(
            "The Institution's utility against people's welfare", x=0.02, ha="left", weight="bold"
        )
        axes.set_title(_caption(search), loc="left", fontsize=9)
    return figure


def draw_front(axes: "Axes", search: PolicySearch) -> None:
    """Every policy tried, the front, the current policy and the winner, on the search's seeds."""
    policies, meets = search.policies, search.policies.meets_requirements.to_numpy()

    def draw(rows: Any, label: str, **look: Any) -> None:
        if len(rows):
            axes.plot(rows["welfare"], rows["institution_utility"], label=label, **{"ls": "none", **look})

    dots = {"marker": "o", "ms": 4, "mew": 0, "alpha": 0.55}
    draw(policies[~meets], "Fails the requirements", color=style.GREY, **dots)
    draw(policies[meets], "Meets them" if not meets.all() else "Policy tried", color=style.BLUE, **dots)
    draw(
        search.front,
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
    draw(search.current.to_frame().T, "Current policy", marker="D", ms=8, color=style.ORANGE, mec=style.INK)
    if search.best is not None:
        name, colour = (
            ("Winner", style.GREEN) if search.confirmed else ("Winner, not confirmed", style.VERMILION)
        )
        draw(policies.iloc[[search.best]], name, marker="*", ms=16, color=colour, mec=style.INK, mew=0.6)
    elif search.nearest_miss is not None:
        draw(policies.iloc[[search.nearest_miss]], "Nearest miss", marker="X", ms=10, color=style.VERMILION)
    axes.set(xlabel=metric_title("welfare"), ylabel=metric_title("institution_utility"))
    axes.grid()
    axes.set_axisbelow(True)


def _caption(search: PolicySearch) -> str:
    required = ", ".join(map(str, search.requirements))
    lines = [f"Required: {required}"] if required else []
    lines.append("No winner" if search.best is None else f"Winner: {policy_title(search, search.best)}")
    return "\n".join(textwrap.fill(line, 95, max_lines=2) for line in lines)
