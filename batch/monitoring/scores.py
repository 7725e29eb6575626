"""The leads of both tables, on an equal footing.

A flexible model remembers the rows that it was fitted to, and scores them further from the cutoff than it
would score newcomers. That alone can look like a step, so such rows are scored by refits that leave them out.
"""

from dataclasses import dataclass

import numpy as np

from gameable.core.arrays import Column
from gameable.core.errors import InputError
from gameable.core.people.population import People, draw_seed
from gameable.core.rules.learners import learn
from gameable.core.rules.rule import Rule
from gameable.core.rules.training import Training
from gameable.model.scenario import Setup

_FOLDS = 5
_ENOUGH_ROWS = 50_000  # scored by refits; further folds would cost more than they tell
# A refit's scores are lumpy in other places than the model's, which does more harm than a faint memory.
_CLEARLY, _LEAST_GAIN = 3.0, 0.03  # in standard errors, and in area under the ROC curve


@dataclass(frozen=True, eq=False)
class Scored:
    people: People
    leads: Column
    notes: tuple[str, ...] = ()


def scored(people: People, rule: Rule) -> Scored:
    """The sign of a lead is the rule's decision, even for someone on the cutoff to within rounding error."""
    leads, accepted = rule.score_of(people, people.reported)[0], rule.accepts(people, people.reported)[0]
    return Scored(people, np.where(accepted, np.maximum(leads, 0), np.minimum(leads, -np.finfo(float).tiny)))


def earlier_scored(setup: Setup, rule: Rule, seed: int) -> Scored:
    """Every row of the scenario's table, or a preset's first people."""
    source, p = setup.source, setup.parameters
    count = source.size if source.table is not None else int(p.n_people or source.size)
    own = scored(People.arriving(source, source.draw(draw_seed(source, p, seed), count)), rule)
    if rule.linear is not None or setup.dataset.training is not None or count < 10 * _FOLDS:
        return own
    try:
        return _out_of_sample(own, setup, rule, seed)
    except InputError:
        caution = (
            "The model could not be refitted, to check whether it remembers the scenario's rows. If it was "
            "fitted to them, a step may be false: use a table that it has not seen as the scenario's."
        )
        return Scored(own.people, own.leads, (caution,))


def _out_of_sample(own: Scored, setup: Setup, rule: Rule, seed: int) -> Scored:
    people = own.people
    folds = np.random.default_rng(seed).permutation(people.count) % _FOLDS
    leads, done = own.leads.copy(), np.zeros(people.count, dtype=bool)
    for fold in range(_FOLDS):
        left_out = folds == fold
        refit = _refitted(people.only(~left_out), setup, rule)
        leads[left_out] = scored(people.only(left_out), refit).leads
        done |= left_out
        if done.sum() >= _ENOUGH_ROWS:
            break
    if not _remembers(own.leads[done], leads[done], people.qualified[0, done]):
        return own
    note = (
        "The model remembers the scenario's rows, which could fake a step. So "
        f"{done.sum():,} of them were scored by refits that had not seen them."
    )
    return Scored(people.only(done), leads[done], (note,))


def _refitted(people: People, setup: Setup, rule: Rule) -> Rule:
    from gameable.core.rules.black_box.rules import NonLinearRule

    p = setup.parameters
    refit = learn(Training(people, rule), p.model_copy(update={"cutoff": 0.5}) if p.anticipates else p)
    if not (isinstance(rule, NonLinearRule) and isinstance(refit, NonLinearRule)):
        raise InputError("This rule is not made by a learner.")
    if not (rule.shift and refit.model.steepness):
        return refit
    return refit.shifted(rule.shift * rule.model.steepness / refit.model.steepness)  # to the same cutoff


def _remembers(own: Column, unseen: Column, qualified: Column) -> bool:
    """Whether the model's own scores rank the outcomes clearly better than those of the refits."""
    from scipy.stats import rankdata

    gains = (rankdata(own) - rankdata(unseen)) * (qualified - qualified.mean())
    least = _LEAST_GAIN * len(gains) * qualified.var()
    return bool(gains.mean() > max(least, _CLEARLY * gains.std() / np.sqrt(len(gains))))
