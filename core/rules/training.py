"""What one fit of a rule is given."""

from dataclasses import dataclass

import numpy as np

from gameable.core.arrays import PerPerson
from gameable.core.people.population import People
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule


@dataclass(frozen=True, eq=False)
class Training:
    """What one fit sees: the `reported` features and `qualified` of the people of a single run."""

    people: People
    previous: Rule | None = None  # the rule being replaced, before any shift; None in round 1

    @property
    def qualified(self) -> PerPerson:
        return self.people.qualified[0]

    @property
    def one_class(self) -> bool:
        return bool(self.qualified.all() or not self.qualified.any())

    def fallback(self) -> Rule:
        """The rule when there is nothing to tell apart: the last one, or else accept all or none."""
        if self.previous is not None:
            return self.previous
        return LinearRule.of(np.zeros(self.people.real.shape[-1]), -1.0 if self.qualified.any() else 1.0)
