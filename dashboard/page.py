"""The page and its tabs. Solara finds `Page` and `Layout` by their names."""

import json
from functools import partial
from typing import Any

import solara

from gameable.core.parameters import ABOUT
from gameable.dashboard import hosting
from gameable.dashboard.audit_tab import AuditTab, audit_facts, audited
from gameable.dashboard.controls import own_changes, sections
from gameable.dashboard.data_tab import DataTab
from gameable.dashboard.download_tab import DownloadTab
from gameable.dashboard.exposure_tab import ExposureTab
from gameable.dashboard.jobs import use_job
from gameable.dashboard.monitor_tab import MonitorTab, calibrated, calibration_facts
from gameable.dashboard.scenario import opening_scenario, what_changed
from gameable.dashboard.session import SIMULATE, TABS, Session, TabState
from gameable.dashboard.sweep_tab import SweepTab
from gameable.dashboard.wording import CONTROLS, drawn_outcomes, open_leaks, worded
from gameable.views.dashboard.panels import LatestRound, pinned_round
from gameable.views.dashboard.snapshot import Snapshot
from gameable.views.dashboard.vue import vue
from gameable.views.text import value_title

_OF_A_TABLE = ("Exposure", "Audit", "Monitor")


@solara.component
def Layout(children: list[Any]) -> Any:
    return solara.Div(children=children)


@solara.component
def Page() -> None:
    # Made here and not in the module, so that each browser tab has a scenario of its own.
    session = solara.use_memo(lambda: Session(hosting.opening or opening_scenario()), [])
    state = session.state.value
    scenario, run, pin, current = state.scenario, state.run, state.pin, state.run_is_current
    # The tab on show stays, so that choosing a preset takes nothing away from under the pointer.
    tabs = [name for name in TABS if name not in _OF_A_TABLE or scenario.table or name == state.tab]
    # The audit builds on the calibration, and the download on the audit.
    calibrating = use_job(calibration_facts, calibrated)
    auditing = use_job(partial(audit_facts, calibrating), partial(audited, calibrating))
    # While rounds are played, the other tabs are hidden and need not follow each step.
    followed = solara.use_memo(lambda: scenario, [None if state.tab == SIMULATE else scenario])
    waiting = ""
    if state.tab == SIMULATE and not current:
        waiting = scenario.obstacle or "This scenario cannot be played."
    bodies = [
        SimulateTab(scenario.watch, run, pin, waiting),
        SweepTab(session, followed),
        DataTab(session, followed, state.tab == "Your data"),
        ExposureTab(session, followed, state.tab == "Exposure"),
        AuditTab(session, followed, calibrating, auditing),
        MonitorTab(session, followed, calibrating),
        DownloadTab(session, followed, calibrating, auditing),
    ]
    # Hidden tabs stay alive: a sweep goes on, and a half-filled form is kept.
    pages = [
        solara.Div(children=[body], classes=["tab", "open" if name == state.tab else "closed"])
        for name, body in zip(TABS, bodies, strict=True)
    ]
    header = vue(
        "header",
        tabs=tabs,
        tab=state.tab,
        problem=state.problem,
        undoable=state.undo.sentence if state.undo else "",
        event_go=session.handler(session.go, "tab"),
        event_undo=session.handler(session.undo),
        event_dismiss=lambda _: session.dismiss(),
    )
    controls = vue(
        "controls",
        state={
            "scenarios": list(session.scenarios.items()),
            "scenario": scenario.key,
            "changed": bool(own_changes(scenario)),
            "seed": str(scenario.seed),
            "round": scenario.rounds,
            "can_step": state.can_step,
            "pinned": pin_caption(state),
            "answered": state.answered,
        },
        sections_json=solara.use_memo(lambda: json.dumps(sections(scenario)), [scenario.edition]),
        toolbar=state.tab == SIMULATE and current,
        event_request=session.answer_all,
    )
    main = solara.Div(children=pages, classes=["main"])
    solara.Div(children=[header, controls, main], classes=["gameable", "shell"])


def pin_caption(state: TabState) -> str:
    """How the run on show differs from the pinned one: the sidebar's values, and any other edit by name."""
    run, pin, then = state.run, state.pin, state.pin_facts
    if pin is None or then is None:
        return ""
    changes = {}
    for name in CONTROLS:
        was, now = (value_title(getattr(each.setup.parameters, name)) for each in (pin, run))
        if was != now and name != "rounds":
            changes[name] = f"{ABOUT[name].title} {was} → {now}"
    if pin.seed != run.seed:
        changes["seed"] = f"Seed {pin.seed} → {run.seed}"
    if others := what_changed(then, state.run_facts, but=("rounds", *changes)):
        changes["others"] = f"you have changed {others}"
    what = "; ".join(changes.values()) if pin.title == run.title else pin.title
    return f"Pinned at round {pinned_round(run, pin)}: {what or 'now change a setting to compare'}"


@solara.component
def SimulateTab(watch: str, run: Snapshot, pin: Snapshot | None, waiting: str) -> None:
    """While it is `waiting` for something to be mended, the last run is out of date and is not shown."""
    warnings = [*open_leaks(run.setup), *(worded(each.sentence) for each in run.rule_concerns)]
    with solara.Div():
        with solara.Div(classes=["closed"] if waiting else []):
            vue("prose", title="", text=watch, notes=[*warnings, *drawn_outcomes(run.setup)])
            LatestRound(run, pin, worded)
        if waiting:
            with solara.Div(classes=["waiting"]):
                vue("prose", title="Not ready to simulate", text=f"{waiting} See Your data.", notes=[])
