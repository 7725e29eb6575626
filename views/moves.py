"""The picture of who moved where, from where people arrived to what they report at the end."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from gameable.core.arrays import Array
from gameable.core.population import People
from gameable.core.rules import Rule
from gameable.core.streams import generator
from gameable.model.rule_trail import boundary_distances
from gameable.views.boundaries import ACCEPTED_SHADE, draw_boundary
from gameable.views.movement import MOVE_KINDS, move_kinds, near_threshold, telling_features
from gameable.views.names import number
from gameable.views.style import INK, PALE, house_style, label

if TYPE_CHECKING:
    from gameable.model.results import Result

_MOVERS_DRAWN, _STAYERS_DRAWN = 150, 800
_ARROWS: dict[str, Any] = {
    "angles": "xy",
    "scale_units": "xy",
    "scale": 1,
    "width": 0.002,
    "headwidth": 5,
    "headlength": 6,
}


def moves_figure(result: "Result") -> Figure:
    """One feature: real against reported. More: the two that moved most, and a linear rule's score."""
    everyone, rule = result.model.crowd.people, result.model.institution.rule
    actions = move_kinds(everyone)
    chosen = _sample(actions)
    people, drawn = everyone.only(chosen), actions[chosen]
    columns = telling_features(people, rule)
    others = len(people.source.schema.features) > len(columns) or people.arrivals.missing is not None
    scored = others and boundary_distances(rule, people, people.real) is not None
    with house_style():
        figure = Figure(figsize=(11.5 if scored else 7, 6))
        panels = figure.subplots(1, 1 + scored, squeeze=False)[0]
        hidden = _features_panel(panels[0], people, drawn, rule, columns)
        beyond = _score_panel(panels[1], people, drawn, rule) if scored else 0
        rounds = len(result.metrics)
        figure.suptitle("Who moved where" + (f", after {rounds:,} rounds" if rounds > 1 else ""), fontsize=13)
        _legend(panels[0], actions)
        caption = _caption(actions, drawn, int(hidden.sum()), beyond, others)
        figure.supxlabel(textwrap.fill(caption, 160 if scored else 95), fontsize=8.5, color=INK, alpha=0.75)
    return figure


def _sample(actions: Array) -> Array:
    order = generator(0, "picture").permutation(len(actions))
    moved = actions[order] > 0
    return np.sort(np.concatenate([order[moved][:_MOVERS_DRAWN], order[~moved][:_STAYERS_DRAWN]]))


def _features_panel(axes: Axes, people: People, actions: Array, rule: Rule, columns: list[int]) -> Array:
    stages = people.arrivals.start, people.real, people.reported
    start, real, reported = (people.values(stage)[0][:, columns] for stage in stages)
    names = [label(people.source.schema.names[column]) for column in columns]
    if len(columns) == 1:
        hidden = _draw_against_real(axes, start, real, reported, actions)
        axes.set(xlabel=f"Real {names[0]}", ylabel=f"Reported {names[0]}")
    else:
        hidden = _draw_moves(axes, start, reported, actions)
        axes.set(xlabel=names[0], ylabel=names[1])
    if not hidden.all():
        seen = np.vstack([start[~hidden], reported[~hidden]])
        draw_boundary(axes, rule, people.only([_typical(people, actions, hidden)]), columns, seen)
    return hidden


def _score_panel(axes: Axes, people: People, actions: Array, rule: Rule) -> int:
    """Returns how many movers are out of view."""
    stages = people.arrivals.start, people.real, people.reported
    start, real, reported = (np.asarray(boundary_distances(rule, people, each))[:, None] for each in stages)
    near = near_threshold(start, reported)
    _draw_against_real(axes, start, real, reported, actions, near)
    low, high = axes.get_ylim()
    if near:
        axes.set_title("Near the threshold", loc="right", fontsize=9)
    axes.axhspan(0, max(high, 0), color=ACCEPTED_SHADE[0], alpha=ACCEPTED_SHADE[1], lw=0, zorder=0)
    axes.axhline(0, color=INK, lw=1.2, zorder=4)
    axes.set(xlim=(low, high), ylim=(low, high))
    axes.set(xlabel="Real score, from all features", ylabel="Reported score (0 is the threshold)")
    places = np.hstack([real, reported])[actions > 0]
    return int(((places < low) | (places > high)).any(axis=1).sum())


def _draw_against_real(
    axes: Axes,
    start: Array,
    real: Array,
    reported: Array,
    actions: Array,
    span: tuple[float, float] | None = None,
) -> Array:
    hidden = _draw_moves(axes, np.hstack([start, start]), np.hstack([real, reported]), actions, span)
    axes.plot(axes.get_xlim(), axes.get_xlim(), color=PALE, lw=1, zorder=1)
    return hidden


def _draw_moves(
    axes: Axes, start: Array, end: Array, actions: Array, span: tuple[float, float] | None = None
) -> Array:
    """Returns who is out of view. Both axes cover `span`, or else nearly everyone."""
    limits = np.array([span or _limits(np.concatenate([start[:, axis], end[:, axis]])) for axis in (0, 1)])
    axes.set(xlim=limits[0], ylim=limits[1])
    for code, (_, colour) in enumerate(MOVE_KINDS):
        own = actions == code
        axes.scatter(
            end[own, 0],
            end[own, 1],
            s=14 if code else 10,
            color=colour,
            alpha=0.9 if code else 0.4,
            lw=0,
            zorder=2 + 3 * bool(code),
        )
        travelled = own & (np.abs(end - start) / np.ptp(limits, axis=1) > 0.004).any(axis=1)
        if travelled.any():
            axes.quiver(
                *start[travelled].T,
                *(end - start)[travelled].T,
                color=colour,
                alpha=0.55,
                zorder=3,
                **_ARROWS,
            )
    return ~((end >= limits[:, 0]) & (end <= limits[:, 1])).all(axis=1)


def _limits(values: Array) -> tuple[float, float]:
    values = values[~np.isnan(values)]
    if not values.size:
        return 0.0, 1.0
    lower, upper = np.quantile(values, [0.05, 0.95])
    reach = (upper - lower) or np.inf  # an outlier would squeeze everyone else into a corner
    near = values[(values >= lower - reach) & (values <= upper + reach)]
    margin = 0.04 * np.ptp(near) or 0.5 * abs(near[0]) or 0.5
    return near.min() - margin, near.max() + margin


def _typical(people: People, actions: Array, hidden: Array) -> int:
    """The mover in view who is nearest the movers' median, or failing that anyone in view."""
    movers = ~hidden & (actions > 0)
    among = np.flatnonzero(movers if movers.any() else ~hidden)
    schema = people.source.schema
    places = people.reported[0][among] * schema.unit / schema.spread
    return int(among[np.abs(places - np.median(places, axis=0)).sum(axis=1).argmin()])


def _legend(axes: Axes, actions: Array) -> None:
    counts = np.bincount(actions, minlength=len(MOVE_KINDS))
    handles = [
        Line2D([], [], marker="o", ls="", color=colour, label=f"{title} ({number(count)})")
        for (title, colour), count in zip(MOVE_KINDS, counts, strict=True)
        if count
    ]
    accepted = Patch(facecolor=ACCEPTED_SHADE, edgecolor=INK, label="Rule accepts")
    axes.legend(
        handles=[*handles, accepted], loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize=9,
        handletextpad=0.3, columnspacing=1, borderaxespad=0.2, handlelength=1.2,
    )  # fmt: skip


def _caption(actions: Array, drawn: Array, hidden: int, beyond: int, others: bool) -> str:
    sentences = ["Arrows run from where people arrived to what they report."] if drawn.any() else []
    if others:
        sentences.append(
            "The features' boundary is that of one typical person, as it also depends on other inputs."
        )
    if len(drawn) < len(actions):
        shown = [
            f"{'all' if some == every else f'{number(some)} of the'} {number(every)} who {verb}"
            for verb, some, every in (
                ("moved", (drawn > 0).sum(), (actions > 0).sum()),
                ("stayed", (drawn == 0).sum(), (actions == 0).sum()),
            )
            if every
        ]
        sentences.append(f"A random sample is drawn: {' and '.join(shown)}.")
    if hidden:
        sentences.append(f"Out of view, or with a missing value: {number(hidden)}.")
    if beyond:
        sentences.append(f"Movers beyond the second panel: {number(beyond)}.")
    return " ".join(sentences)
