"""The page and its four tabs. Solara finds `Page` and `Layout` by their names."""

import json
from collections.abc import Callable
from typing import Any

import solara
from solara import component_vue

from gameable.core.errors import InputError
from gameable.data.files import size_text
from gameable.views.dashboard import hosting, limits
from gameable.views.dashboard.columns import DIRECTIONS
from gameable.views.dashboard.controls import Scenario, in_force, opening_scenario, sections
from gameable.views.dashboard.jobs import download, heat_map, sweep_form, sweep_grid, use_job
from gameable.views.dashboard.limits import field
from gameable.views.dashboard.panels import Event, LatestRound, Prose, pin_caption
from gameable.views.dashboard.session import Session, Snapshot
from gameable.views.dashboard.uploads import FileReceiver, Upload
from gameable.views.style import label
from gameable.views.text import counted, value_title

_TABS = ["Simulate", "Sweep", "Your data", "Download"]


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
    bodies = [
        SimulateTab(scenario, run, pin),
        SweepTab(session, scenario, run.round, show_run),
        DataTab(session, show_run),
        DownloadTab(scenario, run),
    ]
    # Hidden tabs stay alive: a sweep goes on, and a half-filled form is kept.
    pages = [
        solara.Div(children=[body], classes=["tab", "open" if name == tab else "closed"])
        for name, body in zip(_TABS, bodies, strict=True)
    ]
    header = Header(
        tabs=_TABS,
        tab=tab,
        problem=state.problem,
        event_go=lambda name: set_tab(name if name in _TABS else tab),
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
            "pinned": "" if pin is None else pin_caption(run, pin),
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
        Prose(title="", text=scenario.watch, notes=[])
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
def DataTab(session: Session, show_run: Callable[[], None]) -> None:
    receiver = solara.use_memo(FileReceiver, [])
    draft: solara.Reactive[Upload | None] = solara.use_reactive(None)
    receipt, set_receipt = solara.use_state({"serial": 0, "more": False})

    def offer(new: Upload) -> None:
        new.form()  # a draft that cannot be shown is refused here, with its message
        draft.set(new)

    def piece(event: Any, buffers: list[memoryview] | None = None) -> None:
        more, name = False, label(field(event, "name"))
        with session.answering():
            content = buffers[0] if buffers else b""
            table = receiver.add(name, field(event, "size"), field(event, "offset"), content)
            more = table is None
            if table is not None:
                offer(Upload.of(name, table))
        set_receipt(lambda old: {"serial": old["serial"] + 1, "more": more})

    def choose(event: Any) -> None:
        with session.answering():
            if draft.value:
                offer(draft.value.chosen(*(field(event, name) for name in ("what", "place", "value"))))

    def simulate(_: Any) -> None:
        with session.answering():
            if draft.value:
                session.adopt(draft.value.scenario(session.scenario.seed))
                show_run()
        set_receipt(lambda old: {"serial": old["serial"] + 1, "more": False})

    form = solara.use_memo(lambda: draft.value and draft.value.form(), [draft.value])
    with solara.Div(classes=["upload"]):  # a card for each step
        UploadForm(
            draft=form,
            limit=size_text(limits.UPLOAD_BYTES),
            receipt=receipt,
            event_piece=piece,
            event_choose=choose,
            event_simulate=simulate,
        )
        ColumnTable(
            inputs=form["inputs"] if form else [],
            left_out=form["left_out"] if form else [],
            directions=list(DIRECTIONS.items()),
            event_choose=choose,
        )


@solara.component
def DownloadTab(scenario: Scenario, run: Snapshot) -> None:
    job = use_job(scenario)
    file, people = job.result.value, counted(run.record.people.count, "person", "people")

    settings = {**in_force(scenario), "rounds": run.round, "seed": str(run.seed)}

    def make(kind: Any) -> None:
        job.start(lambda progress: download(kind, scenario, run.round, progress))

    DownloadCards(
        run=f"{scenario.title}: {people}, {counted(run.round, 'round')}, seed {run.seed}.",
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


@component_vue("templates/upload.vue")
def UploadForm(
    draft: Any,
    limit: str,
    receipt: dict[str, Any],
    event_piece: Event,
    event_choose: Event,
    event_simulate: Event,
) -> None: ...


@component_vue("templates/columns.vue")
def ColumnTable(
    inputs: list[Any], left_out: list[Any], directions: list[Any], event_choose: Event
) -> None: ...


@component_vue("templates/downloads.vue")
def DownloadCards(
    run: str,
    settings: list[Any],
    status: dict[str, Any],
    file: Any,
    event_make: Event,
    event_cancel: Event,
    event_saved: Event,
) -> None: ...
