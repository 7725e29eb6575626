"""What one fit of a rule is given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gameable.core.arrays import Column
from gameable.core.counting import as_repeats
from gameable.core.people.frames import Cases
from gameable.core.people.population import People
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule

EVIDENT = 3.0  # standard errors of `agreement`


@dataclass(frozen=True, eq=False)
class Training:
    """What one fit sees: the `reported` features and `qualified` of the people of a single run.

    Those whose outcome is unknown, or whose weight is 0, are left out of `people`. If that would leave
    nobody they all stay, as a rule that is given still needs people to be tried on, and `one_class` holds.
    """

    people: People
    previous: Rule | None = None  # the rule being replaced, before any shift; None in round 1
    sees_hidden: bool = False  # only the law of outcomes does; for a rule, hidden columns are blanked out

    def __post_init__(self) -> None:
        if not self.sees_hidden:
            object.__setattr__(self, "people", self.people.without_hidden())
        if (informative := _informative(self.people)).any() and not informative.all():
            object.__setattr__(self, "people", self.people.only(informative))

    @property
    def qualified(self) -> Column:
        return self.people.qualified[0] & _informative(self.people)

    @cached_property
    def cases(self) -> Cases:
        return Cases.of_people(self.people, self.people.reported)

    @property
    def weight(self) -> Column | None:
        """The `sample_weight` of a fit."""
        weight = self.people.weight
        return None if weight is None or not weight.any() else as_repeats(weight[0])

    @property
    def one_class(self) -> bool:
        return bool(self.qualified.all() or not self.qualified.any())

    def fallback(self) -> Rule:
        """The rule when there is nothing to tell apart: the last one, or else accept all or none."""
        if self.previous is not None:
            return self.previous
        return LinearRule.of(np.zeros(self.people.real.shape[-1]), -1.0 if self.qualified.any() else 1.0)


def agreement(scores: Column, qualified: Column) -> float:
    """How much higher the qualified rank, in standard errors."""
    ranks = pd.Series(scores).rank().to_numpy()
    if not (ranks.std() and qualified.std()):
        return 0.0
    return float(np.corrcoef(ranks, qualified)[0, 1] * np.sqrt(len(ranks) - 1))


def _informative(people: People) -> Column:
    known = people.outcome_known[0]
    return known if people.weight is None else known & (people.weight[0] > 0)
