"""The pictures of a run: who moved where, and the course over the rounds."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gameable.core.arrays import Column, Matrix, PerPerson
from gameable.core.counting import total
from gameable.core.people.consequences import affected_features
from gameable.core.people.population import People
from gameable.core.rules.rule import Rule
from gameable.core.streams import generator
from gameable.model.convergence import boundary_distances
from gameable.model.model import StrategicModel
from gameable.views import slices
from gameable.views.slices import MOVE_KINDS, move_kinds, near_threshold, telling_features
from gameable.views.style import BLUE, GREEN, INK, ORANGE, PALE, PURPLE, SERIES, VERMILION, label, new_figure
from gameable.views.text import metric_title, number

_ACCEPTED = (GREEN, 0.08)
_GRID = 90
_DASHES = ("-", "--", ":", "-.")  # for the first groups' own boundaries

_MOVERS_DRAWN, _STAYERS_DRAWN = 150, 800
_IN_DATA_UNITS = {"angles": "xy", "scale_units": "xy", "scale": 1}
_ARROWS: dict[str, Any] = {**_IN_DATA_UNITS, "width": 0.002, "headwidth": 5, "headlength": 6, "alpha": 0.55}

_PANELS = {
    "Decisions": {"tp": GREEN, "fp": VERMILION, "fn": PURPLE},
    "Responses": {"improvers": BLUE, "fakers": VERMILION, "gamed": ORANGE, "caught": INK},
    "Payoffs": {"institution_utility": INK, "welfare": BLUE},
}
_MARKED_ROUNDS = 40
_STEPS = (1, 2, 5, 10)


def moves_figure(model: StrategicModel) -> Figure:
    """One feature: real against reported. More: the two that moved most, and a linear rule's score."""
    everyone, rule = model.history.latest.people, model.history.latest.rule
    actions = move_kinds(everyone)
    chosen = _sample(actions)
    people, drawn = everyone.only(chosen), actions[chosen]
    columns = telling_features(people, rule)
    others = len(people.source.schema.features) > len(columns) or people.arrivals.missing is not None
    scored = others and boundary_distances(rule, people, people.real) is not None
    with new_figure(11.5 if scored else 7, 6) as figure:
        panels = figure.subplots(1, 1 + scored, squeeze=False)[0]
        hidden = _features_panel(panels[0], people, drawn, rule, columns)
        beyond = _score_panel(panels[1], people, drawn, rule) if scored else 0
        rounds = len(model.history.metrics)
        figure.suptitle("Who moved where" + (f", after {rounds:,} rounds" if rounds > 1 else ""), fontsize=13)
        _legend(panels[0], actions, everyone.weight)
        caption = _caption(actions, drawn, int(hidden.sum()), beyond, others)
        if everyone.weight is not None:
            caption += " The legend counts by weight; the dots and this caption count rows."
        _footnote(figure, caption, 160 if scored else 95)
    return figure


def _footnote(figure: Figure, text: str, width: int) -> None:
    figure.supxlabel(textwrap.fill(text, width), fontsize=8.5, color=INK, alpha=0.75)


def _sample(actions: Column) -> Column:
    order = generator(0, "picture").permutation(len(actions))
    moved = actions[order] > 0
    return np.sort(np.concatenate([order[moved][:_MOVERS_DRAWN], order[~moved][:_STAYERS_DRAWN]]))


def _features_panel(axes: Axes, people: People, actions: Column, rule: Rule, columns: list[int]) -> Column:
    stages = people.arrivals.start, people.real, people.reported
    start, real, reported = (people.values(stage)[0][:, columns] for stage in stages)
    names = [label(people.source.schema.names[column]) for column in columns]
    if len(columns) == 1:
        hidden = _draw_moves(axes, np.hstack([start, start]), np.hstack([real, reported]), actions)
        axes.plot(axes.get_xlim(), axes.get_xlim(), color=PALE, lw=1, zorder=1)
        axes.set(xlabel=f"Real {names[0]}", ylabel=f"Reported {names[0]}")
    else:
        hidden = _draw_moves(axes, start, reported, actions)
        axes.set(xlabel=names[0], ylabel=names[1])
    if not hidden.all():
        seen = np.vstack([start[~hidden], reported[~hidden]])
        _draw_boundaries(axes, rule, people.only([_typical(people, actions, hidden)]), columns, seen)
    return hidden


def _draw_boundaries(axes: Axes, rule: Rule, person: People, columns: list[int], seen: Matrix) -> None:
    """Shade where the rule accepts. One column runs up the picture; of two, the first runs across."""
    across, up = (_GRID, _GRID) if len(columns) == 2 else (2, 4 * _GRID)
    x, y = np.linspace(*axes.get_xlim(), across), np.linspace(*axes.get_ylim(), up)
    points = slices.mesh(x, y)[:, -len(columns) :]
    for group, dashes in zip(person.source.groups if rule.by_group else [None], _DASHES, strict=False):
        surplus = slices.surplus(rule.for_group(group), person, columns, points, seen).reshape(up, across)
        if surplus.max() > 0:
            axes.contourf(x, y, surplus, [0, surplus.max()], colors=[_ACCEPTED], zorder=0)
        if surplus.min() < 0 < surplus.max():
            axes.contour(x, y, surplus, [0], colors=[INK], linewidths=1.2, linestyles=dashes, zorder=4)
        if rule.by_group:
            axes.plot([], [], color=INK, lw=1.2, ls=dashes, label=f"Group {label(group)}")


def _score_panel(axes: Axes, people: People, actions: Column, rule: Rule) -> int:
    """Returns how many movers are out of view."""
    stages = people.arrivals.start, people.real, people.reported
    start, real, reported = (np.asarray(boundary_distances(rule, people, each))[:, None] for each in stages)
    near, places = near_threshold(start, reported), np.hstack([real, reported])
    _draw_moves(axes, np.hstack([start, start]), places, actions, near)
    axes.plot(axes.get_xlim(), axes.get_xlim(), color=PALE, lw=1, zorder=1)
    low, high = axes.get_ylim()
    if near:
        axes.set_title("Near the threshold", loc="right", fontsize=9)
    axes.axhspan(0, max(high, 0), color=_ACCEPTED, lw=0, zorder=0)
    axes.axhline(0, color=INK, lw=1.2, zorder=4)
    axes.set(xlim=(low, high), ylim=(low, high))
    whose = "their group's" if rule.by_group else "the"
    axes.set(xlabel="Real score, from all features", ylabel=f"Reported score (0 is {whose} threshold)")
    return int(((places < low) | (places > high))[actions > 0].any(axis=1).sum())


def _draw_moves(
    axes: Axes, start: Matrix, end: Matrix, actions: Column, span: tuple[float, float] | None = None
) -> Column:
    """Returns who is out of view. Both axes cover `span`, or else nearly everyone."""
    limits = np.array([span or _limits(np.concatenate([start[:, axis], end[:, axis]])) for axis in (0, 1)])
    axes.set(xlim=limits[0], ylim=limits[1])
    for code, (_, colour) in enumerate(MOVE_KINDS):
        own = actions == code
        size, alpha, layer = (14, 0.9, 5) if code else (10, 0.4, 2)  # movers stand out
        axes.scatter(end[own, 0], end[own, 1], s=size, color=colour, alpha=alpha, lw=0, zorder=layer)
        travelled = own & (np.abs(end - start) / np.ptp(limits, axis=1) > 0.004).any(axis=1)
        if travelled.any():
            axes.quiver(*start[travelled].T, *(end - start)[travelled].T, color=colour, zorder=3, **_ARROWS)
    return np.logical_not(((end >= limits[:, 0]) & (end <= limits[:, 1])).all(axis=1))


def _limits(values: Column) -> tuple[float, float]:
    values = values[~np.isnan(values)]
    if not values.size:
        return 0.0, 1.0
    lower, upper = np.quantile(values, [0.05, 0.95])
    reach = (upper - lower) or np.inf  # an outlier would squeeze everyone else into a corner
    near = values[(values >= lower - reach) & (values <= upper + reach)]
    margin = 0.04 * np.ptp(near) or 0.5 * abs(near[0]) or 0.5
    return near.min() - margin, near.max() + margin


def _typical(people: People, actions: Column, hidden: Column) -> int:
    """The mover in view who is nearest the movers' median, or failing that anyone in view."""
    movers = ~hidden & (actions > 0)
    among = np.flatnonzero(movers if movers.any() else ~hidden)
    schema = people.source.schema
    places = people.reported[0][among] * schema.unit / schema.spread
    return int(among[np.abs(places - np.median(places, axis=0)).sum(axis=1).argmin()])


def _legend(axes: Axes, actions: Column, weight: PerPerson | None) -> None:
    counts = [total(actions == code, weight).item() for code in range(len(MOVE_KINDS))]
    dots = [
        Line2D([], [], marker="o", ls="", color=colour, label=f"{title} ({number(count)})")
        for (title, colour), count in zip(MOVE_KINDS, counts, strict=True)
        if count
    ]
    accepted = Patch(facecolor=_ACCEPTED, edgecolor=INK, label="Rule accepts")
    handles = [*dots, accepted, *axes.get_legend_handles_labels()[0]]
    spacing = {"handletextpad": 0.3, "columnspacing": 1, "borderaxespad": 0.2, "handlelength": 1.2}
    axes.legend(handles=handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize=9, **spacing)


def _caption(actions: Column, drawn: Column, hidden: int, beyond: int, others: bool) -> str:
    sentences = ["Arrows run from where people arrived to what they report."] if drawn.any() else []
    if others:
        sentences.append(
            "The features' boundary is that of one typical person, as it also depends on other inputs."
        )
    if len(drawn) < len(actions):
        shown = []
        for verb, moved in (("moved", True), ("stayed", False)):
            some, every = (int(np.sum((each > 0) == moved)) for each in (drawn, actions))
            if every:
                shown.append(f"{'all' if some == every else f'{some:,} of the'} {every:,} who {verb}")
        sentences.append(f"A random sample is drawn: {' and '.join(shown)}.")
    if hidden:
        sentences.append(f"Out of view, or with a missing value: {number(hidden)}.")
    if beyond:
        sentences.append(f"Movers beyond the second panel: {number(beyond)}.")
    return " ".join(sentences)


def course_figure(model: StrategicModel) -> Figure:
    """Decisions, responses, payoffs and the rule, and any groups. Round 0 is before anyone has moved."""
    grouped, affected = not model.history.groups.empty, affected_features(model.setup.source.schema)[:2]
    few = len(model.history.metrics) <= _MARKED_ROUNDS
    lines: dict[Any, Any] = {"lines.marker": "o", "lines.markersize": 3} if few else {"lines.linewidth": 1}
    with (
        new_figure(10 + 3 * grouped + 3.5 * len(affected), 6.8) as figure,
        rc_context({"axes.titlelocation": "left", **lines}),
    ):
        panels = figure.subplots(2, 2 + grouped + len(affected), sharex=True).T.ravel()
        for axes, (title, colours) in zip(panels, _PANELS.items(), strict=False):
            _metrics_panel(axes, model, colours)
            axes.set_title(title)
        _rule_panel(panels[3], model)
        if grouped:
            _groups_panel(panels[4], model, "acceptance_rate")
            _groups_panel(panels[5], model, "tpr")
        for (level, change), name in zip(panels[4 + 2 * grouped :].reshape(-1, 2), affected, strict=True):
            _consequence_panels(level, change, model, name)
        for axes in panels:
            axes.grid(axis="y")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=_STEPS))
        for axes in panels[1::2]:
            axes.set_xlabel("Round")
        figure.suptitle(textwrap.fill(model.history.course.sentence, 120 if grouped else 95), fontsize=12)
        if (unknown := model.setup.dataset.unknown_outcomes) is not None:
            _footnote(figure, unknown.sentence, 150)
    return figure


def _metrics_panel(axes: Axes, model: StrategicModel, colours: dict[str, str]) -> None:
    metrics = model.history.metrics
    for name, colour in colours.items():
        if name == "caught" and not (model.parameters.enforce or metrics[name].any()):
            continue
        rounds, values = metrics["round"].tolist(), metrics[name].tolist()
        if f"{name}_before" in metrics:
            rounds, values = [0, *rounds], [metrics[f"{name}_before"].iloc[0], *values]
        axes.plot(rounds, values, color=colour, label=metric_title(name))
    if "welfare" not in colours:
        axes.set_ylabel("People")
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=_STEPS))
    _lines_legend(axes)


def _rule_panel(axes: Axes, model: StrategicModel) -> None:
    rules, schema = model.history.rules, model.setup.source.schema
    weights = rules.get(f"weight_{schema.names[0]}")
    if len(schema.features) == 1 and weights is not None and (weights.abs() > 0).all():
        if "threshold" in rules:
            axes.plot(rules["round"], rules["threshold"] / weights, color=INK)
        for name, own in rules.filter(regex="^threshold_").iloc[:, : len(SERIES)].items():
            group = label(str(name).removeprefix("threshold_"))
            axes.plot(rules["round"], own / weights, label=f"Group {group}")
        if len(axes.lines) > 1:
            _lines_legend(axes)
        axes.set_title(f"The rule's threshold on {label(schema.names[0])}")
        return
    trail = model.history.trail
    axes.plot(rules["round"], rules["change"], color=INK)
    axes.set_title("The rule's change since round 1")
    by_decisions = trail is not None and trail.track.by_decisions
    axes.set_ylabel("Decisions changed" if by_decisions else "Share of the features' spread")
    top = 1.05 * max(rules["change"].max(), 0.01)
    axes.set_ylim(-0.04 * top, top)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _lines_legend(axes: Axes) -> None:
    """In room made for it above the lines."""
    low, high = axes.get_ylim()
    ticks = [tick for tick in axes.get_yticks() if low <= tick <= high]
    rows = (len(axes.lines) + 1) // 2
    axes.set(yticks=ticks, ylim=(low, high + 0.11 * rows * (high - low)))
    axes.legend(fontsize=9, loc="upper left", ncols=2, columnspacing=1, handlelength=1.5, borderaxespad=0.1)


def _largest_groups(model: StrategicModel) -> dict[str, pd.DataFrame]:
    """By its name in a legend, each group's rounds."""
    count = len(model.setup.source.groups)
    each_group = [model.history.groups.iloc[place::count] for place in range(count)]
    shown = [rows for rows in each_group if rows["tp"].notna().all()]
    largest = sorted(shown, key=lambda rows: -rows["people"].iloc[0])[: len(SERIES)]
    return {f"Group {label(rows['group'].iloc[0])}": rows for rows in largest}


def _consequence_panels(level: Axes, change: Axes, model: StrategicModel, name: Any) -> None:
    for who, rows in (_largest_groups(model) or {"Everyone": model.history.metrics}).items():
        means = [rows[f"mean_before_{name}"].iloc[0], *rows[f"mean_after_{name}"]]
        level.plot([0, *rows["round"]], means, label=who)
        change.plot(rows["round"], rows[f"mean_consequence_{name}"])
    change.axhline(0, color=INK, lw=0.8, marker="")
    level.set_title(f"Mean real {label(name)}")
    change.set_title("What the round's loans added to it")
    _lines_legend(level)


def _groups_panel(axes: Axes, model: StrategicModel, metric: str) -> None:
    count, shown = len(model.setup.source.groups), _largest_groups(model)
    for who, rows in shown.items():
        axes.plot(rows["round"], rows[metric], label=who)
    which = "by group" if len(axes.lines) == count else "in the largest groups"
    axes.set_title(f"{metric_title(metric)} {which}")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if shown:
        _lines_legend(axes)
