"""The tab "Audit": the four disclosures in money, and the report."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import solara
from solara import component_vue

from gameable.batch.audit.evidence import Evidence, run_audit
from gameable.batch.audit.report import assumptions, formats
from gameable.batch.audit.report.findings import findings
from gameable.batch.audit.report.page import render_report
from gameable.batch.audit.request import usual_request
from gameable.dashboard.controls import Scenario
from gameable.dashboard.jobs import File, Job, Progress, drawing
from gameable.dashboard.later_tab import Finding
from gameable.dashboard.session import Session
from gameable.views.dashboard.panels import Event
from gameable.views.text import counted, percent

_COUNTS = {"gamed": "Gamed in", "honest": "Get in honestly", "recourse": "… if nobody faked"}
_SUMS = {"loss": "Loss per 1,000", "institution_utility": "Utility per 1,000"}


@dataclass(frozen=True, eq=False)
class Subject:
    """What the page would audit now, whether for this tab or for a download."""

    scenario: Scenario
    played: int
    latest: Finding | None  # calibration

    @classmethod
    def of(cls, session: Session, calibrating: Job) -> Self:
        state = session.state.value
        return cls(state.scenario, state.run.round, calibrating.result.value)

    @property
    def calibration(self) -> Finding | None:
        """Draws hold only for the settings that they were fitted under."""
        latest = self.latest
        return latest if latest and latest.draws and latest.scenario.is_like(self.scenario) else None

    def is_like(self, other: Self) -> bool:
        same = self.played == other.played and self.calibration is other.calibration
        return same and self.scenario.is_like(other.scenario)

    @property
    def behaviour(self) -> str:
        """How the audit differs from the run on show, if it does."""
        if self.calibration:
            return f"People behave as calibrated on {self.calibration.later.name}, and not as on the left."
        if self.latest and self.latest.draws:
            return "The calibration is not used, as the scenario or a setting has changed since."
        return ""


class AuditView(NamedTuple):
    subject: Subject
    shown: dict[str, Any]


def audit_view(subject: Subject, progress: Progress) -> AuditView:
    scenario, calibration = subject.scenario, subject.calibration
    setup = scenario.ending_at(subject.played)
    request = usual_request(setup)
    request = replace(
        request,
        table_name=scenario.table_name or request.table_name,
        draws=calibration.draws if calibration else None,
    )
    evidence = run_audit(setup, scenario.seed, request=request, progress=progress)
    with drawing:
        report = render_report(evidence)
    first = findings(evidence)[0]
    # The rest of a withheld verdict tells a scenario file's author what to write.
    detail = (
        "Settle it under Your data, simulate, and audit again."
        if evidence.withheld and scenario.table_name
        else first.detail
    )
    shown = {
        "verdict": first.headline,
        "detail": detail,
        "grave": evidence.withheld,
        "disclosures": None if evidence.withheld else _disclosures(evidence),
        "report": report,
    }
    return AuditView(subject, shown)


def report_file(subject: Subject, latest: AuditView | None, progress: Progress) -> File:
    """The report on show, unless it is out of date."""
    view = latest if latest and latest.subject.is_like(subject) else audit_view(subject, progress)
    return File("report.html", view.shown["report"].encode())


def _disclosures(evidence: Evidence) -> dict[str, Any]:
    money = assumptions.money(evidence)
    unit = f", {money.currency}" if money.currency else ""
    rows = [
        {
            "explanation": row["explanation"],
            "title": assumptions.EXPLANATIONS[row["explanation"]],
            "audited": bool(row["audited"]),
            "cells": [
                *(formats.amount(row[name]) for name in _COUNTS),
                percent(row["bad_rate"]),
                *(money.plain(row[name]) for name in _SUMS),
            ],
        }
        for row in evidence.tables["disclosure"].to_dict("records")
    ]
    basis = "" if evidence.disclosures_whole else f", scaled from a sample of {evidence.trial_people:,}"
    stakes = assumptions.stakes(evidence)
    return {
        "columns": [*_COUNTS.values(), "Bad rate", *(title + unit for title in _SUMS.values())],
        "rows": rows,
        "note": f"Counts are of {counted(evidence.people, 'applicant')}{basis}. {stakes}",
    }


@solara.component
def AuditTab(to_audit: Callable[[], Subject], job: Job) -> None:
    subject = to_audit()
    scenario, result = subject.scenario, job.result.value
    run = f"{scenario.title}: {counted(subject.played, 'round')}, seed {scenario.seed}."
    _Audit(
        about=f"{run} {subject.behaviour or 'The settings are those on the left.'}",
        status=job.status.value._asdict(),
        found=result and result.shown,
        outdated=bool(result) and not result.subject.is_like(subject),
        event_run=lambda _: job.start(partial(audit_view, to_audit())),
        event_cancel=lambda _: job.cancel(),
    )


@component_vue("templates/audit.vue")
def _Audit(
    about: str, status: dict[str, Any], found: Any, outdated: bool, event_run: Event, event_cancel: Event
) -> None: ...
