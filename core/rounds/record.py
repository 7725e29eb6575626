"""The record of a round. Each stage adds one frozen part, and all that comes later reads only these."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gameable.core.arrays import Gathered, Index, PerFeature, PerPerson
from gameable.core.beliefs.belief import Belief
from gameable.core.beliefs.bias import regions
from gameable.core.moves.costs import Costs, CostsByPerson
from gameable.core.moves.move import Move
from gameable.core.parameters import Parameters
from gameable.core.people.consequences import Consequences
from gameable.core.people.population import People
from gameable.core.rounds.decisions import Decision
from gameable.core.rounds.disclosure import Message
from gameable.core.rules.rule import Rule

NO_REGION = -1
_SLIVER = 0.01  # of a whole move


@dataclass(frozen=True, eq=False)
class Perception:
    """How one agent, a person or a cohort, saw the rule."""

    index: Index
    belief: Belief
    misjudge: Callable[[PerFeature], PerFeature] | None  # what a perceiver makes of the true weights
    costs: Costs
    parameters: Parameters


@dataclass(frozen=True, eq=False)
class Response:
    """What people believed and did, and the costs that they are charged by."""

    perceptions: tuple[Perception, ...]
    move: Move
    improved: PerPerson  # the lengths of the move's two parts
    faked: PerPerson
    costs: CostsByPerson

    @cached_property
    def improves(self) -> PerPerson:
        return self.improved > 0

    @cached_property
    def moves(self) -> PerPerson:
        return self.improves | (self.faked > 0)

    @cached_property
    def fakes(self) -> PerPerson:
        """Who makes a false report. A fake that is a sliver of a real improvement is none."""
        return self.faked > self.improved * (_SLIVER / (1 - _SLIVER))

    @cached_property
    def beliefs(self) -> Belief:
        """Everyone's belief in one."""
        shape, each = self.costs.groups[0][0].shape, self.perceptions
        return Belief(
            Gathered.from_parts(
                ((one.index, one.belief.weights) for one in each), (*shape, self.costs.features)
            ),
            Gathered.from_parts(((one.index, one.belief.threshold) for one in each), shape),
            any(one.belief.directed for one in each),
        )


@dataclass(frozen=True, eq=False)
class Payoffs:
    """What a round was worth to each person."""

    cost: PerPerson  # effort, and any penalty
    person: PerPerson  # the benefit, if accepted, less the cost


@dataclass(frozen=True, eq=False)
class Round:
    """rule → `first` → `message` → `response` → `caught` → `final` → `payoffs`."""

    number: int
    parameters: Parameters
    first: Decision
    message: Message
    response: Response
    caught: PerPerson
    final: Decision  # its people have their new outcomes
    payoffs: Payoffs
    trained_in: int  # the round of the latest fit
    held_out: PerPerson | None  # who is kept out of training
    kinds: PerPerson  # each person's place among the scenario's classes of agent
    states: tuple[tuple[Index, dict[str, Any]], ...]  # those that users' agents declare
    consequences: Consequences | None = None

    @property
    def people(self) -> People:
        """Everyone at the final decision, with their outcomes."""
        return self.final.people

    @cached_property
    def people_after(self) -> People:
        """Everyone as they go into the next round, once the decision has had its consequences."""
        if self.consequences is None:
            return self.people
        return self.people.gaining(self.consequences(self.people, self.final.accepted))

    @property
    def rule(self) -> Rule:
        return self.final.rule

    def regions(self) -> PerPerson:
        """Each perceiver's region at the start of the round, leaving noise aside. The rule must be linear."""
        people = self.first.people

        def region(seen: Perception) -> PerPerson | int:
            if seen.misjudge is None or not self.message.shows_weights:
                return NO_REGION
            truth, position = self.message.account.part(seen.index), people.position_of(seen.index)
            biased = truth._replace(weights=seen.misjudge(truth.weights))
            return regions(truth, biased, seen.costs, position, people.source.schema, seen.parameters.margin)

        return Gathered.from_parts(
            ((each.index, region(each)) for each in self.response.perceptions), self.kinds.shape, int
        )
