"""What is shown of a run: the picture, the numbers and the charts, each beside a pinned run's."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import solara
from mesa.visualization.utils import update_counter

from gameable.core.counting import total
from gameable.core.rounds.record import Round
from gameable.data.tables.checks import SMALL_GROUP
from gameable.model.model import StrategicModel
from gameable.views.dashboard.charts import time_series
from gameable.views.dashboard.scene import View, scene
from gameable.views.dashboard.snapshot import Snapshot
from gameable.views.dashboard.stories import examples, story
from gameable.views.dashboard.vue import vue
from gameable.views.run_text import compared_groups
from gameable.views.style import label
from gameable.views.text import metric_title, number, percent

STYLESHEET = Path(__file__).with_name("dashboard.css").read_text(encoding="utf-8")

_SHARES = (
    "accuracy",
    "acceptance_rate",
    "tpr",
    "fpr",
    "improvement_share",
    "bad_rate",
    "recourse_reliability",
)
_HEADLINES = ("institution_utility", "accuracy", "gamed", "welfare")
_CONFUSION = ("tp", "fp", "fn", "tn")
_GROUP_COLUMNS = ("people", "acceptance_rate", "tpr", "fpr", "improvers", "fakers", "gamed", "social_burden")
_LISTED_GROUPS = 30


@solara.component
def Overview(model: StrategicModel) -> None:
    """The dashboard's picture, numbers and charts, as a component for Mesa's own `SolaraViz`.

    It is drawn again whenever `SolaraViz` steps or resets the model.

    Parameters
    ----------
    model : StrategicModel
        The model whose latest round is shown. Before its first round, the component says so.

    Examples
    --------
    >>> from mesa.visualization import SolaraViz
    >>> from gameable import StrategicModel
    >>> settings = {"preset": "lending", "rounds": 20, "rng": 1}
    >>> page = SolaraViz(StrategicModel(**settings), components=[Overview], model_params=settings)
    """
    update_counter.get()
    LatestRound(Snapshot(model) if model.round else None, None)


@solara.component
def LatestRound(run: Snapshot | None, pin: Snapshot | None, worded: Callable[[str], str] = str) -> None:
    """`worded` puts a note in the page's own words."""
    with solara.Div(classes=["gameable", "overview"]):
        solara.Style(STYLESHEET)
        if run is None:
            vue("prose", title="No round yet", text="Press Step to play the first one.", notes=[])
            return
        _Stage(run, pin).key(f"{run.setup.parameters.preset} {tuple(run.setup.source.schema.features)}")
        vue("time_series", series_json=json.dumps(time_series(run, pin)))
        vue("groups", table=group_table(run, pin))
        notes = list(map(worded, run.setup.dataset.notes))
        vue("prose", title="What happened", text=run.summary, notes=notes)


@solara.component
def _Stage(run: Snapshot, pin: Snapshot | None) -> None:
    """The picture and what is beside it. The visitor's view lasts as long as the features do."""
    # The most telling features change from round to round, and the axes must not.
    first = solara.use_memo(lambda: View().settled(run.record), [])
    wanted, set_wanted = solara.use_state(View(first.across, first.up))
    view = wanted.settled(run.record)

    def look(choices: dict[str, Any]) -> None:
        set_wanted(
            lambda old: old._replace(**{name: choices[name] for name in View._fields if name in choices})
        )

    with solara.Div(classes=["stage"]):
        vue("picture", scene=scene(run, view), event_look=look)
        with solara.Div(classes=["beside"]):
            vue("counts", counts=counts(run, pin))
            vue(
                "story",
                story=None if view.person is None else story(run, view.person),
                examples=list(examples(run).items()),
                people=run.record.people.count,
                run=id(run),
                event_look=look,
            )


def metric_text(metric: str, value: Any) -> str:
    return percent(value) if metric in _SHARES else number(value)


def counts(run: Snapshot, pin: Snapshot | None) -> dict[str, Any]:
    now, p = run.metrics.iloc[-1], run.setup.parameters
    pinned = None if pin is None else pin.metrics.iloc[pinned_round(run, pin) - 1]

    def entry(metric: str) -> dict[str, Any]:
        before = metric_text(metric, now[f"{metric}_before"]) if f"{metric}_before" in now else None
        unit = f", {p.currency}" if p.currency and metric == "institution_utility" else ""
        return {"title": metric_title(metric) + unit, "before": before, **_beside(metric, now, pinned)}

    headlines = list(map(entry, _HEADLINES))
    if p.capacity or p.explanation == "peers":  # where people cannot know how far to go
        then = _in_vain(pin.record) if pin and pin.round <= run.round else None
        figures = {"before": None, "value": _in_vain(run.record), "pinned": then}
        headlines.append({"metric": "in_vain", "title": "Moved, yet rejected", **figures})
    confusion = list(map(entry, _CONFUSION))
    return {
        "round": run.round,
        "pinned": _pinned_note(run, pin),
        "headlines": headlines,
        "confusion": confusion,
    }


def _in_vain(record: Round) -> str:
    moved, weight = record.response.moves, record.people.weight
    rejected = moved & ~record.final.accepted
    return f"{total(rejected, weight).item():,.0f} of {total(moved, weight).item():,.0f}"


def group_table(run: Snapshot, pin: Snapshot | None) -> dict[str, Any] | None:
    if run.groups.empty:
        return None
    now = _by_group(run.groups, run.round)
    pinned = {} if pin is None or pin.groups.empty else _by_group(pin.groups, pinned_round(run, pin))
    rows = [
        {"group": label(group), "cells": [_beside(name, row, pinned.get(group)) for name in _GROUP_COLUMNS]}
        for group, row in list(now.items())[:_LISTED_GROUPS]
    ]
    rates = compared_groups(run.groups, run.setup)["acceptance_rate"]
    note = f"The acceptance rates are {100 * np.ptp(rates):.1f} points apart." if len(rates) > 1 else ""
    if len(rates) < sum(row["people"] > 0 for row in now.values()):
        note += f" Groups of under {SMALL_GROUP} people are not compared."
    if len(now) > _LISTED_GROUPS:
        note += f" These are the first {_LISTED_GROUPS} of {len(now):,} groups."
    columns = list(map(metric_title, _GROUP_COLUMNS))
    return {
        "columns": columns,
        "rows": rows,
        "note": note,
        "pinned": _pinned_note(run, pin) if pinned else "",
    }


def pinned_round(run: Snapshot, pin: Snapshot) -> int:
    """The same round if the pinned run got that far, and else its last."""
    return min(run.round, pin.round)


def _pinned_note(run: Snapshot, pin: Snapshot | None) -> str:
    return "" if pin is None else f"Pinned figures are of round {pinned_round(run, pin)}."


def _by_group(groups: pd.DataFrame, played: int) -> dict[Any, Any]:
    return {row["group"]: row for row in groups[groups["round"] == played].to_dict("records")}


def _beside(metric: str, now: Mapping[str, Any], pinned: Mapping[str, Any] | None) -> dict[str, Any]:
    then = None if pinned is None else metric_text(metric, pinned[metric])
    return {"metric": metric, "value": metric_text(metric, now[metric]), "pinned": then}
