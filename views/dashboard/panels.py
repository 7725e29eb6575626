"""What is shown of a run: the picture, the numbers and the charts, each beside a pinned run's."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import solara
from mesa.visualization.utils import update_counter
from solara import component_vue

from gameable.core.counting import total
from gameable.core.parameters import ABOUT
from gameable.core.rounds.record import Round
from gameable.data.tables.checks import SMALL_GROUP
from gameable.model.model import StrategicModel
from gameable.views.dashboard.charts import consequence_charts, time_series
from gameable.views.dashboard.scene import View, scene
from gameable.views.dashboard.snapshot import Snapshot
from gameable.views.dashboard.stories import examples, story
from gameable.views.run_text import compared_groups
from gameable.views.style import label
from gameable.views.text import metric_title, number, percent, value_title

STYLESHEET = Path(__file__).with_name("dashboard.css").read_text(encoding="utf-8")

_SHARES = (
    *("accuracy", "accuracy_before", "acceptance_rate", "tpr", "fpr"),
    *("improvement_share", "bad_rate", "recourse_reliability"),
)
_HEADLINES = ("institution_utility", "accuracy", "gamed", "welfare")
_CONFUSION = ("tp", "fp", "fn", "tn")
_GROUP_COLUMNS = ("people", "acceptance_rate", "tpr", "fpr", "improvers", "fakers", "gamed", "social_burden")
_LISTED_GROUPS = 30


Event = Callable[..., None]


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
    LatestRound(Snapshot.from_model(model) if model.round else None, None)


@solara.component
def LatestRound(run: Snapshot | None, pin: Snapshot | None, worded: Callable[[str], str] = str) -> None:
    """`worded` puts a note in the page's own words."""
    with solara.Div(classes=["gameable", "overview"]):
        solara.Style(STYLESHEET)
        if run is None:
            Prose(title="No round yet", text="Press Step to play the first one.", notes=[])
            return
        _Stage(run, pin).key(f"{run.setup.parameters.preset} {tuple(run.setup.source.schema.features)}")
        series = time_series(run.course, None if pin is None else pin.course)
        series["charts"] += consequence_charts(run, pin)
        TimeSeries(series_json=json.dumps(series))
        GroupTable(table=group_table(run, pin))
        Prose(title="What happened", text=run.summary, notes=list(map(worded, run.setup.dataset.notes)))


@solara.component
def _Stage(run: Snapshot, pin: Snapshot | None) -> None:
    """The picture and what is beside it. The visitor's view lasts as long as the features do."""
    wanted, set_wanted = solara.use_state(View())
    # The most telling features change from round to round, and the axes must not.
    first_axes: dict[str, Any] = solara.use_memo(dict, [])

    def look(choices: dict[str, Any]) -> None:
        set_wanted(
            lambda view: replace(view, **{name: choices[name] for name in vars(view) if name in choices})
        )

    with solara.Div(classes=["stage"]):
        unset = {name: value for name, value in first_axes.items() if getattr(wanted, name) is None}
        view = replace(wanted, **unset).settled(run.record)
        first_axes.update(across=view.across, up=view.up)
        Picture(scene=scene(run, view), event_look=look)
        with solara.Div(classes=["beside"]):
            CountCards(counts=counts(run, pin))
            Story(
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
    pinned = None if pin is None else pin.metrics.iloc[_pinned_round(run, pin) - 1]

    def entry(metric: str) -> dict[str, Any]:
        before = f"{metric}_before"
        first = metric_text(before, now[before]) if before in now else None
        unit = f", {p.currency}" if p.currency and metric == "institution_utility" else ""
        return {"title": metric_title(metric) + unit, "before": first, **_beside(metric, now, pinned)}

    headlines = [entry(name) for name in _HEADLINES]
    if p.capacity or p.explanation == "peers":  # where people cannot know how far to go
        headlines.append(
            {
                "metric": "in_vain",
                "title": "Moved, yet rejected",
                "before": None,
                "value": _in_vain(run.record),
                "pinned": _in_vain(pin.record) if pin and pin.round <= run.round else None,
            }
        )
    return {
        "round": run.round,
        "pinned": _pinned_note(run, pin),
        "headlines": headlines,
        "confusion": [entry(name) for name in _CONFUSION],
    }


def _in_vain(record: Round) -> str:
    moved = record.response.moves
    rejected, movers = (
        total(each, record.people.weight).item() for each in (moved & ~record.final.accepted, moved)
    )
    return f"{rejected:,.0f} of {movers:,.0f}"


def group_table(run: Snapshot, pin: Snapshot | None) -> dict[str, Any] | None:
    if run.groups.empty:
        return None
    now = _by_group(run.groups, run.round)
    pinned = {} if pin is None or pin.groups.empty else _by_group(pin.groups, _pinned_round(run, pin))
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
    return {
        "columns": list(map(metric_title, _GROUP_COLUMNS)),
        "rows": rows,
        "note": note,
        "pinned": _pinned_note(run, pin) if pinned else "",
    }


def pin_caption(run: Snapshot, pin: Snapshot, parameters: Sequence[str]) -> str:
    """How the run on show differs from the pinned one in these parameters."""
    now = _settings(run, parameters)
    then = _settings(pin, parameters)
    changes = [f"{name} {was} → {now[name]}" for name, was in then.items() if was != now[name]]
    if pin.title != run.title:
        changes = [pin.title]
    what = "; ".join(changes) or "now change a setting to compare"
    return f"Pinned at round {_pinned_round(run, pin)}: {what}"


def _pinned_round(run: Snapshot, pin: Snapshot) -> int:
    """The same round if the pinned run got that far, and else its last."""
    return min(run.round, pin.round)


def _pinned_note(run: Snapshot, pin: Snapshot | None) -> str:
    return "" if pin is None else f"Pinned figures are of round {_pinned_round(run, pin)}."


def _settings(run: Snapshot, parameters: Sequence[str]) -> dict[str, str]:
    names = (name for name in parameters if name != "rounds")
    return {
        **{ABOUT[name].title: value_title(getattr(run.setup.parameters, name)) for name in names},
        "Seed": str(run.seed),
    }


def _by_group(groups: pd.DataFrame, played: int) -> dict[Any, Any]:
    return {row["group"]: row for row in groups[groups["round"] == played].to_dict("records")}


def _beside(metric: str, now: Mapping[str, Any], pinned: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        "metric": metric,
        "value": metric_text(metric, now[metric]),
        "pinned": None if pinned is None else metric_text(metric, pinned[metric]),
    }


# Long lists go to a template as JSON text or bytes, since Solara and Vue would each walk through them.
@component_vue("templates/picture.vue")
def Picture(scene: dict[str, Any], event_look: Event) -> None: ...


@component_vue("templates/story.vue")
def Story(story: Any, examples: list[Any], people: int, run: int, event_look: Event) -> None: ...


@component_vue("templates/counts.vue")
def CountCards(counts: dict[str, Any]) -> None: ...


@component_vue("templates/time_series.vue")
def TimeSeries(series_json: str) -> None: ...


@component_vue("templates/groups.vue")
def GroupTable(table: Any) -> None: ...


@component_vue("templates/prose.vue")
def Prose(title: str, text: str, notes: list[str]) -> None: ...
