"""What an audit measures: the audited run, and its what-if tables."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count

import pandas as pd

from gameable.batch.audit import policy, tables, verification
from gameable.batch.audit.calibrated import Draws, widened_table
from gameable.batch.audit.challengers import Contest, run_contest
from gameable.batch.audit.ledger import Cutoff, cutoff_at, play
from gameable.batch.audit.one_field import one_field_table
from gameable.batch.audit.policy import Option
from gameable.batch.audit.terms import Identity, Terms, identity
from gameable.batch.audit.trials import Trials
from gameable.batch.audit.watch import Watch, what_to_watch
from gameable.batch.intervals import Estimate
from gameable.batch.run import Run
from gameable.core.rules.rule import Rule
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

    result: Run  # the audited run
    first_rule: Rule  # as published in round 1
    tables: dict[str, pd.DataFrame]  # as in `TABLES`; `X_low` and `X_high` bound the 95% interval of `X`
    terms: Terms
    identity: Identity
    options: list[Option]
    cutoff: Cutoff | None = None  # where the candidate policy moves the boundary to
    trial_people: int = 0
    trial_runs: int = 0  # per setting
    out_of_sample: bool = False  # the `trial_people` are all held out
    disclosures_whole: bool = True  # they were played on all the audited people
    watch: Watch | None = None
    contest: Contest = field(default_factory=Contest)

    @property
    def withheld(self) -> bool:
        """Whether a suspected leak bars any verdict. The what-if tables are then empty."""
        return bool(self.terms.leaks)

    @property
    def people(self) -> int:
        return int(self.result.parameters.n_people or 0)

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
    setup: Setup, seed: int, *, terms: Terms | None = None, progress: Callable[[int, int], None] | None = None
) -> Evidence:
    """`progress(done, total)` is called after each setting, and an exception from it stops the audit."""
    report, steps = progress or (lambda done, total: None), count(1)
    terms = terms or Terms.of(setup)
    usual = _STEPS_WITH_DRAWS if terms.draws else _USUAL_STEPS
    report(0, usual)
    setup = setup.varied(terms.draws.typical) if terms.draws else setup
    audited = play(setup, seed)
    found = {name: pd.DataFrame() for name in TABLES} | {
        "outcomes": tables.outcomes_table(audited.ledger),
        "responses": tables.responses_table(audited.ledger),
        "features": tables.features_table(audited),
        "reach": tables.reach_table(audited),
    }
    evidence = Evidence(audited.result, audited.published, found, terms, identity(audited, terms), [])
    if evidence.withheld:
        found["groups"] = tables.groups_table(audited, None)
    else:
        trials = Trials(setup, audited, lambda: report(min(next(steps), usual - 1), usual), terms.draws)
        contest = run_contest(trials, terms.challengers)
        evidence = _with_advice(_with_what_ifs(evidence, trials), trials)
        evidence = replace(evidence, tables=evidence.tables | {"challengers": contest.table}, contest=contest)
        if terms.draws:
            evidence = _across_draws(evidence, trials, terms.draws)
    report(usual, usual)
    return evidence


def _with_what_ifs(evidence: Evidence, trials: Trials) -> Evidence:
    if_honest = trials.whole(tables.nobody_fakes(trials))
    found = {
        "one_field": one_field_table(trials.audited.first),
        "disclosure": tables.disclosure_table(trials, if_honest),
        "groups": tables.groups_table(trials.audited, if_honest),
        "map": tables.map_table(trials),
        "behaviours": tables.behaviours_table(trials),
    }
    return replace(
        evidence,
        tables=evidence.tables | found,
        trial_people=trials.size if trials.unseen is None else int(trials.unseen.sum()),
        trial_runs=len(trials.seeds),
        out_of_sample=trials.unseen is not None,
        disclosures_whole=trials.plays_whole,
        watch=what_to_watch(trials.audited),
    )


def _across_draws(evidence: Evidence, trials: Trials, draws: Draws) -> Evidence:
    """The tables of the audited run keep its figures, and their intervals come to cover the draws."""
    drawn: dict[str, list[pd.DataFrame]] = {"outcomes": [], "responses": [], "groups": [], "disclosure": []}
    for each in map(trials.at, draws.played(fresh=True)):
        ledger = each.everyone({})
        drawn["outcomes"].append(tables.outcomes_table(ledger))
        drawn["responses"].append(tables.responses_table(ledger))
        if not evidence.tables["groups"].empty:
            if_honest = each.whole(tables.nobody_fakes(each))
            drawn["groups"].append(tables.groups_table(trials.audited._replace(ledger=ledger), if_honest))
    for each in map(trials.at, draws.played(fresh=False)):
        drawn["disclosure"].append(tables.disclosure_table(each, each.whole(tables.nobody_fakes(each))))
    wider = {name: widened_table(evidence.tables[name], each) for name, each in drawn.items()}
    return replace(evidence, tables=evidence.tables | wider)


def _with_advice(evidence: Evidence, trials: Trials) -> Evidence:
    checks = verification.checks_table(trials, evidence.tables["features"])
    plan = verification.plan_option(checks, trials)
    search = policy.search_table(trials, allow_misleading=evidence.terms.allow_misleading)
    chosen = policy.policy_option(search, trials)
    options = [each for each in (chosen, plan) if each]
    found = {
        "search": search,
        "checks": checks,
        "options": policy.options_table(options),
        "costs": tables.costs_table(trials, {each.kind: each for each in options if each.gain.sign > 0}),
    }
    shift = chosen.changes.get("threshold_shift") if chosen else None
    cutoff = None if shift is None else cutoff_at(trials.audited, shift)
    return replace(evidence, tables=evidence.tables | found, options=options, cutoff=cutoff)
