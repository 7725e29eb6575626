"""Whether a user's flexible model remembers the outcomes of the rows that it is audited on."""

import numpy as np

from gameable.batch.intervals import auc_gain
from gameable.core.arrays import Column
from gameable.core.logistic import fit_logistic
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases
from gameable.core.people.population import People
from gameable.core.rounds.decisions import Decision
from gameable.core.rules.chance import rule_chance
from gameable.core.rules.learners import learn
from gameable.core.rules.training import Training

_MOST_ROWS, _FEWEST_OF_A_CLASS, _FOLDS = 6000, 10, 3
_TOO_MODEST = 1.1  # the slope of the outcome on the model's log odds, which is 1 or less on new rows
_TOO_GOOD, _PERFECT = 0.03, 0.99  # in area under the ROC curve
_STANDARD_ERRORS = 2


def remembers(first: Decision, p: Parameters) -> bool:
    """It does if it is right more often than it claims to be, and far more often than a fair model can be.

    Either sign alone is innocent: a model may be modest, or have been fitted to a much larger table.
    """
    from sklearn.metrics import roc_auc_score

    known = np.random.default_rng(0).permutation(np.flatnonzero(first.people.outcome_known[0]))
    people = first.people.only(np.sort(known[:_MOST_ROWS]))
    good = people.qualified[0]
    if min(good.sum(), (~good).sum()) < _FEWEST_OF_A_CLASS:
        return False
    own, chance = first.rule.score_of(people, people.reported)[0], rule_chance(Training(people), p)
    if chance.origin == "model" and roc_auc_score(good, own) < _PERFECT:
        claimed = chance.of_cases(Cases.of_people(people, people.reported)).clip(1e-4, 1 - 1e-4)
        if fit_logistic(np.log(claimed / (1 - claimed))[:, None], good, None)[0].item() < _TOO_MODEST:
            return False
    gain, error = auc_gain(own, _fair_scores(people, p), good)
    return gain > _TOO_GOOD + _STANDARD_ERRORS * error


def _fair_scores(people: People, p: Parameters) -> Column:
    """By a logistic and a boosted model together, each row scored by fits that have not seen it."""
    from scipy.stats import rankdata

    folds, ranks = np.argsort(np.argsort(people.qualified[0], kind="stable")) % _FOLDS, np.zeros(people.count)
    for learner in ("logistic", "boosting"):
        fair = p.model_copy(update={"learner": learner, "favorable_class": None, "cutoff": 0.5})
        for fold in range(_FOLDS):
            rule, unseen = learn(Training(people.only(folds != fold)), fair), people.only(folds == fold)
            ranks[folds == fold] += rankdata(rule.score_of(unseen, unseen.reported)[0]) / unseen.count
    return ranks
