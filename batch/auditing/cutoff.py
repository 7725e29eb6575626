"""A shift of the boundary, in the terms in which the Institution would carry it out."""

from typing import Any, NamedTuple

from gameable.batch.auditing.ledger import Played
from gameable.core.logistic import logistic, logit
from gameable.core.rules import LinearRule


class Cutoff(NamedTuple):
    scale: str  # `probability` or `score`
    value: float


def cutoff_at(audited: Played, threshold_shift: float) -> Cutoff | None:
    """The least that is accepted at this shift; None where the rule has no scale that the user knows."""
    from gameable.core.estimators.classifier import Cases

    p, people = audited.result.parameters, audited.result.model.crowd.people
    rule: Any = audited.published.shifted(threshold_shift - p.threshold_shift)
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
