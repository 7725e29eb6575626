"""The tab "Your data": a card for each step from a file to an answer."""

from contextlib import suppress
from typing import Any

import solara
from solara import component_vue

from gameable.core.errors import InputError
from gameable.dashboard import limits
from gameable.dashboard.choices import chosen, form, refusals
from gameable.dashboard.columns import BLANKS, DIRECTIONS
from gameable.dashboard.concerns import checks
from gameable.dashboard.drop import FileDrop
from gameable.dashboard.files import uploaded_model, uploaded_table
from gameable.dashboard.limits import field
from gameable.dashboard.scenario import UPLOADED, Scenario
from gameable.dashboard.scenario_files import scenario_parts, uploaded_scenario
from gameable.dashboard.session import SIMULATE, Session
from gameable.dashboard.uploads import new_scenario, with_model, with_table
from gameable.dashboard.wording import worded
from gameable.data.files import size_text
from gameable.views.dashboard.panels import Event
from gameable.views.style import label

_FORMATS = f"CSV, Excel, Parquet, Stata or SAS, up to {size_text(limits.UPLOAD_BYTES)}."
_OR_A_SCENARIO = "Or a scenario that you downloaded earlier."
_NEEDS = (
    f"{_FORMATS} {_OR_A_SCENARIO}\nA table needs a row for each applicant, and usually a column that says "
    "who repaid.\nIt goes only to the machine that serves this page."
)
_MODELS = "A points table, or a PMML scorecard, skops, XGBoost, LightGBM, CatBoost or ONNX file. No pickles."


def take_table(session: Session, name: str, content: bytes) -> None:
    own = session.own
    if parts := scenario_parts(name, content):
        session.edit(uploaded_scenario(name, parts, own), f"{name} is now the scenario.")
        return
    table = uploaded_table(name, content)
    if own.table and any(column in table.frame for column in own.table.frame):
        session.edit(*with_table(own, name, table))
    elif session.scenario.table:
        raise InputError(
            f"{name} has none of the columns of {own.title}, so it replaces nothing. "
            "To begin anew with it, press “Start afresh” first."
        )
    else:
        said = (
            f"{name} takes the place of {own.title}." if own.key == UPLOADED else f"{name} is now the table."
        )
        session.edit(new_scenario(name, table, own.seed), said)


def take_model(session: Session, name: str, content: bytes) -> None:
    if session.scenario.table:
        changed = with_model(session.scenario, name, uploaded_model(name, content))
        session.edit(changed, f"{name} now decides. Your choices stay.")


def choose(session: Session, what: Any, place: Any = None, value: Any = None) -> None:
    if what == "no_model" and session.scenario.table:
        session.edit(with_model(session.scenario, "", None), "Your model is removed.")
    elif what == "afresh":
        session.start_afresh()
    else:
        session.edit(chosen(session.scenario, what, place, value))


def cards(scenario: Scenario) -> dict[str, Any]:
    inputs, others = [], []
    with suppress(InputError):  # the checks say why there are no columns yet
        columns = scenario.columns
        inputs, why = columns.rows(), columns.guesses.left_out
        named = [*columns.names, scenario.settings["label"]]
        others = [[label(name), worded(why[name])] for name in why if name not in named]
    found = {"inputs": inputs, "left_out": others, "checks": checks(scenario), "refused": refusals(scenario)}
    return form(scenario) | found


@solara.component
def DataTab(session: Session, scenario: Scenario, shown: bool) -> None:
    has_cards = shown and scenario.table is not None
    draft = solara.use_memo(lambda: cards(scenario) if has_cards else None, [scenario.edition, has_cards])

    def on_choice(event: Any) -> None:
        with session.answering():
            choose(session, *(field(event, name) for name in ("what", "place", "value")))

    def proceed(tab: Any) -> None:
        with session.answering():
            if not session.scenario.obstacle:  # which the bar shows
                session.go(SIMULATE if tab == SIMULATE else "Exposure")

    with solara.Div(classes=["upload"]):
        with solara.Div(classes=["pair"] if scenario.table else []):
            what, hint, size = (
                ("another table", f"{_FORMATS} {_OR_A_SCENARIO}", "slim")
                if scenario.table
                else ("a table", _NEEDS, "large")
            )
            FileDrop(session, what, hint, lambda *file: take_table(session, *file), size)
            if scenario.table:
                FileDrop(session, "your model", _MODELS, lambda *file: take_model(session, *file), "slim")
        if draft:
            _Choices(draft=draft, event_choose=on_choice)
            _Columns(
                inputs=draft["inputs"],
                left_out=draft["left_out"],
                refused=draft["refused"],
                guesses=draft["checks"]["guesses"],
                directions=list(DIRECTIONS.items()),
                blanks=list(BLANKS.items()),
                event_choose=on_choice,
            )
            _Proceed(obstacle=scenario.obstacle, event_proceed=proceed)


@component_vue("templates/upload.vue")
def _Choices(draft: dict[str, Any], event_choose: Event) -> None: ...


@component_vue("templates/columns.vue")
def _Columns(
    inputs: list[Any],
    left_out: list[Any],
    refused: dict[str, Any],
    guesses: int,
    directions: list[Any],
    blanks: list[Any],
    event_choose: Event,
) -> None: ...


@component_vue("templates/proceed.vue")
def _Proceed(obstacle: str, event_proceed: Event) -> None: ...
