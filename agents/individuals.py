"""The people. Each behaviour is a short method that serves one person and a whole cohort alike."""

from typing import ClassVar

import numpy as np

from gameable.agents.member import Member
from gameable.agents.subclasses import checked_weights
from gameable.core.arrays import PerFeature, PerPerson
from gameable.core.beliefs.belief import Belief, tolerance
from gameable.core.beliefs.bias import prelec_weights
from gameable.core.beliefs.caution import cautious_move
from gameable.core.moves.imitation import Peers, blend
from gameable.core.moves.move import Move

_NO_MOVE = Move()  # lets Mesa's `agents.do("advance")` pass, as its `do("step")` does


class Individual(Member):
    """Someone who applies. In each round: `perceive`, `may_act`, `plan`, then `advance`.

    A subclass is called once per person, with plain numbers and one vector per feature set. With
    `vectorized = True` it is called once per cohort, and each attribute gains leading axes.

    Attributes
    ----------
    role : {"first_mover", "imitator", "perceiver"}
        The part of the population that the class takes over.
    vectorized : bool
        Whether the methods take a whole cohort at once. It is not inherited.
    states : dict
        What each person remembers, with its first value, such as ``{"refusals": 0}``. Each entry is an
        attribute to read and set, and a column of `people`. A subclass adds to those of its bases.
    """

    role: ClassVar[str] = "first_mover"
    vectorized = True
    perceived: Belief  # what `perceive` answered
    acting: PerPerson | np.bool_ = np.True_  # what `may_act` answered, for `plan` to read
    planned = _NO_MOVE  # what a subclass's own `plan` keeps of the built-in one without saying so

    def perceive(self) -> Belief:
        """The rule as this person understands it.

        That is `told`, with the weights from `weigh` and a threshold blurred by `feedback_noise`.
        """
        belief, noise = self.told, self.setting("feedback_noise")
        if self.crowd.message.shows_weights:
            belief = belief._replace(weights=self.believed(belief.weights))
        return belief.raised(noise * self.normal("feedback")) if np.any(noise) else belief

    def weigh(self, weights: PerFeature) -> PerFeature:
        """The weights that this person believes in, given a copy of those that they are told."""
        return weights

    def may_act(self, belief: Belief) -> PerPerson:
        """Whether the person acts in this round, given what `perceive` returned.

        The rejected do. Without `know_decision`, those do who believe that they fall short.
        """
        if self.parameters.know_decision:
            return ~self.accepted_before
        return self.falls_short(belief) | bool(self.parameters.doubt)  # in doubt, anyone may

    def plan(self, belief: Belief) -> Move:
        """The best mix of improving and faking that reaches the believed boundary.

        It is zero where no move pays. An override may return None to stay.
        """
        aim = belief.raised(self.setting("margin"))
        position = self.crowd.so_far("message").position(self.crowd.people, self.index)
        if doubt := self.parameters.doubt:
            move = cautious_move(aim, self._lacking(aim), self.acting, doubt, self.costs, position)
        else:
            among = self.falls_short(belief) & self.acting
            move = belief.best_move(aim.shortfall(self.real), self.costs, position, among)
        self.planned = Move(switches=move.switches)
        return move

    def advance(self, move: Move = _NO_MOVE) -> Move:
        """The move that is carried out, given the plan after any imitation. ``Move()`` stays.

        Imitators have seen the plan, not this. It is then cut back to the features' limits and the budget.
        """
        return move

    def believed(self, weights: PerFeature) -> PerFeature:
        """What `weigh` makes of a copy of the weights, which are the rule's own."""
        weighed = self.weigh(weights.copy())
        return checked_weights(self, weighed) if overrides(self, "weigh") else weighed

    def falls_short(self, belief: Belief) -> PerPerson:
        """Whether the report is believed to be short of the boundary, beyond rounding error."""
        return self._lacking(belief) > tolerance(belief, self.crowd.people.source.schema)

    def _lacking(self, belief: Belief) -> PerPerson:
        """No score is enough for a report that is knocked out."""
        people = self.crowd.people
        lacking = self.crowd.so_far("message").lacking(belief, people, self.index)
        if not people.source.schema.space.knockouts:
            return lacking
        return np.where(self.index.values(people.reports_knocked_out), np.inf, lacking)


class FirstMover(Individual):
    """An `Individual` who best-responds to the feedback.

    Everyone who is neither an imitator nor a perceiver is one.
    """

    vectorized = True


class Imitator(Individual):
    """An `Individual` who blends their own plan with the mean plan of the others who may act.

    `imitator_share` says how many there are, and `imitation` how much weight the others get.
    """

    role = "imitator"
    vectorized = True

    def imitate(self, own: Move, peers: Peers) -> Move:
        """The plan after looking at others, given the `own` one that `plan` returned.

        `peers.plan` is the pool's mean `Move`, and `peers.present` says whether there is a pool.
        """
        return blend(own, peers, self.setting("imitation") * self.acting)


class BehavioralPerceiver(Individual):
    """An `Individual` who best-responds to weights that are distorted by Prelec's weighting.

    `perceiver_share` says how many there are, and `prelec_gamma` how they distort.
    """

    role = "perceiver"
    vectorized = True

    def weigh(self, weights: PerFeature) -> PerFeature:
        """Rank-dependent Prelec weights, with the signs and the total size of the true `weights`."""
        return prelec_weights(weights, self.setting("prelec_gamma"))


def overrides(agent: Individual, method: str) -> bool:
    """Whether the method is a user's, whose answers must be checked."""
    return getattr(type(agent), method) is not getattr(Imitator, method)
