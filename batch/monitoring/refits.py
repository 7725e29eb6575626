"""Scoring the earlier table as the model would score newcomers.

A flexible model remembers the rows that it was fitted to, and scores them further from the cutoff than it
would score newcomers. That alone can look like a step, so such rows are scored by refits that leave them out.
"""

from dataclasses import replace

import numpy as np

from gameable.batch.intervals import auc_gain
from gameable.batch.later.scored import Scored, scored
from gameable.core.errors import InputError
from gameable.core.people.population import People
from gameable.core.rules.learners import learn
from gameable.core.rules.rule import Rule
from gameable.core.rules.training import Training
from gameable.model.scenario import Setup

_FOLDS = 5
_ENOUGH_ROWS = 50_000  # scored by refits; further folds would cost more than they tell
# A refit's scores are lumpy in other places than the model's, which does more harm than a faint memory.
_CLEARLY, _LEAST_GAIN = 3.0, 0.03  # in standard errors, and in area under the ROC curve


def scored_as_new(
    people: People, recorded: People, setup: Setup, rule: Rule, seed: int, notes: list[str]
) -> Scored:
    """The scores of the scenario's `people`, as they are `recorded` for the comparison.

    If the model remembers them, these are the rows that a refit has not seen, with that refit's scores.
    """
    known = people.outcome_known[0]
    if not rule.flexible or setup.dataset.training is not None or known.sum() < 10 * _FOLDS:
        return scored(recorded, rule)
    fold = np.random.default_rng(seed).permutation(people.count) % _FOLDS
    needed = min(_FOLDS, int(np.ceil(_ENOUGH_ROWS * _FOLDS / people.count)))
    try:
        refits = [_refitted(people.only(fold != each), setup, rule) for each in range(needed)]
    except InputError:
        notes.append(
            "The model could not be refitted, to check whether it remembers the scenario's rows. If it was "
            "fitted to them, a step may be false: use a table that it has not seen as the scenario's."
        )
        return scored(recorded, rule)

    def by_refits(rows: Scored) -> Scored:
        score = rows.score.copy()
        for each, refit in enumerate(refits):
            score[fold == each] = scored(rows.people.only(fold == each), refit).score
        return replace(rows, score=score, by_refits=True)

    own, tested = scored(people, rule), known & (fold < needed)
    unseen = by_refits(own)
    gain, error = auc_gain(own.score[tested], unseen.score[tested], people.qualified[0, tested])
    remembers = gain > max(_LEAST_GAIN, _CLEARLY * error)
    if recorded is not people:
        own = scored(recorded, rule)
        unseen = by_refits(own)
    if not remembers:
        return own
    notes.append(
        "The model remembers the scenario's rows, which could fake a step. So "
        f"{np.sum(fold < needed):,} of them were scored by refits that had not seen them."
    )
    return unseen.only(fold < needed)


def _refitted(people: People, setup: Setup, rule: Rule) -> Rule:
    p = setup.parameters
    refit = learn(Training(people, rule), p.model_copy(update={"cutoff": 0.5}) if p.anticipates else p)
    return refit.as_strict_as(rule)
