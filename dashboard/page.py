"""The page and its tabs. Solara finds `Page` and `Layout` by their names."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import solara
from solara import component_vue

from gameable.core.errors import InputError
from gameable.dashboard import hosting
from gameable.dashboard.audit_tab import AuditTab, Subject, report_file
from gameable.dashboard.concerns import run_warnings
from gameable.dashboard.controls import CONTROLS, Scenario, in_force, opening_scenario, sections
from gameable.dashboard.data_tab import DataTab
from gameable.dashboard.jobs import Job, download, heat_map, sweep_form, sweep_grid, use_job
from gameable.dashboard.later_tab import LaterTab
from gameable.dashboard.limits import field
from gameable.dashboard.session import Session
from gameable.views.dashboard.panels import Event, LatestRound, Prose, pin_caption
from gameable.views.dashboard.snapshot import Snapshot
from gameable.views.text import counted, value_title

_TABS = ["Simulate", "Sweep", "Your data", "Audit", "Monitor", "Download"]
_OF_A_TABLE = ("Audit", "Monitor")
_SET_WITH_A_TABLE = ("label", "favorable", "group", "amount", "threshold")


@solara.component
def Layout(children: list[Any]) -> Any:
    return solara.Div(children=children)


@solara.component
def Page() -> None:
    # Made here and not in the module, so that each browser tab has a model of its own.
    session = solara.use_memo(lambda: Session(hosting.opening or opening_scenario()), [])
    tab, set_tab = solara.use_state(_TABS[0])
    show_run = solara.use_memo(lambda: lambda: set_tab(_TABS[0]), [])
    state = session.state.value
    scenario, run, pin = state.scenario, state.run, state.pin
    tabs = [name for name in _TABS if name not in _OF_A_TABLE or scenario.base.source.table is not None]
    tab = tab if tab in tabs else _TABS[0]
    # The audit builds on the calibration, and the download on the audit.
    calibrating, auditing = use_job(scenario), use_job(scenario)
    to_audit = solara.use_memo(lambda: partial(Subject.of, session, calibrating), [])
    bodies = [
        SimulateTab(scenario, run, pin),
        SweepTab(session, scenario, run.round, show_run),
        DataTab(session, scenario.base, show_run),
        AuditTab(to_audit, auditing),
        LaterTab(session, scenario, calibrating),
        DownloadTab(to_audit, run, auditing),
    ]
    # Hidden tabs stay alive: a sweep goes on, and a half-filled form is kept.
    pages = [
        solara.Div(children=[body], classes=["tab", "open" if name == tab else "closed"])
        for name, body in zip(_TABS, bodies, strict=True)
    ]
    header = Header(
        tabs=tabs,
        tab=tab,
        problem=state.problem,
        event_go=lambda name: set_tab(name if name in tabs else tab),
        event_dismiss=lambda _: session.dismiss(),
    )
    controls = Controls(
        state={
            "scenarios": list(session.scenarios.items()),
            "scenario": scenario.key,
            "changed": bool(scenario.changes),
            "seed": str(run.seed),
            "round": run.round,
            "can_step": state.can_step,
            "pinned": "" if pin is None else pin_caption(run, pin, CONTROLS),
            "answered": state.answered,
        },
        sections_json=solara.use_memo(lambda: json.dumps(sections(scenario)), [scenario]),
        toolbar=tab == _TABS[0],
        event_request=session.answer_all,
    )
    main = solara.Div(children=pages, classes=["main"])
    solara.Div(children=[header, controls, main], classes=["gameable", "shell"])


@solara.component
def SimulateTab(scenario: Scenario, run: Snapshot, pin: Snapshot | None) -> None:
    with solara.Div():
        Prose(title="", text=scenario.watch, notes=run_warnings(run))
        LatestRound(run, pin)


@solara.component
def SweepTab(session: Session, scenario: Scenario, played: int, show_run: Callable[[], None]) -> None:
    job = use_job(scenario)
    metric, set_metric = solara.use_state("")
    result = job.result.value

    def run(request: Any) -> None:
        state = session.state.value
        job.start(lambda progress: sweep_grid(state.scenario, state.run.round, request, progress))

    def load(place: Any) -> None:
        with session.answering():
            if why := result.outdated(session.scenario, session.state.value.run.round):
                raise InputError(why)
            session.show(result.scenario_at(field(place, "column"), field(place, "row")), result.played)
            show_run()

    SweepForm(
        form=sweep_form(scenario),
        status=job.status.value._asdict(),
        map=solara.use_memo(lambda: result and heat_map(result, metric), [result, metric]),
        outdated=result.outdated(scenario, played) if result else "",
        event_run=run,
        event_cancel=lambda _: job.cancel(),
        event_measure=set_metric,
        event_load=load,
    )


@solara.component
def DownloadTab(to_audit: Callable[[], Subject], run: Snapshot, auditing: Job) -> None:
    subject = to_audit()
    scenario = subject.scenario
    job = use_job(scenario)
    file, people = job.result.value, counted(run.record.people.count, "person", "people")
    of_the_table = {name: getattr(scenario.setup.parameters, name) for name in _SET_WITH_A_TABLE}
    settings = {**of_the_table, **in_force(scenario), "rounds": run.round, "seed": str(run.seed)}

    def make(kind: Any) -> None:
        now = to_audit()
        if kind == "report":
            job.start(partial(report_file, now, auditing.result.value))
        else:
            job.start(partial(download, kind, now.scenario, now.played))

    DownloadCards(
        run=f"{scenario.title}: {people}, {counted(run.round, 'round')}, seed {run.seed}.",
        behaviour=subject.behaviour,
        settings=[[name, value_title(value)] for name, value in settings.items() if value is not None],
        status=job.status.value._asdict(),
        file=file and file._asdict(),
        event_make=make,
        event_cancel=lambda _: job.cancel(),
        event_saved=lambda _: job.result.set(None),
    )


@component_vue("templates/header.vue")
def Header(tabs: list[str], tab: str, problem: str, event_go: Event, event_dismiss: Event) -> None: ...


@component_vue("templates/controls.vue")
def Controls(state: dict[str, Any], sections_json: str, toolbar: bool, event_request: Event) -> None: ...


@component_vue("templates/sweep.vue")
def SweepForm(
    form: dict[str, Any],
    status: dict[str, Any],
    map: Any,
    outdated: str,
    event_run: Event,
    event_cancel: Event,
    event_measure: Event,
    event_load: Event,
) -> None: ...


@component_vue("templates/downloads.vue")
def DownloadCards(
    run: str,
    behaviour: str,
    settings: list[Any],
    status: dict[str, Any],
    file: Any,
    event_make: Event,
    event_cancel: Event,
    event_saved: Event,
) -> None: ...
