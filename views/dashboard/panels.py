"""What is shown of a model: its latest round and its course so far."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import solara
from mesa.visualization.utils import update_counter

from gameable.batch.run import Run
from gameable.model.model import StrategicModel
from gameable.views.dashboard import widgets
from gameable.views.dashboard.course import course
from gameable.views.dashboard.figures import counts, group_table
from gameable.views.dashboard.live import at_rest
from gameable.views.dashboard.pins import Pin
from gameable.views.dashboard.scene import View, scene
from gameable.views.dashboard.story import examples, story
from gameable.views.run_text import what_happened

STYLESHEET = Path(__file__).with_name("dashboard.css").read_text(encoding="utf-8")


@solara.component
def Overview(model: StrategicModel) -> None:
    """The dashboard's picture, numbers and charts, as a component for Mesa's own `SolaraViz`."""
    update_counter.get()
    LatestRound(model, model.round, None)


@solara.component
def LatestRound(model: StrategicModel, played: int, pin: Pin | None) -> None:
    """Drawn again when `played` changes, as the model stays the same object."""
    with at_rest(model), solara.Div(classes=["gameable", "overview"]):
        solara.Style(STYLESHEET)
        if not played:
            widgets.Prose(title="No round yet", text="Press Step to play the first one.", notes=[])
            return
        result, schema = Run(model), model.setup.source.schema
        _Stage(result, pin).key(f"{model.parameters.preset} {tuple(schema.features)}")
        widgets.Course(course_json=json.dumps(course(result.metrics, None if pin is None else pin.metrics)))
        widgets.GroupTable(table=group_table(result, pin))
        widgets.Prose(
            title="What happened", text=what_happened(result.model), notes=list(model.setup.dataset.notes)
        )


@solara.component
def _Stage(result: Run, pin: Pin | None) -> None:
    """The picture and what is beside it. The visitor's view lasts as long as the features do."""
    wanted, set_wanted = solara.use_state(View())
    # The most telling features change from round to round, and the axes must not.
    first_axes: dict[str, Any] = solara.use_memo(dict, [])
    model = result.model

    def look(choices: dict[str, Any]) -> None:
        set_wanted(
            lambda view: replace(view, **{name: choices[name] for name in vars(view) if name in choices})
        )

    with at_rest(model), solara.Div(classes=["stage"]):
        unset = {name: value for name, value in first_axes.items() if getattr(wanted, name) is None}
        view = replace(wanted, **unset).settled(model.history.latest)
        first_axes.update(across=view.across, up=view.up)
        widgets.Picture(scene=scene(model, view), event_look=look)
        with solara.Div(classes=["beside"]):
            widgets.CountCards(counts=counts(result, pin))
            widgets.Story(
                story=None if view.person is None else story(model, view.person),
                examples=list(examples(model).items()),
                people=model.history.latest.people.count,
                event_look=look,
            )
