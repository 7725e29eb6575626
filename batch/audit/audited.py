"""The audited run, and its cutoff on the scale that the user knows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gameable.batch.compare.ledger import Ledger, ledger_of
from gameable.batch.run import Run
from gameable.core.arrays import Column
from gameable.core.logistic import logistic, logit
from gameable.core.people.frames import Cases
from gameable.core.rounds.decisions import Decision
from gameable.core.rounds.record import Round
from gameable.core.rules.card.rule import card_behind
from gameable.core.rules.card.scorecard import Scorecard
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup


class AuditedRun(NamedTuple):
    result: Run
    ledger: Ledger
    # The rest is of round 1.
    learned: Rule
    published: Rule
    first: Decision
    held_out: Column | None  # who was kept out of the fit

    @property
    def unseen(self) -> Column | None:
        """Who is new to the rule in every round. A table's newcomers may be rows that it was fitted to."""
        p = self.result.parameters
        return None if p.renews and p.rounds > 1 and p.data is not None else self.held_out

    @property
    def fitted_here(self) -> bool:
        """Whether the rule was fitted in this run, and not given."""
        p = self.result.parameters
        given = p.weights is not None or isinstance(p.learner, Scorecard)
        return not given and getattr(self.published, "estimator", None) is not p.learner

    @property
    def fitted_rows(self) -> Column:
        """The rows of the table that the first rule was fitted to."""
        rows = np.asarray(self.first.people.arrivals.rows)[0]
        return rows if self.held_out is None else rows[~self.held_out]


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
    return AuditedRun(Run(model), ledger, learned, published, first.first, held_out)


class Cutoff(NamedTuple):
    scale: str  # `probability`, `score` or `points`
    value: float


def cutoff_at(audited: AuditedRun, threshold_shift: float) -> Cutoff | None:
    """The least that is accepted at this shift; None where the rule has no scale that the user knows."""
    p, people = audited.result.parameters, audited.result.model.history.latest.people
    rule: Any = audited.published.shifted(threshold_shift - p.threshold_shift)
    if (card := card_behind(rule)) is not None:
        if p.threshold is None:  # a fitted model's card, which adds up log odds
            return Cutoff("probability", float(logistic(np.asarray(card.threshold))))
        return Cutoff("points", card.own_threshold)
    if isinstance(rule, LinearRule):
        if p.anticipates:
            return None
        if p.weights is not None:
            return Cutoff("score", rule.scorecard(people.source.schema)[1])
        learner = p.named_learner
        if learner is None or not (learner.linear and learner.has_probabilities):
            return None
        raised_by = threshold_shift * rule.steepness.item()
        return Cutoff("probability", float(logistic(logit(p.cutoff) + raised_by)))
    classifier = getattr(getattr(rule, "model", rule), "classifier", None)
    if classifier is None:
        return None
    start = people.arrivals.start
    scores, accepted = classifier.score(Cases.of(people, start)), rule.accepts(people, start)[0]
    if accepted.all() or not accepted.any():
        return None
    between = float(scores[accepted].min() + scores[~accepted].max()) / 2
    return Cutoff("probability" if classifier.has_probabilities else "score", between)
