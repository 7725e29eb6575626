"""The audited run, on whom it is fairly judged, and its cutoff on the scale that the user knows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gameable.batch.audit.memory import remembers
from gameable.batch.compare.ledger import Ledger, ledger_of
from gameable.batch.run import Run
from gameable.core.arrays import Column
from gameable.core.parameters import Parameters
from gameable.core.rounds.decisions import Decision
from gameable.core.rounds.record import Round
from gameable.core.rules.rule import Cutoff, Rule
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup

HELD_OUT = 0.3


@dataclass(frozen=True, eq=False)
class AuditedRun:
    result: Run
    setup: Setup
    ledger: Ledger  # of everyone
    last: Decision  # after the last round's response
    # The rest is of round 1.
    learned: Rule
    published: Rule
    first: Decision
    held_out: Column | None  # who was kept out of the fit

    @property
    def unseen(self) -> Column | None:
        """Who is new to the rule in every round. A table's newcomers may be rows that it was fitted to."""
        p = self.setup.parameters
        return None if p.renews and p.rounds > 1 and p.data is not None else self.held_out

    @property
    def fitted_here(self) -> bool:
        return _fitted_here(self.published, self.setup.parameters)

    @property
    def fitted_rows(self) -> Column:
        """The rows of the table that the first rule was fitted to."""
        rows = np.asarray(self.first.people.arrivals.rows)[0]
        return rows if self.held_out is None else rows[~self.held_out]

    def cutoff_at(self, threshold_shift: float) -> Cutoff | None:
        p, people = self.setup.parameters, self.last.people
        rule = self.published.shifted(threshold_shift - p.threshold_shift)
        return rule.published_cutoff(people, p.model_copy(update={"threshold_shift": threshold_shift}))

    @cached_property
    def remembers(self) -> bool:
        """Whether the model knows these rows' outcomes, so that any sum over them would flatter it."""
        p = self.setup.parameters
        if not _may_remember(self.published, p):
            return False
        return self.unseen is None if self.fitted_here else remembers(self.first, p)

    @cached_property
    def with_outcomes(self) -> bool:
        """Whether good and bad loans can be counted."""
        unknown = self.setup.dataset.unknown_outcomes
        return not (self.remembers or (unknown and (unknown.origin == "none").any()))

    @cached_property
    def judged(self) -> Ledger:
        """The ledger that the audit reports. Any held-out people stand for everyone."""
        ledger = self.ledger if self.with_outcomes else self.ledger.without_outcomes()
        return ledger if self.unseen is None else ledger.only(self.unseen)


def _fitted_here(rule: Rule, p: Parameters) -> bool:
    return not p.made_by.scorecard and rule.deciding_estimator is not p.learner


def _may_remember(rule: Rule, p: Parameters) -> bool:
    return p.data is not None and p.test_data is None and rule.flexible


def with_fair_test(setup: Setup, seed: int) -> Setup:
    """A flexible model that is fitted here is kept from some rows, and then judged on those."""
    p = setup.parameters
    if p.holdout or p.made_by.linear or p.data is None:
        return setup
    model = StrategicModel(setup.varied({"anticipate": "none"}), rng=seed)
    model.train()
    rule = model.institution.learned
    return setup.varied({"holdout": HELD_OUT}) if _fitted_here(rule, p) and _may_remember(rule, p) else setup


def audited_run(setup: Setup, seed: int) -> AuditedRun:
    model = StrategicModel(setup, rng=seed)
    model.step()
    first, learned, published = model.history.latest, model.institution.learned, model.institution.rule

    def rounds() -> Iterator[Round]:
        yield first
        while model.running:
            model.step()
            yield model.history.latest

    ledger = ledger_of(rounds())
    held_out = first.held_out[0] if first.held_out is not None and first.held_out.any() else None
    return AuditedRun(
        Run(model), model.setup, ledger, model.history.latest.final, learned, published, first.first, held_out
    )
