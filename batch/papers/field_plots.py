"""A picture for each result of `reproduce field`. Points are simulated, and lines are closed forms."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gameable.batch.intervals import mean
from gameable.batch.papers.field import OBSERVED, STUDY_GAMMA, hours_of, observed_hours
from gameable.views.style import BLUE, GREEN, GREY, INK, ORANGE, VERMILION

_KEY = "Points are simulated; lines are the closed form"


def field_figure(name: str, table: pd.DataFrame) -> Figure:
    title, draw, note = _PICTURES[name]
    figure = Figure(figsize=(7.5, 3.8))
    draw(figure, table)
    figure.suptitle(title)
    figure.supxlabel(note, fontsize=8)
    return figure


def _series(
    axes: Axes, table: pd.DataFrame, across: str, up: str, colour: str, label: str | None = None
) -> None:
    axes.plot(table[across], table[f"{up}_expected"], color=colour, lw=1)
    axes.plot(table[across], table[up], "o", color=colour, ms=4, label=label)


def _hardt(figure: Figure, table: pd.DataFrame) -> None:
    accuracy, threshold = figure.subplots(1, 2)
    for anticipate, colour, label in (("rational", BLUE, "Expects gaming"), ("none", VERMILION, "Naive")):
        rows = table[table.anticipate == anticipate]
        _series(accuracy, rows, "reach", "accuracy", colour, label)
        raised = rows.assign(threshold_expected=0.5 + rows.reach * (anticipate == "rational"))
        _series(threshold, raised, "reach", "threshold", colour)
    accuracy.set(xlabel="How far people will fake", ylabel="Accuracy on new people")
    threshold.set(xlabel="How far people will fake", ylabel="Threshold")
    accuracy.legend()


def _milli(figure: Figure, table: pd.DataFrame) -> None:
    together, groups = figure.subplots(1, 2)
    together.plot(table.accuracy_expected, table.burden_expected, color=INK, lw=1)
    together.plot(table.accuracy, table.burden, "o", color=INK, ms=4)
    together.set(xlabel="Accuracy, as the threshold rises", ylabel="Social burden", ylim=0)
    _series(groups, table, "threshold", "burden_b", VERMILION, "Group B, which starts lower")
    _series(groups, table, "threshold", "burden_a", BLUE, "Group A")
    groups.set(xlabel="Threshold", ylabel="Social burden", ylim=0)
    groups.legend()


def _perdomo(figure: Figure, table: pd.DataFrame) -> None:
    axes = figure.subplots()
    courses = table.groupby("sensitivity")
    for (sensitivity, rows), colour in zip(courses, (BLUE, GREEN, ORANGE, VERMILION), strict=True):
        _series(axes, rows, "round", "distance", colour, f"Sensitivity {sensitivity:g}")
    axes.set(xlabel="Round", ylabel="Distance from the stable weight", yscale="log")
    axes.locator_params(axis="x", integer=True)
    axes.yaxis.set_major_formatter("{x:g}")  # the house style draws no mathematics
    axes.legend()


def _braverman(figure: Figure, table: pd.DataFrame) -> None:
    fixed, drawn = figure.subplots(1, 2, sharey=True)
    for axes, rows, across in (
        (fixed, table[table.lottery == 0], "threshold"),
        (drawn, table[table.threshold == 0.5], "lottery"),
    ):
        _series(axes, rows, across, "accuracy", BLUE, "Accuracy")
        axes.plot(rows[across], rows.movers, "x", color=VERMILION, ms=5, label="Share who fake")
    fixed.set(xlabel="Fixed threshold", ylabel="Share of people")
    drawn.set(xlabel="Spread of a threshold drawn around 0.5")
    drawn.legend()


def _ghalme(figure: Figure, table: pd.DataFrame) -> None:
    axes, guessing = figure.subplots(), table[table.explanation == "peers"]
    axes.plot(guessing.peers, guessing.error, "o", color=VERMILION, ms=4, label="Secret: guessed from peers")
    axes.axhline(guessing.error_limit.iloc[0], color=VERMILION, lw=1, label="Its limit with many peers")
    axes.axhline(table.error[table.explanation == "weights"].item(), color=BLUE, lw=1, label="Known to all")
    axes.set(xlabel="Peers whom each person sees", ylabel="Error rate", xscale="log")
    axes.set_xticks(guessing.peers, [f"{each:g}" for each in guessing.peers])
    axes.minorticks_off()
    axes.legend()


def _fonseca(figure: Figure, table: pd.DataFrame) -> None:
    axes = figure.subplots()
    _series(axes, table, "reach", "reliability", BLUE, "Share of those who get in (reliability)")
    _series(axes, table, "reach", "movers", VERMILION, "Share of people who follow the advice")
    axes.set(xlabel="How far people will move, with places for a tenth", ylabel="Share", ylim=0)
    axes.legend()


def _miller(figure: Figure, table: pd.DataFrame) -> None:
    panels = {"movers": "Share who move", "qualifying": "Share who become qualified"}
    for axes, (name, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        _series(axes, table[table.follows], "weight", name, BLUE, "The sign follows its cause")
        _series(axes, table[~table.follows], "weight", name, VERMILION, "It does not")
        axes.set(xlabel="The rule's weight on the sign", ylabel=title, ylim=(0, None))
    figure.axes[0].legend(loc="lower left")


def _kleinberg(figure: Figure, table: pd.DataFrame) -> None:
    axes = figure.subplots()
    for effort, colour in (("copy", ORANGE), ("study", BLUE), ("cheat", VERMILION)):
        _series(axes, table, "weight", effort, colour, effort.capitalize())
    axes.set(xlabel="The weight on the test; the rest is on homework", ylabel="Share of all effort")
    axes.legend(loc="center left")


def _liu(figure: Figure, table: pd.DataFrame) -> None:
    policies = [each.replace("_", "\n").capitalize() for each in table.policy.unique()]
    panels = {"accepted": "Share accepted", "change": "Mean change of score"}
    for axes, (name, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for place, (group, rows) in enumerate(table.groupby("group", sort=False)):
            across = np.arange(len(rows)) + 0.36 * (place - 0.5)
            axes.bar(across, rows[name], 0.34, color=(ORANGE, BLUE)[place], label=group)
            axes.plot(across, rows[f"{name}_expected"], "D", color=INK, ms=4)
        axes.axhline(0, color=GREY, lw=0.8)
        axes.set_xticks(range(len(policies)), policies)
        axes.set_ylabel(title)
    figure.axes[0].set_ylim(0, 1)
    figure.axes[0].legend(ncols=2)


def _study(figure: Figure, table: pd.DataFrame) -> None:
    panels = figure.subplots(1, 2, sharey=True, width_ratios=list(OBSERVED))
    for axes, features in zip(panels, OBSERVED, strict=True):
        bars = [
            ("Rational", BLUE, hours_of(table, features, 1)),
            (f"Biased, γ = {STUDY_GAMMA}", ORANGE, hours_of(table, features, STUDY_GAMMA)),
            ("Participants' mean", INK, observed_hours(features)),
        ]
        for place, (label, colour, hours) in enumerate(bars):
            drawn = axes.bar(np.arange(features) + 0.28 * (place - 1), hours, 0.26, color=colour, label=label)
            axes.bar_label(drawn, fmt="%.1f", fontsize=8)
        weights = table.weight[table.features == features][:features]
        axes.set_xticks(range(features), [f"{each:g}" for each in weights])
        axes.set_xlabel("The feature's weight")
    panels[0].set_ylabel("Hours, of 10")
    panels[1].legend()


def _welfare(figure: Figure, table: pd.DataFrame) -> None:
    firms = {"unaware": "The firm does not adapt", "aware": "The firm adapts"}
    for axes, (firm, title) in zip(figure.subplots(1, 2, sharey=True), firms.items(), strict=True):
        cells = table[table.firm == firm].groupby(["who", "gamma"]).welfare
        for place, ((who, _), values) in enumerate(cells):
            found, colour = mean(values.to_numpy()), BLUE if who == "qualified" else ORANGE
            axes.plot(np.full(len(values), place - 0.1), values, ".", color=colour, alpha=0.5)
            axes.errorbar(place + 0.1, found.value, found.high - found.value, fmt="_", color=INK, capsize=3)
        axes.axhline(0, color=GREY, lw=0.8)
        axes.set_xticks(range(len(cells)), [f"{who}\nγ = {gamma:g}" for (who, gamma), _ in cells])
        axes.set_title(title)
    figure.axes[0].set_ylabel("Welfare with bias less without,\nfor one person")


_PICTURES: dict[str, tuple[str, Callable[[Figure, pd.DataFrame], None], str]] = {
    "hardt": ("After Hardt et al. 2016: expecting the response", _hardt, _KEY),
    "milli": ("After Milli et al. 2019: who pays for a robust rule", _milli, _KEY),
    "perdomo": ("After Perdomo et al. 2020: repeated retraining", _perdomo, _KEY),
    "braverman": ("After Braverman and Garg 2020: a lottery against gaming", _braverman, _KEY),
    "ghalme": (
        "After Ghalme et al. 2021: the price of opacity",
        _ghalme,
        "The limit is a closed form; the rest is simulated",
    ),
    "fonseca": ("After Fonseca et al. 2023: recourse with limited places", _fonseca, _KEY),
    "miller": ("After Miller et al. 2020: improving a cause moves its signs", _miller, _KEY),
    "kleinberg": ("After Kleinberg and Raghavan 2020: which rules make people study", _kleinberg, _KEY),
    "liu": (
        "After Liu et al. 2018: the delayed impact of fair lending",
        _liu,
        "Bars are simulated; diamonds are the closed form, or on the published table the authors' results",
    ),
    "study": (
        "The user study of Ebrahimi et al. 2025",
        _study,
        "To a rational person, any split of two hours between the equal weights is as good",
    ),
    "welfare": (
        "The welfare claim of Ebrahimi et al. 2025",
        _welfare,
        "A point for each population, and their mean with its 95% interval. Acceptance is worth 1,000",
    ),
}
