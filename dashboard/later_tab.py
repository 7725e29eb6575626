"""The tab "Monitor": a later table, and the two questions that it answers."""

from functools import partial
from typing import Any

import solara
from solara import component_vue

from gameable.batch.calibration.calibrate import SIMULATIONS
from gameable.core.errors import counted
from gameable.dashboard import later
from gameable.dashboard.drop import FileDrop
from gameable.dashboard.jobs import Job, use_job
from gameable.dashboard.limits import field, menu
from gameable.dashboard.scenario import Scenario
from gameable.dashboard.session import Session
from gameable.dashboard.wording import TITLES
from gameable.views.dashboard.panels import Event
from gameable.views.text import listed

_NEEDS = (
    "Applications made since people could respond to the rule, with the columns that it reads.\n"
    "It needs no outcome. It may have a column of true values for a random sample that you verified."
)


@solara.component
def LaterTab(session: Session, scenario: Scenario, calibrating: Job[later.Calibrated]) -> None:
    monitoring: Job[dict[str, Any]] = use_job()
    table, chosen = scenario.later, later.columns(scenario)

    def take(name: str, content: bytes) -> None:
        session.edit(later.with_later(session.scenario, name, content), f"{name} is now the later table.")

    def choose(event: Any) -> None:
        with session.answering():
            session.edit(later.with_column(session.scenario, field(event, "what"), field(event, "place")))

    def use_share(share: Any) -> None:
        with session.answering():
            session.set("liar_share", share)
            session.go("Exposure")

    def monitor(_: Any) -> None:
        monitoring.start(later.monitor_facts(session.scenario), partial(later.monitored, session.scenario))

    def calibrate(simulations: Any) -> None:
        now = session.scenario
        calibrating.start(later.calibration_facts(now), partial(later.calibrated, now, simulations))

    with solara.Div(classes=["upload"]):
        what, size = ("a later table", "large") if table is None else ("another later table", "slim")
        FileDrop(session, what, _NEEDS, take, size)
        if table is None:
            return
        _Columns(
            name=table.name,
            shape=counted(len(table.table.frame), "row"),
            menus={each: menu(later.options(scenario, each), chosen.get(each)) for each in later.MENUS},
            event_choose=choose,
        )
        facts = later.monitor_facts(scenario)
        _Task(
            form={
                "action": "Monitor",
                "title": "Are people responding?",
                "about": f"Looks for a response in {table.name}, against {scenario.title}.",
            },
            status=monitoring.shown(facts),
            found=monitoring.value,
            outdated=monitoring.outdated(facts),
            event_run=monitor,
            event_cancel=lambda _: monitoring.cancel(),
            event_share=use_share,
        )
        facts = later.calibration_facts(scenario)
        held = [f"“{TITLES[name]}”" for name in later.held(scenario)]
        _Task(
            form={
                "action": "Calibrate",
                "title": "How do they behave?",
                "about": "Estimates the costs, who responds, and how exactly they aim. Behaviour that you "
                f"set in the sidebar is held at that value{f': {listed(held)}' if held else ''}.",
                "simulations": SIMULATIONS,
            },
            status=calibrating.shown(facts),
            found=calibrating.value and calibrating.value.shown,
            outdated=calibrating.outdated(facts),
            event_run=calibrate,
            event_cancel=lambda _: calibrating.cancel(),
            event_share=use_share,
        )


@component_vue("templates/later_columns.vue")
def _Columns(name: str | None, shape: str, menus: dict[str, Any], event_choose: Event) -> None: ...


@component_vue("templates/later.vue")
def _Task(
    form: dict[str, Any],
    status: dict[str, Any],
    found: Any,
    outdated: str,
    event_run: Event,
    event_cancel: Event,
    event_share: Event,
) -> None: ...
