"""The tab "Your data": a card for each step from a file to an answer."""

from functools import partial
from typing import Any

import solara

from gameable.core.errors import InputError
from gameable.dashboard import limits
from gameable.dashboard.cards import cards
from gameable.dashboard.choices import chosen
from gameable.dashboard.columns import BLANKS, DIRECTIONS
from gameable.dashboard.drop import FileDrop
from gameable.dashboard.files import scenario_parts, uploaded_model, uploaded_table
from gameable.dashboard.scenario import UPLOADED, Scenario
from gameable.dashboard.session import Session
from gameable.dashboard.uploads import new_scenario, uploaded_scenario, with_model, with_table
from gameable.data.files import size_text
from gameable.views.dashboard.vue import vue

_TABLES = (
    f"CSV, Excel, Parquet, Stata or SAS, up to {size_text(limits.UPLOAD_BYTES)}. "
    "Or a scenario that you downloaded earlier."
)
_NEEDS = (
    "A table needs a row for each applicant, and usually a column that says who repaid.\n"
    "It goes only to the machine that serves this page."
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
        said = f"takes the place of {own.title}" if own.key == UPLOADED else "is now the table"
        session.edit(new_scenario(name, table, own.seed), f"{name} {said}.")


def take_model(session: Session, name: str, content: bytes) -> None:
    changed = with_model(session.scenario, uploaded_model(name, content), name)
    session.edit(changed, f"{name} now decides. Your choices stay.")


def choose(session: Session, what: Any, place: Any = None, value: Any = None) -> None:
    scenario = session.scenario
    if scenario.table is None or (what == "no_model" and scenario.model is None):
        return  # the second click of a double one, which must not take the first one's Undo away
    if what == "no_model":
        session.edit(with_model(scenario, None), "Your model is removed.")
    elif what == "afresh":
        session.start_afresh()
    else:
        session.edit(chosen(scenario, what, place, value))


@solara.component
def DataTab(session: Session, scenario: Scenario, shown: bool) -> None:
    has_cards = shown and scenario.table is not None
    draft = solara.use_memo(lambda: cards(scenario) if has_cards else None, [scenario.edition, has_cards])
    on_choice = session.handler(partial(choose, session), "what", "place", "value")

    def proceed(tab: Any) -> None:
        if not session.scenario.obstacle:  # which the bar shows
            session.go(tab)

    with solara.Div(classes=["upload"]):
        with solara.Div(classes=["pair"] if scenario.table else []):
            if scenario.table:
                FileDrop(session, "another table", _TABLES, take_table, "slim")
                FileDrop(session, "your model", _MODELS, take_model, "slim")
            else:
                FileDrop(session, "a table", f"{_TABLES}\n{_NEEDS}", take_table, "large")
        if draft:
            vue("upload", draft=draft, event_choose=on_choice)
            vue(
                "columns",
                **{name: draft[name] for name in ("inputs", "left_out", "refused")},
                guesses=draft["checks"]["guesses"],
                directions=list(DIRECTIONS.items()),
                blanks=list(BLANKS.items()),
                event_choose=on_choice,
            )
            vue("proceed", obstacle=scenario.obstacle, event_proceed=session.handler(proceed, "tab"))
