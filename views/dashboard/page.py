"""The page. Solara finds `Page` and `Layout` by their names."""

import json
from typing import Any

import solara
from mesa.visualization.utils import update_counter

from gameable.views.dashboard import hosting, widgets
from gameable.views.dashboard.controls import sections
from gameable.views.dashboard.live import at_rest
from gameable.views.dashboard.plans import opening_plan
from gameable.views.dashboard.session import Session, field
from gameable.views.dashboard.tabs import DataTab, DownloadTab, SimulateTab, SweepTab

_TABS = ["Simulate", "Sweep", "Your data", "Download"]


@solara.component
def Layout(children: list[Any]) -> Any:
    return solara.Div(children=children)


@solara.component
def Page() -> None:
    # Made here and not in the module, so that each browser tab has a model of its own.
    session = solara.use_memo(lambda: Session(hosting.opening or opening_plan()), [])
    tab, set_tab = solara.use_state(_TABS[0])
    show_run = solara.use_memo(lambda: lambda: set_tab(_TABS[0]), [])
    # Only this component follows Mesa's signal: each follower would cost a pass over the whole page.
    update_counter.get()
    model, answer = session.model.value, session.answer.value
    with at_rest(model):
        plan, played = model.plan, model.round
    bodies = [
        SimulateTab(session, model, played, answer.serial),
        SweepTab(session, plan, show_run),
        DataTab(session, show_run),
        DownloadTab(session, model, played),
    ]
    # Hidden tabs stay alive: a sweep goes on, and a half-filled form is kept.
    pages = [
        solara.Div(children=[body], classes=["tab", "open" if name == tab else "closed"])
        for name, body in zip(_TABS, bodies, strict=True)
    ]
    header = widgets.Header(
        tabs=_TABS,
        tab=tab,
        problem=answer.problem,
        event_go=lambda name: set_tab(name if name in _TABS else tab),
        event_dismiss=lambda _: session.dismiss(),
    )
    sidebar = widgets.Sidebar(
        scenarios=list(session.scenarios.items()),
        current=plan.key,
        sections_json=solara.use_memo(lambda: json.dumps(sections(plan)), [plan]),
        played=played,
        changed=bool(plan.changes),
        serial=answer.serial,
        event_open=session.open,
        event_change=lambda event: session.set(field(event, "name"), field(event, "value")),
        event_restore=lambda _: session.restore(),
    )
    main = solara.Div(children=pages, classes=["main"])
    solara.Div(children=[header, sidebar, main], classes=["gameable", "shell"])
