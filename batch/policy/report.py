"""The files of a policy search."""

import math
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gameable.batch.policy.goals import Requirement, front_of
from gameable.batch.policy.search import PolicySearch
from gameable.batch.sweep.plan import plan_of, section_of
from gameable.data.folders import write_atomically, write_csv
from gameable.model.assumptions import causal
from gameable.model.saving import scenario_files, write_scenario
from gameable.model.scenario import Setup
from gameable.views import style
from gameable.views.style import house_style
from gameable.views.text import counted, listed, metric_title, number, value_title

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


_DETECTION_LEVERS = ("detection", "detection_scale", "enforce")


def verdict(search: PolicySearch) -> list[str]:
    """What won and whether it held up, or that nothing met the requirements."""
    tried = f"{counted(len(search.cells), 'policy', 'policies')} tried"
    if search.best is None:
        return _no_winner(search, tried)
    goal, meeting = search.goal, int(search.policies.meets_requirements.sum())
    if search.requirements:
        tried += f" ({number(meeting)} met {listed(search.requirements)})"
    most = "highest" if goal.maximized else "lowest"
    return [
        f"Of the {tried}, the {most} {goal.metric} came from {policy_title(search, search.best)}.",
        *_recheck(search),
        _comparison(search),
    ]


def cautions(search: PolicySearch) -> list[str]:
    """What a reader should know before acting on the verdict."""
    setup, varied = search.setup, [axis.name for axis in search.cells.axes if len(axis.values) > 1]
    p, source = setup.parameters, setup.source
    notes = [
        f"The winner has the {end} {name} that was tried, so a better policy may lie beyond that range."
        for name, end in search.edges.items()
    ]
    if any(name in _DETECTION_LEVERS for name in varied):
        notes.append(
            "Detection costs the Institution nothing in this model and never accuses the honest. "
            "Weigh the gain against what it would really cost."
        )
    if p.population_seed is not None or (source.table is not None and p.n_people == source.size):
        notes.append(
            "Every run has the same people, so the intervals cover the simulation's luck and not the choice "
            "of people. Set n_people to run on a different sample each time."
            if p.population_seed is None
            else "Every run has the same people (population_seed), so the intervals cover luck alone."
        )
    notes += causal(setup)
    if len(search.failures):
        notes.append(
            f"{counted(len(search.failures), 'run')} failed. A policy that failed in the search could "
            f"not win. The first error was: {search.failures.error.iloc[0]}"
        )
    return notes


def policy_title(search: PolicySearch, row: int) -> str:
    return ", ".join(f"{name}={value_title(value)}" for name, value in search.cells.settings(row).items())


def ranged(search: PolicySearch, metric: str, column: str, title: str = "") -> str:
    """A mean on fresh seeds with its interval, such as "+1.2 (+0.9 to +1.5)"."""
    row, signed = search.fresh(metric), column == "change"
    mean, low, high = (number(row[column + end], signed=signed) for end in ("", "_low", "_high"))
    return mean if low == high else f"{mean} ({title}{low} to {high})"


def _no_winner(search: PolicySearch, tried: str) -> list[str]:
    policies, miss = search.policies, search.nearest_miss
    if policies.meets_requirements.any():
        return [f"There is no winner: {search.goal.metric} is undefined for every policy that qualifies."]
    if not search.requirements:
        return ["There is no winner: a run failed under every policy."]
    lines = [f"No policy meets the requirements: none of the {tried} has {listed(search.requirements)}."]
    if miss is None:
        return [*lines, "A required metric is undefined for every policy."]
    values = (f"{each.metric} {_beside(policies[each.metric][miss], each)}" for each in search.requirements)
    lines.append(
        f"The nearest miss is {policy_title(search, miss)}, with {' and '.join(dict.fromkeys(values))}."
    )
    if len(search.requirements) > 1 and all(
        each.met_by(policies[each.metric]).any() for each in search.requirements
    ):
        lines.append("Each requirement can be met alone, but not all together.")
    return [*lines, "Loosen a requirement, widen the ranges or vary other levers."]


def _recheck(search: PolicySearch) -> list[str]:
    seeds = f"{number(search.confirmations)} fresh seeds"
    if broken := search.broken:
        misses = (f"{each.metric} is {_beside(search.fresh(each.metric)['winner'], each)}" for each in broken)
        return [
            f"It is NOT confirmed: on {seeds} {' and '.join(misses)}, which fails {listed(broken)}. "
            "It met that in the search by luck; use more replicates, or a stricter bound."
        ]
    if not search.requirements:
        return []
    values = dict.fromkeys(
        f"{each.metric} is {ranged(search, each.metric, 'winner')}" for each in search.requirements
    )
    lines = [f"On {seeds} it still meets the requirements: {' and '.join(values)}."]
    for each in search.requirements:
        if not each.met_by(search.fresh(each.metric)[["winner_low", "winner_high"]]).all():
            lines.append(f"It meets {each} only narrowly: the interval reaches past the bound.")
    return lines


def _comparison(search: PolicySearch) -> str:
    goal = search.goal
    row = search.fresh(goal.metric)
    if math.isnan(row["change_low"]):
        return (
            f"It cannot be compared with the current policy, as {goal.metric} is undefined for one of them."
        )
    worst, best = sorted(goal.merit(row[end]) for end in ("change_low", "change_high"))
    if worst == best == 0:
        return f"On fresh seeds its {goal.metric} is the same as the current policy's."
    finding = "beats" if worst > 0 else "is worse than" if best < 0 else "is not clearly better than"
    sentence = (
        f"On fresh seeds it {finding} the current policy: {goal.metric} changes by "
        f"{ranged(search, goal.metric, 'change', '95% interval ')}."
    )
    missed = [each for each in search.requirements if not each.met_by(search.fresh(each.metric)["current"])]
    return f"{sentence} The current policy fails {listed(missed)}." if missed else sentence


def _beside(value: float, requirement: Requirement) -> str:
    """With enough digits to tell it from the bound."""
    close = number(value) == number(requirement.bound) and value != requirement.bound
    return f"{value:.8g}" if close else number(value)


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


WINNER = "winner"


def policy_files(setup: Setup) -> list[str]:
    """What `write_policy_search` writes, at most."""
    scenario = scenario_files(setup)
    own = ["policies.csv", "front.csv", "front.png", "confirmation.csv", "failures.csv", "verdict.txt"]
    return [*own, *scenario, *(f"{WINNER}/{name}" for name in scenario)]


def write_policy_search(search: PolicySearch, folder: Path) -> None:
    write_scenario(search.setup, search.seed, folder, {"optimize": _options(search)})
    write_csv(search.policies, folder / "policies.csv")
    write_csv(search.front, folder / "front.csv")
    write_atomically(folder / "verdict.txt", "\n".join([*verdict(search), *cautions(search), ""]))
    with house_style():
        front_figure(search).savefig(folder / "front.png")
    if len(search.failures):
        write_csv(search.failures, folder / "failures.csv")
    if search.winner is not None:
        write_csv(search.confirmation, folder / "confirmation.csv")
        (folder / WINNER).mkdir()
        write_scenario(search.setup.varied(search.winner), search.seed, folder / WINNER)


def _options(search: PolicySearch) -> dict[str, Any]:
    plan = plan_of(search.setup, search.cells, search.replicates, search.seed, lambda: None)
    return {
        "maximize" if search.goal.maximized else "minimize": search.goal.metric,
        "require": [str(each) for each in search.requirements],
        **section_of(plan),
    }
