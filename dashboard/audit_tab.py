"""The tab "Audit": the report on the scenario on show."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import solara

from gameable.batch.audit.evidence import run_audit
from gameable.batch.audit.report.page import render_report
from gameable.batch.audit.request import usual_request
from gameable.batch.calibration.draws import Draws
from gameable.core.cache import Same
from gameable.core.errors import counted
from gameable.dashboard.jobs import Job, Progress, Result, drawing
from gameable.dashboard.monitor_tab import Calibrated, calibration_facts, with_titles
from gameable.dashboard.scenario import Facts, Scenario, what_changed
from gameable.dashboard.wording import worded
from gameable.views.dashboard.vue import vue


class Subject(NamedTuple):
    """What the page would audit now, whether for this tab or for a download."""

    scenario: Scenario
    calibration: Result[Calibrated] | None

    @property
    def draws(self) -> Draws | None:
        """Those of a calibration that is not out of date."""
        return self.calibration.value.draws if self.calibration and not self._changed else None

    @property
    def facts(self) -> Facts:
        return {**self.scenario.facts(), "the calibration": Same(self.draws)}

    @property
    def behaviour(self) -> str:
        """What the audit takes from a calibration, if there is one."""
        if self.draws:
            return with_titles(self.draws.sentence, self.draws.table.columns)
        return self._changed and f"The calibration is not used, as you have changed {self._changed} since."

    @property
    def _changed(self) -> str:
        made = self.calibration
        return what_changed(made.facts, calibration_facts(self.scenario)) if made else ""


def audit_view(subject: Subject, progress: Progress) -> dict[str, Any]:
    """The `report`, and whether its verdict is `withheld` for a suspected leak."""
    scenario, draws = subject.scenario, subject.draws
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
def AuditTab(to_audit: Callable[[], Subject], job: Job[dict[str, Any]]) -> None:
    subject = to_audit()
    scenario, facts = subject.scenario, subject.facts
    about = f"{scenario.title}: {counted(scenario.rounds, 'round')}, seed {scenario.seed}. "
    about += subject.behaviour or "People behave as set in the sidebar."
    if scenario.verified:
        about += " The fields ticked under Exposure are not taken as verified here."

    def run(_: Any) -> None:
        job.start(to_audit().facts, partial(audit_view, to_audit()))

    vue(
        "audit", about=about, found=job.value, outdated=job.outdated(facts), event_run=run, **job.props(facts)
    )
