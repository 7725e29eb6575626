"""What an audit measures: what is known of the rule, the changes on offer, and the stress case."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
import pandas as pd

from gameable.batch.audit import proposals, stress, tables
from gameable.batch.audit.audited import AuditedRun, audited_run, with_fair_test
from gameable.batch.audit.challengers import ChallengerResults, compare_challengers
from gameable.batch.audit.identity import Identity, identity
from gameable.batch.audit.one_field import one_field_table
from gameable.batch.audit.options import Option, option_of, options_table
from gameable.batch.audit.request import AuditRequest, usual_request
from gameable.batch.audit.trials import Trials
from gameable.batch.audit.watch import Watch, what_to_watch
from gameable.batch.exposure.declined import Declined
from gameable.batch.exposure.exposure import Exposure, exposure_of
from gameable.batch.intervals import Estimate
from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.model.scenario import Setup

TABLES = (
    *("exposure", "fields", "doors", "one_field"),  # what is known
    *("options", "search", "checks", "challengers"),  # what to change
    *("outcomes", "responses", "features", "groups", "reach"),  # the audited run
    *("disclosure", "shares", "costs", "map", "behaviours"),  # and under other assumptions
)
_USUAL_STEPS, _STEPS_WITH_DRAWS = 100, 250  # how many there are is known only at the end


@dataclass(eq=False)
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
    def setup(self) -> Setup:
        return self.audited.setup

    @property
    def parameters(self) -> Parameters:
        return self.setup.parameters

    @property
    def people(self) -> float:
        """The applicants that the audited rows stand for."""
        return self.audited.ledger.applicants

    @property
    def responding(self) -> float:
        """How much of the simulated response the lender has reason to expect, from 0 to 1."""
        p = self.parameters
        if p.liar_share is not None:
            return min(p.liar_share / (p.responsive_share or 1), 1.0)
        if self.request.played:
            return float(self.request.played.shows_response)
        return float(any(each.responsive_share < 1 for each in p.variants()))

    @property
    def recommended(self) -> Option | None:
        sound = (each for each in self.options if not each.obstacle(self.responding))
        return max(sound, key=lambda each: each.gain.value, default=None)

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
    evidence = Evidence(
        audited, {name: pd.DataFrame() for name in TABLES}, request, identity(audited, request)
    )
    evidence.tables |= tables.of_the_run(audited, audited.judged, None)
    evidence.tables |= {"features": tables.features_table(audited), "reach": tables.reach_table(setup)}

    def advance(*_: int) -> None:
        report(min(next(steps), usual - 1), usual)

    if not evidence.withheld:
        trials = Trials(setup, audited, advance, request.played)
        evidence.challengers = compare_challengers(trials, request.challengers, evidence.responding)
        evidence.tables["challengers"] = evidence.challengers.table
        _add_exposure(evidence, advance)
        _add_options(evidence, trials)
        _add_stress(evidence, trials)
        if request.played:
            _widen_across_draws(evidence, trials)
    report(usual, usual)
    return evidence


def _add_exposure(evidence: Evidence, progress: Callable[[int, int], None]) -> None:
    audited, seed = evidence.audited, evidence.audited.result.seed
    evidence.tables["one_field"] = one_field_table(audited.first)
    if not audited.with_outcomes or audited.held_out is not None:  # it counts every row
        evidence.tables["one_field"]["bad"] = np.nan
    try:
        declined = Declined.in_scenario(audited.setup, seed, audited.held_out)
    except InputError as error:  # a user's Institution decides by itself
        evidence.why_no_exposure = str(error)
        return
    if not audited.with_outcomes:
        declined = replace(declined, bad=np.full(len(declined), np.nan))
    evidence.exposure = found = exposure_of(audited.setup, seed, declined, None, progress)
    evidence.tables |= {"exposure": found.table, "fields": found.fields, "doors": found.doors}


def _add_options(evidence: Evidence, trials: Trials) -> None:
    found, responding = evidence.tables, evidence.responding
    proposed = list(proposals.closing_doors(evidence.exposure)) if evidence.exposure else []
    if evidence.audited.with_outcomes:  # the searches go by gains
        found["checks"], checks = proposals.spot_checks(trials, found["features"])
        found["search"], cutoffs = proposals.cutoffs(trials, responding, evidence.request.allow_misleading)
        proposed += checks + cutoffs
    evidence.options = [option_of(trials, each, responding) for each in proposals.distinct(proposed)]
    found["options"] = options_table(evidence.options)


def _add_stress(evidence: Evidence, trials: Trials) -> None:
    if_honest = trials.whole.ledger({}, stress.NOBODY_FAKES)
    advice = evidence.recommended if evidence.responding else None  # or else it rests on no costs
    evidence.tables |= {
        "disclosure": stress.disclosure_table(trials.whole, if_honest),
        "groups": tables.groups_table(trials.audited.judged, if_honest, trials.setup.source.groups),
        "shares": stress.shares_table(trials.search),
        "costs": stress.costs_table(trials.search, advice.changes if advice else None),
        "map": stress.map_table(trials.search),
        "behaviours": stress.behaviours_table(trials.search),
    }
    evidence.trial_people = trials.search.current.rows
    evidence.disclosures_whole = trials.whole is trials.everyone
    evidence.watch = what_to_watch(trials.audited)


def _widen_across_draws(evidence: Evidence, trials: Trials) -> None:
    """The tables of the audited run keep its figures, and their intervals come to cover the draws."""
    drawn, disclosures = [], []
    # One draw at a time, as a ledger of everyone under all draws could fill the memory.
    for draw in trials.fresh.draws:
        everyone, whole = (replace(each, draws=[draw]) for each in (trials.everyone, trials.whole))
        if_honest = whole.ledger({}, stress.NOBODY_FAKES) if trials.setup.source.groups else None
        drawn.append(tables.of_the_run(trials.audited, everyone.current, if_honest))
    for draw in trials.search.draws:
        whole = replace(trials.whole, draws=[draw])
        disclosures.append(stress.disclosure_table(whole, whole.ledger({}, stress.NOBODY_FAKES)))
    for name in drawn[0]:
        tables.widen(evidence.tables[name], [each[name] for each in drawn])
    tables.widen(evidence.tables["disclosure"], disclosures)
