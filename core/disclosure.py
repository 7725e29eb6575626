"""What people are told of the rule. To add a kind of explanation, list it in `DISCLOSURES`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gameable.core.arrays import PerPerson
from gameable.core.parameters import Parameters
from gameable.core.population import People
from gameable.core.response.beliefs import Belief
from gameable.core.response.costs import Costs
from gameable.core.response.moves import Move, Position
from gameable.core.rules import Rule


@dataclass(frozen=True, eq=False)
class Message:
    """What each person is told, before any noise or bias of their own."""

    account: Belief
    best_response: Callable[[Belief, PerPerson, Costs, Position], Move]  # as the rule supplies it

    @property
    def shows_weights(self) -> bool:
        """Only weights can be misjudged. A counterfactual shows a point."""
        return not self.account.directed


def _weights(rule: Rule, people: People, parameters: Parameters) -> Belief:
    return rule.explain(people)


def _counterfactual(rule: Rule, people: People, parameters: Parameters) -> Belief:
    return rule.boundary(people, np.ones((1, people.count), dtype=bool))


DISCLOSURES: dict[str, Callable[[Rule, People, Parameters], Belief]] = {
    "weights": _weights,
    "counterfactual": _counterfactual,
}
