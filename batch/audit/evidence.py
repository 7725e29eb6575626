"""What an audit measures: the audited run, and its what-if tables."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count

import pandas as pd

from gameable.batch.audit import tables
from gameable.batch.audit.audited import AuditedRun, Cutoff, audited_run, cutoff_at
from gameable.batch.audit.challengers import ChallengerResults, compare_challengers
from gameable.batch.audit.checks import advised_checks
from gameable.batch.audit.one_field import one_field_table
from gameable.batch.audit.policy import Option, advised_policy, options_table
from gameable.batch.audit.request import AuditRequest, Identity, identity, usual_request
from gameable.batch.audit.trials import Trials
from gameable.batch.audit.watch import Watch, what_to_watch
from gameable.batch.intervals import Estimate
from gameable.batch.run import Run
from gameable.model.scenario import Setup

TABLES = {
    "outcomes": "Decisions and utility, loss and bad rate before and after people respond, and the change",
    "responses": "How many people move, fake and are gamed in",
    "features": "The moves on each feature, in its own units",
    "groups": "Rates by group; only where there are groups",
    "map": "The effects of each pair of feedback noise and detection",
    "behaviours": "The effects with rational, imitating and misjudging people",
    "search": "Each candidate policy's gain",
    "options": "The chosen policy and better checks, on fresh seeds; only where there are any",
    "costs": "The effects, and each recommendation's gain, with each cost halved and doubled",
    "reach": "The assumed costs in each feature's own units",
    "one_field": "How many of the rejected each input alone can admit",
    "disclosure": "Gaming, utility and honest recourse under each explanation",
    "checks": "The best rate at which to check each field that can be faked, and what that gains",
    "challengers": "Other models beside the audited one, on held-out people at the same approval rate",
}
_USUAL_STEPS, _STEPS_WITH_DRAWS = 100, 250  # how many there are is known only at the end


@dataclass(frozen=True, eq=False)
class Evidence:
    """Counts are of the audited people. What-if tables come from `trial_people` and are scaled to them."""

    audited: AuditedRun
    tables: dict[str, pd.DataFrame]  # as in `TABLES`; `X_low` and `X_high` bound the 95% interval of `X`
    request: AuditRequest
    identity: Identity
    options: list[Option] = field(default_factory=list)
    cutoff: Cutoff | None = None  # where the candidate policy moves the boundary to
    trial_people: int = 0
    trial_runs: int = 0  # per setting
    trial_draws: tuple[int, int] = 0, 0  # of a calibration: in the search, and in its confirmation
    out_of_sample: bool = False  # the `trial_people` are all held out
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
        """The applicants that the audited `rows` stand for."""
        return self.audited.ledger.applicants

    @property
    def rows(self) -> int:
        return self.audited.ledger.rows

    @property
    def candidate(self) -> Option | None:
        """The policy that won the search, whether or not fresh seeds confirmed it."""
        return next((each for each in self.options if each.kind == "policy"), None)

    @property
    def verification(self) -> Option | None:
        """The best plan of checks, whether or not it clearly pays."""
        return next((each for each in self.options if each.kind == "verify"), None)

    @property
    def recommended(self) -> Option | None:
        return self.candidate if self.candidate and self.candidate.gain.sign > 0 else None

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
    usual = _STEPS_WITH_DRAWS if request.draws else _USUAL_STEPS
    report(0, usual)
    setup = setup.varied(request.draws.typical) if request.draws else setup
    audited = audited_run(setup, seed)
    found = {name: pd.DataFrame() for name in TABLES} | {
        "outcomes": tables.outcomes_table(audited.ledger, audited.unseen),
        "responses": tables.responses_table(audited.ledger),
        "features": tables.features_table(audited),
        "reach": tables.reach_table(audited),
    }
    evidence = Evidence(audited, found, request, identity(audited, request))
    if evidence.withheld:
        found["groups"] = tables.groups_table(audited.ledger, None, setup.source.groups)
    else:
        trials = Trials(setup, audited, lambda: report(min(next(steps), usual - 1), usual), request.draws)
        challengers = compare_challengers(trials, request.challengers)
        evidence = _with_advice(_with_what_ifs(evidence, trials), trials)
        evidence = replace(
            evidence, tables=evidence.tables | {"challengers": challengers.table}, challengers=challengers
        )
        if request.draws:
            evidence = _across_draws(evidence, trials)
    report(usual, usual)
    return evidence


def _with_what_ifs(evidence: Evidence, trials: Trials) -> Evidence:
    if_honest = trials.whole.ledger({}, tables.NOBODY_FAKES)
    found = {
        "one_field": one_field_table(trials.audited.first),
        "disclosure": tables.disclosure_table(trials.whole, if_honest),
        "groups": tables.groups_table(trials.audited.ledger, if_honest, trials.setup.source.groups),
        "map": tables.map_table(trials.search),
        "behaviours": tables.behaviours_table(trials.search),
    }
    return replace(
        evidence,
        tables=evidence.tables | found,
        trial_people=trials.search.current.rows,
        trial_runs=len(trials.search.seeds),
        trial_draws=(len(trials.search.draws), len(trials.fresh.draws)),
        out_of_sample=trials.unseen is not None,
        disclosures_whole=trials.whole is trials.everyone,
        watch=what_to_watch(trials.audited),
    )


def _across_draws(evidence: Evidence, trials: Trials) -> Evidence:
    """The tables of the audited run keep its figures, and their intervals come to cover the draws."""
    drawn: dict[str, list[pd.DataFrame]] = {"outcomes": [], "responses": [], "groups": [], "disclosure": []}
    # One draw at a time, as a ledger of everyone under all draws could fill the memory.
    for draw in trials.fresh.draws:
        ledger = replace(trials.everyone, draws=[draw]).current
        drawn["outcomes"].append(tables.outcomes_table(ledger, trials.audited.unseen))
        drawn["responses"].append(tables.responses_table(ledger))
        if groups := trials.setup.source.groups:
            if_honest = replace(trials.whole, draws=[draw]).ledger({}, tables.NOBODY_FAKES)
            drawn["groups"].append(tables.groups_table(ledger, if_honest, groups))
    for draw in trials.search.draws:
        whole = replace(trials.whole, draws=[draw])
        drawn["disclosure"].append(tables.disclosure_table(whole, whole.ledger({}, tables.NOBODY_FAKES)))
    wider = {name: tables.widened_table(evidence.tables[name], each) for name, each in drawn.items()}
    return replace(evidence, tables=evidence.tables | wider)


def _with_advice(evidence: Evidence, trials: Trials) -> Evidence:
    checks, plan = advised_checks(trials, evidence.tables["features"])
    search, chosen = advised_policy(trials, allow_misleading=evidence.request.allow_misleading)
    options = [each for each in (chosen, plan) if each]
    clear = {each.kind: each for each in options if each.gain.sign > 0}
    found = {
        "search": search,
        "checks": checks,
        "options": options_table(options),
        "costs": tables.costs_table(trials.search, clear),
    }
    shift = chosen.changes.get("threshold_shift") if chosen else None
    cutoff = None if shift is None else cutoff_at(trials.audited, shift)
    return replace(evidence, tables=evidence.tables | found, options=options, cutoff=cutoff)
