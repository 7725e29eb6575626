"""The people. Each behaviour is a short method that serves one person and a whole cohort alike."""

from typing import Any, ClassVar

import numpy as np

from gameable.agents.member import Member
from gameable.core.arrays import PerFeature, PerPerson
from gameable.core.response.beliefs import Belief, prelec_weights, tolerance
from gameable.core.response.moves import Move, Peers, blend

_NO_MOVE = Move()  # lets Mesa's `agents.do("advance")` pass, as its `do("step")` does


class Individual(Member):
    """Someone who applies. In each round: `perceive`, `may_act`, `plan`, then `advance`.

    A subclass is called once per person, with plain numbers and one vector per feature set. With
    `vectorized = True` it is called once per cohort, and each attribute gains leading axes.
    """

    role: ClassVar[str] = "first_mover"
    vectorized: ClassVar[bool] = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.vectorized = cls.__dict__.get("vectorized", False)

    def perceive(self) -> Belief:
        """The rule as this person understands it from the Institution's noisy feedback."""
        told = self.told
        understood = (
            told._replace(weights=self.believed(told.weights)) if self._message.shows_weights else told
        )
        noise = self.setting("feedback_noise")
        return understood.raised(noise * self.normal("feedback")) if np.any(noise) else understood

    def weigh(self, weights: PerFeature) -> PerFeature:
        """The weights that this person believes in, given the true ones."""
        return weights

    def believed(self, weights: PerFeature) -> PerFeature:
        """What `weigh` makes of a copy of the weights, which are the rule's own."""
        what = f"The weights from {type(self).__name__}.weigh"
        weighed = self.as_vectors(self.weigh(weights.copy()), what)
        if not np.isfinite(weighed).all():
            raise ValueError(f"{what} are not finite.")
        return weighed

    def falls_short(self, belief: Belief) -> PerPerson:
        return belief.shortfall(self.reported) > tolerance(belief, self.crowd.people.source.schema)

    def may_act(self, belief: Belief) -> PerPerson:
        return ~self.accepted_before if self.parameters.know_decision else self.falls_short(belief)

    def plan(self, belief: Belief) -> Move:
        """The best mix of improving and faking that reaches the believed boundary."""
        gap = belief.raised(self.setting("margin")).shortfall(self.real)
        gap = gap * (self.falls_short(belief) & self.acting)
        return self._message.best_response(belief, gap, self.costs, self.position)

    def advance(self, move: Move = _NO_MOVE) -> Move:
        """The move that is carried out, once everyone has decided."""
        return move


class FirstMover(Individual):
    """Best-responds to the feedback."""

    vectorized = True


class Imitator(Individual):
    """Blends their own plan with the mean plan of the others who may act."""

    role = "imitator"
    vectorized = True

    def imitate(self, own: Move, peers: Peers) -> Move:
        return blend(own, peers, self.setting("imitation") * self.acting)


class BehavioralPerceiver(Individual):
    """Best-responds to weights that are distorted by Prelec's weighting."""

    role = "perceiver"
    vectorized = True

    def weigh(self, weights: PerFeature) -> PerFeature:
        return prelec_weights(weights, self.setting("prelec_gamma"))
