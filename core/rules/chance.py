"""What the audited rule says of someone's chance of a good outcome."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from gameable.core.arrays import Column
from gameable.core.counting import mean
from gameable.core.logistic import fit_logistic, logistic
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases
from gameable.core.rules.card.rule import points_rule
from gameable.core.rules.learners import learn
from gameable.core.rules.training import Training


class RuleChance(NamedTuple):
    """`origin` is the model's own probability, a fit on its score, or nothing: the chances are then NaN."""

    origin: Literal["model", "score", "none"]
    of_cases: Callable[[Cases], Column]
    fitted_here: bool = False  # the model has met no applicants but those whose outcome is known


_NO_CHANCE = RuleChance("none", lambda cases: np.full(len(cases), np.nan))


def rule_chance(training: Training, parameters: Parameters) -> RuleChance:
    """That of the rule as first fitted to the whole table. Where its cutoff lies makes no difference."""
    made_by, p = parameters.made_by, parameters.model_copy(update={"cutoff": 0.5, "retrain_every": 0})
    if made_by.points_table:
        if made_by.needs_threshold:
            return _fitted_on(points_rule(training, p).score, training)
        log_odds = points_rule(training, p.model_copy(update={"threshold": None})).score
        return RuleChance("model", lambda cases: logistic(log_odds(cases)))
    if made_by.linear:
        score = learn(training, p).score
        if made_by.built_in and p.learner in ("logistic", "optimal") and not training.one_class:
            return RuleChance("model", lambda cases: logistic(score(cases)), fitted_here=True)
        return _fitted_on(score, training)
    from gameable.core.rules.black_box.fitting import classifier_for

    if (classifier := classifier_for(training, p)) is None:
        return _NO_CHANCE
    if classifier.has_probabilities:
        return RuleChance("model", classifier.score, fitted_here=classifier.estimator is not p.learner)
    return _fitted_on(classifier.score, training)


def _fitted_on(score: Callable[[Cases], Column], training: Training) -> RuleChance:
    if training.one_class:
        return _NO_CHANCE
    scores, weight = score(Cases.of_people(training.people, training.people.real)), training.weight
    centre = mean(scores, weight)
    spread = np.sqrt(mean((scores - centre) ** 2, weight)) or 1.0
    (slope,), intercept = fit_logistic(((scores - centre) / spread)[:, None], training.qualified, weight)
    return RuleChance("score", lambda cases: logistic(slope * (score(cases) - centre) / spread + intercept))
