"""Scoring the earlier table as the model would score newcomers.

A flexible model remembers the rows that it was fitted to, and scores them further from the cutoff than it
would score newcomers. That alone can look like a step, so such rows are scored by refits that leave them out.
"""

from dataclasses import dataclass, replace

import numpy as np

from gameable.batch.later.scored import Scored, scored
from gameable.core.arrays import Column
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


@dataclass(frozen=True, eq=False)
class Refits:
    """There are none unless the model remembers its rows."""

    folds: tuple[tuple[Column, Rule], ...] = ()  # some rows, and the refit that has not seen them
    notes: tuple[str, ...] = ()

    def scored(self, people: People, rule: Rule) -> Scored:
        """With refits, only the rows that one of them has not seen."""
        own = scored(people, rule)
        if not self.folds:
            return own
        score = own.score.copy()
        for rows, refit in self.folds:
            score[rows] = scored(people.only(rows), refit).score
        return replace(own, score=score).only(self.rows)

    @property
    def rows(self) -> Column:
        return np.logical_or.reduce([rows for rows, _ in self.folds])


def find_refits(people: People, setup: Setup, rule: Rule, seed: int) -> Refits:
    known = people.outcome_known[0]
    if not rule.flexible or setup.dataset.training is not None or known.sum() < 10 * _FOLDS:
        return Refits()
    fold = np.random.default_rng(seed).permutation(people.count) % _FOLDS
    needed = min(_FOLDS, int(np.ceil(_ENOUGH_ROWS * _FOLDS / people.count)))
    try:
        refits = Refits(
            tuple((fold == each, _refitted(people.only(fold != each), setup, rule)) for each in range(needed))
        )
    except InputError:
        caution = (
            "The model could not be refitted, to check whether it remembers the scenario's rows. If it was "
            "fitted to them, a step may be false: use a table that it has not seen as the scenario's."
        )
        return Refits(notes=(caution,))
    unseen, own = refits.scored(people, rule), scored(people.only(refits.rows), rule)
    known = known[refits.rows]
    if not _remembers(own.score[known], unseen.score[known], own.people.qualified[0, known]):
        return Refits()
    note = (
        "The model remembers the scenario's rows, which could fake a step. So "
        f"{len(unseen):,} of them were scored by refits that had not seen them."
    )
    return replace(refits, notes=(note,))


def _refitted(people: People, setup: Setup, rule: Rule) -> Rule:
    from gameable.core.rules.black_box.rules import NonLinearRule

    p = setup.parameters
    refit = learn(Training(people, rule), p.model_copy(update={"cutoff": 0.5}) if p.anticipates else p)
    if not (isinstance(rule, NonLinearRule) and isinstance(refit, NonLinearRule)):
        raise InputError("This rule is not made by a learner.")
    return refit.as_strict_as(rule)


def _remembers(own: Column, unseen: Column, qualified: Column) -> bool:
    """Whether the model's own scores rank the outcomes clearly better than those of the refits."""
    from scipy.stats import rankdata

    gains = (rankdata(own) - rankdata(unseen)) * (qualified - qualified.mean())
    least = _LEAST_GAIN * len(gains) * qualified.var()
    return bool(gains.mean() > max(least, _CLEARLY * gains.std() / np.sqrt(len(gains))))
