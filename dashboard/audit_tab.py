"""The tab "Audit": the report on the scenario on show."""

from dataclasses import replace
from typing import Any

import solara

from gameable.batch.audit.evidence import run_audit
from gameable.batch.audit.report.page import render_report
from gameable.batch.audit.request import usual_request
from gameable.batch.calibration.draws import Draws
from gameable.core.cache import Same
from gameable.core.errors import counted
from gameable.dashboard.jobs import Job, Progress, drawing
from gameable.dashboard.monitor_tab import Calibrated, with_titles
from gameable.dashboard.scenario import Facts, Scenario
from gameable.dashboard.session import Session
from gameable.dashboard.wording import worded
from gameable.views.dashboard.vue import vue


def audit_facts(calibrating: Job[Calibrated], scenario: Scenario) -> Facts:
    return {**scenario.facts(), "the calibration": Same(_draws(calibrating, scenario))}


def behaviour(calibrating: Job[Calibrated], scenario: Scenario) -> str:
    """What the audit takes from a calibration, if there is one."""
    if draws := _draws(calibrating, scenario):
        return with_titles(draws.sentence, draws.table.columns)
    changed = calibrating.changed(scenario)
    return changed and f"The calibration is not used, as you have changed {changed} since."


def _draws(calibrating: Job[Calibrated], scenario: Scenario) -> Draws | None:
    calibration = calibrating.current(scenario)
    return calibration.draws if calibration else None


def audited(calibrating: Job[Calibrated], scenario: Scenario, _: Any, progress: Progress) -> dict[str, Any]:
    """The `report`, and whether its verdict is `withheld` for a suspected leak."""
    draws = _draws(calibrating, scenario)
    setup, table_name = scenario.to_run(), scenario.file_names.get("data")
    if draws and not draws.is_empty:
        setup, draws = draws.beside(setup)
        setup = setup.varied(draws.typical)
    request = replace(
        usual_request(setup), table_name=table_name, model_name=scenario.model_name, draws=draws
    )
    evidence = run_audit(setup, scenario.seed, request=request, progress=progress)
    with drawing:
        return {"report": render_report(evidence, worded=worded), "withheld": evidence.withheld}


@solara.component
def AuditTab(session: Session, scenario: Scenario, calibrating: Job[Calibrated], job: Job[Any]) -> None:
    about = f"{scenario.title}: {counted(scenario.rounds, 'round')}, seed {scenario.seed}. "
    about += behaviour(calibrating, scenario) or "People behave as set in the sidebar."
    if scenario.verified:
        about += " The fields ticked under Exposure are not taken as verified here."
    vue("audit", about=about, found=job.value, **job.props(session, scenario))
