"""The tab "Your data": a card for each step from a file to a run."""

from collections.abc import Callable
from typing import Any

import solara
from solara import component_vue

from gameable.dashboard import limits
from gameable.dashboard.columns import BLANKS, DIRECTIONS
from gameable.dashboard.concerns import draft_checks
from gameable.dashboard.files import FileDrop, uploaded_model, uploaded_table
from gameable.dashboard.limits import field
from gameable.dashboard.session import Session
from gameable.dashboard.uploads import Upload
from gameable.data.files import size_text
from gameable.views.dashboard.panels import Event

_FORMATS = f"CSV, Excel, Parquet, Stata or SAS, compressed or not, up to {size_text(limits.UPLOAD_BYTES)}."
_NEEDS = (
    "\nIt needs a row for each person, and a column that says who turned out well, such as who repaid."
    "\nIt goes only to the machine that serves this page."
)
_MODELS = "A points table (feature, bin, points), or a skops, XGBoost, LightGBM or ONNX file. No pickles."


@solara.component
def DataTab(session: Session, shown: Any, show_run: Callable[[], None]) -> None:
    """`shown` is the setup that the run on show started from."""
    held: solara.Reactive[tuple[Upload, dict[str, Any]] | None] = solara.use_reactive(None)
    answers, set_answers = solara.use_state(0)

    def offer(new: Upload) -> None:
        held.set((new, new.form() | {"checks": draft_checks(new)}))

    def take_table(name: str, content: bytes) -> None:
        offer(Upload.of(name, uploaded_table(name, content)))

    def take_model(name: str, content: bytes) -> None:
        if held.value:
            offer(held.value[0].with_model(name, uploaded_model(name, content)))

    def choose(event: Any) -> None:
        with session.answering():
            if held.value:
                offer(held.value[0].chosen(*(field(event, name) for name in ("what", "place", "value"))))

    def simulate(_: Any) -> None:
        with session.answering():
            if held.value:
                session.adopt(held.value[0].scenario(session.scenario.seed))
                show_run()
        set_answers(lambda count: count + 1)

    with solara.Div(classes=["upload"]):
        if held.value is None:
            FileDrop(session, "a table", _FORMATS + _NEEDS, take_table, "large").key("table")
            return
        draft, form = held.value
        with solara.Div(classes=["pair"]):
            FileDrop(session, "another table", _FORMATS, take_table, "slim")
            FileDrop(session, "your model", _MODELS, take_model, "slim")
        _Choices(draft=form, event_choose=choose)
        _Columns(
            inputs=form["inputs"],
            left_out=form["left_out"],
            guesses=form["checks"]["guesses"],
            directions=list(DIRECTIONS.items()),
            blanks=list(BLANKS.items()),
            event_choose=choose,
        )
        obstacle = form["checks"]["obstacle"]
        _Proceed(
            obstacle=obstacle,
            simulated=not obstacle and draft.setup is shown,
            answers=answers,
            event_simulate=simulate,
        )


@component_vue("templates/upload.vue")
def _Choices(draft: dict[str, Any], event_choose: Event) -> None: ...


@component_vue("templates/columns.vue")
def _Columns(
    inputs: list[Any],
    left_out: list[Any],
    guesses: int,
    directions: list[Any],
    blanks: list[Any],
    event_choose: Event,
) -> None: ...


@component_vue("templates/proceed.vue")
def _Proceed(obstacle: str, simulated: bool, answers: int, event_simulate: Event) -> None: ...
