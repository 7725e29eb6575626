"""What an audit measures: what is known of the rule, the changes on offer, and the stress case."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.audit import stress, tables
from gameable.batch.audit.audited import AuditedRun, audited_run, with_fair_test
from gameable.batch.audit.challengers import ChallengerResults, compare_challengers
from gameable.batch.audit.checks import advised_checks
from gameable.batch.audit.identity import Identity, identity
from gameable.batch.audit.one_field import one_field_table
from gameable.batch.audit.options import Option, added_checks, option_of, options_table, recommended
from gameable.batch.audit.proposals import closing_doors, cutoffs
from gameable.batch.audit.request import AuditRequest, usual_request
from gameable.batch.audit.trials import Trials
from gameable.batch.audit.watch import Watch, what_to_watch
from gameable.batch.compare.comparison import departures
from gameable.batch.exposure.declined import Declined
from gameable.batch.exposure.exposure import Exposure, exposure_of
from gameable.batch.intervals import Estimate
from gameable.batch.run import Run
from gameable.core.errors import InputError
from gameable.core.privacy import withheld
from gameable.model.scenario import Setup

TABLES = (
    *("exposure", "fields", "doors", "one_field"),  # what is known
    *("options", "search", "checks", "challengers"),  # what to change
    *("outcomes", "responses", "features", "groups", "reach"),  # the audited run
    *("disclosure", "shares", "costs", "map", "behaviours"),  # and under other assumptions
)
_USUAL_STEPS, _STEPS_WITH_DRAWS = 100, 250  # how many there are is known only at the end


@dataclass(frozen=True, eq=False)
class Evidence:
    """Counts are of the audited people. What-if tables come from `trial_people` and are scaled to them."""

    audited: AuditedRun
    tables: dict[str, pd.DataFrame]  # as in `TABLES`; `X_low` and `X_high` bound the 95% interval of `X`
    request: AuditRequest
    identity: Identity
    exposure: Exposure | None = None
    why_no_exposure: str = ""
    options: list[Option] = field(default_factory=list)
    trial_people: int = 0
    disclosures_whole: bool = True  # they were played on all the audited people
    watch: Watch | None = None
    challengers: ChallengerResults = field(default_factory=ChallengerResults)

    @property
    def withheld(self) -> bool:
        """Whether a suspected leak bars any verdict. The what-if tables are then empty."""
        return bool(self.request.leaks)

    @property
    def result(self) -> Run:
        return self.audited.result

    @property
    def people(self) -> float:
        """The applicants that the audited rows stand for."""
        return self.audited.ledger.applicants

    @property
    def responding(self) -> float:
        return self.request.responding(self.result.parameters)

    @property
    def recommended(self) -> Option | None:
        return recommended(self.options, self.responding)

    def outcome(self, measure: str, when: str) -> Estimate:
        """A cell of the `outcomes` table. `when` is `before`, `after` or `change`."""
        return Estimate.read(self.tables["outcomes"].set_index("measure").loc[measure], when)

    def response(self, measure: str) -> Estimate:
        return Estimate.read(self.tables["responses"].set_index("measure").loc[measure], "people")


def run_audit(
    setup: Setup,
    seed: int,
    *,
    request: AuditRequest | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Evidence:
    """`progress(done, total)` is called after each setting, and an exception from it stops the audit."""
    report, steps = progress or (lambda done, total: None), count(1)
    request = request or usual_request(setup)
    usual = _STEPS_WITH_DRAWS if request.played else _USUAL_STEPS
    if setup.parameters.judges_by_group:
        raise InputError(
            "Thresholds by group are for research, and an audit neither judges nor advises them: lending law "
            "bars a cutoff by sex or race. Remove group_thresholds, and any group's own threshold_shift."
        )
    report(0, usual)
    setup = with_fair_test(setup.varied(request.played.typical) if request.played else setup, seed)
    audited = audited_run(setup, seed)
    found = {name: pd.DataFrame() for name in TABLES} | {
        "outcomes": tables.outcomes_table(audited.judged, audited),
        "responses": tables.responses_table(audited.judged),
        "features": tables.features_table(audited),
        "groups": tables.groups_table(audited.judged, None, setup.source.groups),
        "reach": tables.reach_table(audited),
    }
    evidence = Evidence(audited, found, request, identity(audited, request))
    if not evidence.withheld:

        def advance(*_: int) -> None:
            report(min(next(steps), usual - 1), usual)

        trials = Trials(setup, audited, advance, request.played)
        challengers = compare_challengers(trials, request.challengers, evidence.responding)
        evidence = _with(evidence, {"challengers": challengers.table}, challengers=challengers)
        evidence = _with_stress(_with_options(_with_exposure(evidence, advance), trials), trials)
        if request.played:
            evidence = _across_draws(evidence, trials)
    report(usual, usual)
    return evidence


def _with(evidence: Evidence, found: dict[str, pd.DataFrame], **more: Any) -> Evidence:
    return replace(evidence, tables=evidence.tables | found, **more)


def _with_exposure(evidence: Evidence, progress: Callable[[int, int], None]) -> Evidence:
    audited, setup, seed = evidence.audited, evidence.result.model.setup, evidence.result.seed
    one_field = one_field_table(audited.first)
    one_field = withheld(one_field, one_field.admitted, ["bad"])
    if not audited.with_outcomes or audited.held_out is not None:  # it counts every row
        one_field["bad"] = np.nan
    try:
        declined = Declined.in_scenario(setup, seed, audited.held_out)
    except InputError as error:  # a user's Institution decides by itself
        return _with(evidence, {"one_field": one_field}, why_no_exposure=str(error))
    if not audited.with_outcomes:
        declined = replace(declined, bad=np.full(len(declined), np.nan))
    found = exposure_of(setup, seed, declined, None, progress)
    known = {"exposure": found.table, "fields": found.fields, "doors": found.doors, "one_field": one_field}
    return _with(evidence, known, exposure=found)


def _with_options(evidence: Evidence, trials: Trials) -> Evidence:
    found, responding = {}, evidence.responding
    proposals = list(closing_doors(evidence.exposure)) if evidence.exposure else []
    if evidence.audited.with_outcomes:  # the searches go by gains
        found["checks"], plan = advised_checks(trials, evidence.tables["features"])
        if plan and all(departures(trials.setup, plan) != each[1] for each in proposals):
            checked = tuple(name for name, rise in added_checks(trials.setup, plan).items() if rise > 0)
            proposals.append(("verify", plan, checked))
        found["search"], best = cutoffs(
            trials, responding, allow_misleading=evidence.request.allow_misleading
        )
        proposals += best
    options = [option_of(trials, kind, policy, responding, fields) for kind, policy, fields in proposals]
    return _with(evidence, found | {"options": options_table(options)}, options=options)


def _with_stress(evidence: Evidence, trials: Trials) -> Evidence:
    if_honest = trials.whole.ledger({}, stress.NOBODY_FAKES)
    advice = evidence.recommended if evidence.responding else None  # or else it rests on no costs
    found = {
        "disclosure": stress.disclosure_table(trials.whole, if_honest),
        "groups": tables.groups_table(trials.audited.judged, if_honest, trials.setup.source.groups),
        "shares": stress.shares_table(trials.search),
        "costs": stress.costs_table(trials.search, advice.changes if advice else None),
        "map": stress.map_table(trials.search),
        "behaviours": stress.behaviours_table(trials.search),
    }
    return _with(
        evidence,
        found,
        trial_people=trials.search.current.rows,
        disclosures_whole=trials.whole is trials.everyone,
        watch=what_to_watch(trials.audited),
    )


def _across_draws(evidence: Evidence, trials: Trials) -> Evidence:
    """The tables of the audited run keep its figures, and their intervals come to cover the draws."""
    drawn: dict[str, list[pd.DataFrame]] = {"outcomes": [], "responses": [], "groups": [], "disclosure": []}
    # One draw at a time, as a ledger of everyone under all draws could fill the memory.
    for draw in trials.fresh.draws:
        ledger = replace(trials.everyone, draws=[draw]).current
        drawn["outcomes"].append(tables.outcomes_table(ledger, trials.audited))
        drawn["responses"].append(tables.responses_table(ledger))
        if groups := trials.setup.source.groups:
            if_honest = replace(trials.whole, draws=[draw]).ledger({}, stress.NOBODY_FAKES)
            drawn["groups"].append(tables.groups_table(ledger, if_honest, groups))
    for draw in trials.search.draws:
        whole = replace(trials.whole, draws=[draw])
        drawn["disclosure"].append(stress.disclosure_table(whole, whole.ledger({}, stress.NOBODY_FAKES)))
    wider = {name: tables.widened_table(evidence.tables[name], each) for name, each in drawn.items()}
    return replace(evidence, tables=evidence.tables | wider)
