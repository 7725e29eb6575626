"""The page's four tabs, each joining a session to its templates."""

from collections.abc import Callable
from typing import Any

import solara
from mesa.visualization.solara_viz import ModelController

from gameable.data.files import size_text
from gameable.views.dashboard import limits, sweeping, widgets
from gameable.views.dashboard.controls import in_force
from gameable.views.dashboard.downloads import made
from gameable.views.dashboard.jobs import use_job
from gameable.views.dashboard.live import LiveModel
from gameable.views.dashboard.panels import LatestRound
from gameable.views.dashboard.plans import Plan
from gameable.views.dashboard.receiving import Receiver
from gameable.views.dashboard.session import Session, field
from gameable.views.dashboard.uploads import Draft
from gameable.views.style import label
from gameable.views.text import counted, value_title

_PACE = {"play_interval": 400, "render_interval": 1, "use_threads": False}


@solara.component
def SimulateTab(session: Session, model: LiveModel, played: int, serial: int) -> None:
    pin = session.pin.value
    with solara.Div():
        with solara.Div(classes=["toolbar"]):
            _Controller(session, model.plan, session.restarts)
            widgets.RunBar(
                round=played,
                seed=str(model.seed),
                pinned="" if pin is None else pin.contrast(model),
                serial=serial,
                event_reseed=lambda seed: session.set("seed", seed),
                event_pin=lambda _: session.toggle_pin(),
            )
        widgets.Prose(title="", text=model.plan.watch, notes=[])
        LatestRound(model, played, pin)


@solara.component
def _Controller(session: Session, plan: Plan, restarts: int) -> Any:
    # Mesa's controller reads these as reactive values, whatever its signature says.
    pace = solara.use_memo(lambda: {name: solara.Reactive(value) for name, value in _PACE.items()}, [])
    buttons = ModelController(session.model, model_parameters=session.reset_arguments(plan), **pace)
    return solara.Div(children=[buttons], classes=["controller"]).key(f"controller {restarts}")


@solara.component
def SweepTab(session: Session, plan: Plan, show_run: Callable[[], None]) -> None:
    job = use_job()
    metric, set_metric = solara.use_state("")
    result = job.result.value

    def run(request: Any) -> None:
        plan, played = session.plan, session.model.value.round
        job.start(lambda progress: sweeping.swept(plan, played, request, progress))

    def load(place: Any) -> None:
        with session.answering():
            session.show(result.plan_at(field(place, "column"), field(place, "row")), result.played)
            show_run()

    widgets.SweepForm(
        form=sweeping.form(plan),
        status=job.status.value._asdict(),
        map=solara.use_memo(lambda: result and sweeping.heat_map(result, metric), [result, metric]),
        event_run=run,
        event_cancel=lambda _: job.cancel(),
        event_measure=set_metric,
        event_load=load,
    )


@solara.component
def DataTab(session: Session, show_run: Callable[[], None]) -> None:
    receiver = solara.use_memo(Receiver, [])
    draft: solara.Reactive[Draft | None] = solara.use_reactive(None)
    receipt, set_receipt = solara.use_state({"serial": 0, "more": False})

    def offer(new: Draft) -> None:
        new.form()  # a draft that cannot be shown is refused here, with its message
        draft.set(new)

    def piece(event: Any, buffers: list[memoryview] | None = None) -> None:
        more, name = False, label(field(event, "name"))
        with session.answering():
            content = buffers[0] if buffers else b""
            table = receiver.add(name, field(event, "size"), field(event, "offset"), content)
            more = table is None
            if table is not None:
                offer(Draft.of(name, table))
        set_receipt(lambda old: {"serial": old["serial"] + 1, "more": more})

    def choose(event: Any) -> None:
        with session.answering():
            if draft.value:
                offer(draft.value.chosen(*(field(event, name) for name in ("what", "place", "change"))))

    def simulate(_: Any) -> None:
        with session.answering():
            if draft.value:
                session.adopt(draft.value.plan(session.plan.seed))
                show_run()
        set_receipt(lambda old: {"serial": old["serial"] + 1, "more": False})

    widgets.UploadForm(
        draft=draft.value and draft.value.form(),
        limit=size_text(limits.UPLOAD_BYTES),
        receipt=receipt,
        event_piece=piece,
        event_choose=choose,
        event_simulate=simulate,
    )


@solara.component
def DownloadTab(session: Session, model: LiveModel, played: int) -> None:
    job = use_job()
    file, people = job.result.value, counted(model.history.latest.people.count, "person", "people")

    settings = {**in_force(model.plan), "rounds": played, "seed": str(model.seed)}

    def make(kind: Any) -> None:
        job.start(lambda progress: made(kind, model.plan, played, progress))

    widgets.DownloadCards(
        run=f"{model.plan.title}: {people}, {counted(played, 'round')}, seed {model.seed}.",
        settings=[[name, value_title(value)] for name, value in settings.items() if value is not None],
        status=job.status.value._asdict(),
        file=file and file._asdict(),
        event_make=make,
        event_cancel=lambda _: job.cancel(),
        event_saved=lambda _: job.result.set(None),
    )
