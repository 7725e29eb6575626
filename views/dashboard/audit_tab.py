"""The tab "Audit": the four disclosures in money, and the report."""

from dataclasses import dataclass
from typing import Any

import solara
from solara import component_vue

from gameable.batch.audit.calibrated import Draws
from gameable.batch.audit.evidence import Evidence
from gameable.batch.audit.report import assumptions, formats
from gameable.batch.audit.report.findings import findings
from gameable.batch.audit.terms import with_exact_feedback
from gameable.views.dashboard.controls import Scenario
from gameable.views.dashboard.jobs import Job, Progress, audited, use_job
from gameable.views.dashboard.later_tab import Finding
from gameable.views.dashboard.panels import Event
from gameable.views.dashboard.session import Session
from gameable.views.text import counted, percent

_COUNTS = {"gamed": "Gamed in", "honest": "Get in honestly", "recourse": "… if nobody faked"}
_SUMS = {"loss": "Loss per 1,000", "institution_utility": "Utility per 1,000"}


@dataclass(frozen=True, eq=False)
class AuditView:
    scenario: Scenario
    played: int
    shown: dict[str, Any]
    draws: Draws | None = None


def audit_view(scenario: Scenario, played: int, progress: Progress, draws: Draws | None = None) -> AuditView:
    evidence, report = audited(
        scenario.ending_at(played), scenario.seed, progress, scenario.table_name, draws
    )
    found = {each.topic: each for each in findings(evidence)}
    first = next(iter(found.values()))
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
    return AuditView(scenario, played, shown, draws)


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


def _draws(calibration: Finding | None, scenario: Scenario) -> Draws | None:
    """Draws hold only for the settings that they were fitted under."""
    return calibration.draws if calibration and calibration.scenario.is_like(scenario) else None


def _about(scenario: Scenario, played: int, calibration: Finding | None) -> str:
    setup, rounds = scenario.setup, counted(played, "round")
    start = f"{scenario.title}, as set on the left: {rounds}, seed {scenario.seed}"
    if calibration and _draws(calibration, scenario):
        return f"{start}, with the behaviour that was calibrated on {calibration.later.name}."
    noise = with_exact_feedback(setup).parameters.feedback_noise
    feedback = f"a feedback noise of {noise:g}" if noise else "exact feedback"
    if noise != setup.parameters.feedback_noise:
        feedback += " (the scenario sets no noise; set one on the left to audit that)"
    return f"{start}, {feedback}."


@solara.component
def AuditTab(session: Session, scenario: Scenario, played: int, calibrating: Job) -> None:
    job = use_job(scenario)
    result, calibration = job.result.value, calibrating.result.value
    draws = _draws(calibration, scenario)

    def run(_: Any) -> None:
        state = session.state.value
        latest = _draws(calibrating.result.value, state.scenario)
        job.start(lambda progress: audit_view(state.scenario, state.run.round, progress, latest))

    _Audit(
        about=solara.use_memo(lambda: _about(scenario, played, calibration), [scenario, played, calibration]),
        status=job.status.value._asdict(),
        found=result and result.shown,
        outdated=bool(result)
        and not (result.scenario.is_like(scenario) and result.played == played and result.draws is draws),
        event_run=run,
        event_cancel=lambda _: job.cancel(),
    )


@component_vue("templates/audit.vue")
def _Audit(
    about: str, status: dict[str, Any], found: Any, outdated: bool, event_run: Event, event_cancel: Event
) -> None: ...
