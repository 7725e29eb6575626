"""What a decision does to the person: after a loan, a score rises if it is repaid and falls if it is not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gameable.core.arrays import PerFeature, PerPerson, Vector
from gameable.core.people.population import People
from gameable.core.people.schema import Schema

# (people with their outcomes, who was accepted) -> what each real feature gains, in the user's units
Consequences = Callable[[People, PerPerson], PerFeature]


@dataclass(frozen=True, eq=False)
class GainsByOutcome:
    """The consequences that `if_good` and `if_bad` state. They befall only the accepted."""

    if_good: Vector
    if_bad: Vector

    def __call__(self, people: People, accepted: PerPerson) -> PerFeature:
        gains = np.array([np.zeros_like(self.if_good), self.if_bad, self.if_good])
        return gains.take(accepted * (1 + people.qualified), axis=0)


def stated_consequences(schema: Schema) -> GainsByOutcome | None:
    if not affected_features(schema):
        return None
    numeric = [schema.features[name] for name in schema.names]
    return GainsByOutcome(*np.array([(each.if_good or 0.0, each.if_bad or 0.0) for each in numeric]).T)


def affected_features(schema: Schema) -> list[Any]:
    return [name for name in schema.names if schema.features[name].has_consequences]
