"""The picture of a run's course over the rounds."""

import textwrap
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gameable.views.names import metric_title
from gameable.views.style import BLUE, GREEN, INK, ORANGE, PURPLE, SERIES, VERMILION, house_style, label

if TYPE_CHECKING:
    from gameable.model.results import Result

_PANELS = {
    "Decisions": {"tp": GREEN, "fp": VERMILION, "fn": PURPLE},
    "Responses": {"improvers": BLUE, "fakers": VERMILION, "gamed": ORANGE, "caught": INK},
    "Payoffs": {"institution_utility": INK, "welfare": BLUE},
}
_MARKED_ROUNDS = 40
_STEPS = (1, 2, 5, 10)


def course_figure(result: "Result") -> Figure:
    """Decisions, responses, payoffs and the rule, and any groups. Round 0 is before anyone has moved."""
    grouped = not result.groups.empty
    style = {"marker": "o", "markersize": 3} if len(result.metrics) <= _MARKED_ROUNDS else {"lw": 1}
    with house_style():
        figure = Figure(figsize=(13 if grouped else 10, 6.8))
        panels = figure.subplots(2, 2 + grouped, sharex=True).T.ravel()
        for axes, (title, colours) in zip(panels, _PANELS.items(), strict=False):
            _metrics_panel(axes, result, colours, style)
            axes.set_title(title, loc="left")
        _rule_panel(panels[3], result, style)
        for axes, metric in zip(panels[4:], ("acceptance_rate", "tpr"), strict=False):
            _groups_panel(axes, result, metric, style)
        for axes in panels:
            axes.grid(axis="y")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=_STEPS))
        for axes in panels[1::2]:
            axes.set_xlabel("Round")
        figure.suptitle(textwrap.fill(result.course.sentence, 120 if grouped else 95), fontsize=12)
    return figure


def _metrics_panel(axes: Axes, result: "Result", colours: dict[str, str], style: dict[str, Any]) -> None:
    metrics = result.metrics
    for name, colour in colours.items():
        if name == "caught" and not result.parameters.enforce:
            continue
        rounds, values = metrics["round"].tolist(), metrics[name].tolist()
        if f"{name}_before" in metrics:
            rounds, values = [0, *rounds], [metrics[f"{name}_before"].iloc[0], *values]
        axes.plot(rounds, values, color=colour, label=metric_title(name), **style)
    if "welfare" not in colours:
        axes.set_ylabel("People")
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=_STEPS))
    _legend(axes)


def _rule_panel(axes: Axes, result: "Result", style: dict[str, Any]) -> None:
    rules, schema = result.rules, result.model.setup.source.schema
    weights = rules.get(f"weight_{schema.names[0]}")
    if len(schema.features) == 1 and weights is not None and (weights.abs() > 0).all():
        axes.plot(rules["round"], rules["threshold"] / weights, color=INK, **style)
        axes.set_title(f"The rule's threshold on {label(schema.names[0])}", loc="left")
        return
    trail = result.model.history.trail
    axes.plot(rules["round"], rules["change"], color=INK, **style)
    axes.set_title("The rule's change since round 1", loc="left")
    by_decisions = trail is not None and trail.track.by_decisions
    axes.set_ylabel("Decisions changed" if by_decisions else "Share of the features' spread")
    axes.set_ylim(*(1.05 * max(rules["change"].max(), 0.01) * share for share in (-0.04, 1)))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _legend(axes: Axes) -> None:
    """In room made for it above the lines."""
    low, high = axes.get_ylim()
    ticks = [tick for tick in axes.get_yticks() if low <= tick <= high]
    rows = (len(axes.lines) + 1) // 2
    axes.set(yticks=ticks, ylim=(low, high + 0.11 * rows * (high - low)))
    axes.legend(fontsize=9, loc="upper left", ncols=2, columnspacing=1, handlelength=1.5, borderaxespad=0.1)


def _groups_panel(axes: Axes, result: "Result", metric: str, style: dict[str, Any]) -> None:
    count = len(result.model.setup.source.groups)
    each_group = [result.groups.iloc[place::count] for place in range(count)]
    for rows in sorted(each_group, key=lambda rows: -rows["people"].iloc[0])[: len(SERIES)]:
        axes.plot(rows["round"], rows[metric], label=f"Group {label(rows['group'].iloc[0])}", **style)
    which = "by group" if count <= len(SERIES) else f"in the {len(SERIES)} largest groups"
    axes.set_title(f"{metric_title(metric)} {which}", loc="left")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _legend(axes)
