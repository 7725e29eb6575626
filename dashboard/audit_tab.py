"""The tab "Audit": the report on the scenario on show."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import solara
from solara import component_vue

from gameable.batch.audit.evidence import run_audit
from gameable.batch.audit.report.page import render_report
from gameable.batch.audit.request import usual_request
from gameable.batch.calibration.draws import Draws
from gameable.core.cache import Same
from gameable.core.errors import counted
from gameable.dashboard.jobs import Job, Progress, Result, drawing
from gameable.dashboard.later import Calibrated, calibration_facts, with_titles
from gameable.dashboard.scenario import Facts, Scenario, what_changed
from gameable.dashboard.wording import worded
from gameable.views.dashboard.panels import Event


class AuditView(NamedTuple):
    report: str
    withheld: bool  # a suspected leak bars any verdict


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
        return (
            what_changed(self.calibration.facts, calibration_facts(self.scenario)) if self.calibration else ""
        )


def audit_view(subject: Subject, progress: Progress) -> AuditView:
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
        report = render_report(evidence, worded=worded)
    return AuditView(report, evidence.withheld)


@solara.component
def AuditTab(to_audit: Callable[[], Subject], job: Job[AuditView]) -> None:
    subject = to_audit()
    scenario = subject.scenario
    run = f"{scenario.title}: {counted(scenario.rounds, 'round')}, seed {scenario.seed}."
    ticked = " The fields ticked under Exposure are not taken as verified here." * bool(scenario.verified)
    _Audit(
        about=f"{run} {subject.behaviour or 'People behave as set in the sidebar.'}{ticked}",
        status=job.shown(subject.facts),
        found=job.value and job.value._asdict(),
        outdated=job.outdated(subject.facts),
        event_run=lambda _: job.start(to_audit().facts, partial(audit_view, to_audit())),
        event_cancel=lambda _: job.cancel(),
    )


@component_vue("templates/audit.vue")
def _Audit(
    about: str, status: dict[str, Any], found: Any, outdated: str, event_run: Event, event_cancel: Event
) -> None: ...
