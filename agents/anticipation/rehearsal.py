"""A round played in the Institution's imagination, by the agents' own code and with luck of its own."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import block_diag, csr_array

from gameable.agents.crowd import Crowd
from gameable.agents.individuals import Imitator, Individual
from gameable.agents.roles import BUILT_IN, AgentMix
from gameable.agents.state import detached, state_for, twin_of
from gameable.core.arrays import Column, Index, PerPerson
from gameable.core.cache import Cache
from gameable.core.people.population import People, traits_of
from gameable.core.rounds.decisions import Decision
from gameable.core.rounds.payoffs import gain
from gameable.core.rounds.record import Response
from gameable.core.rules.rule import Rule
from gameable.core.streams import Streams, derived_seed, generator

FEWEST_REHEARSED = 1_000
_UNCHANGING = ("model", "parameters", "rule", "_learned", "_seen_people")  # of an Institution, in a round


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """The people whom a `fitted` rule is tuned for, and the behaviour that is expected of them.

    Any number of rules can be played to them. All meet the same luck, and it is not the run's.
    """

    run: Crowd
    fitted: Rule
    people: People
    numbers: Column  # who they are in the run
    counted: Column  # the others are present only as neighbours
    kinds: PerPerson
    mix: AgentMix
    neighbours: csr_array | None
    responds: bool
    shrinkage: float = 0.0  # how far each outcome is moved towards the person's chance

    @classmethod
    def from_crowd(cls, crowd: Crowd, fitted: Rule, seen: PerPerson | None, expects: str) -> Self:
        """With what the Institution has on file about the people `seen`. `expects` is as `anticipate`.

        It never sees through a fake. A report that has already responded would be moved twice by a
        rehearsal, so one starts from each person's first application, which was honest.
        """
        people, mix, kinds, neighbours = crowd.people, crowd.mix, crowd.kinds, crowd.neighbours
        responds = expects != "none"
        if responds:
            people = People.arriving(people.source, people.arrivals)
        if expects != "actual":
            mix, kinds = AgentMix(institution=mix.institution), np.zeros_like(kinds)
            neighbours = neighbours if crowd.parameters.explanation == "peers" else None
        counted = np.ones(people.count, dtype=bool) if seen is None else seen[0]
        return cls(crowd, fitted, people, np.arange(people.count), counted, kinds, mix, neighbours, responds)

    @property
    def one_by_one(self) -> bool:
        """Whether people are explained to, or played, one by one, which is slow."""
        return self.fitted.linear is None or not all(each.vectorized for each in self.mix.classes)

    @property
    def has_closed_form(self) -> bool:
        """Whether everyone's acceptance is known in closed form, and no outcome depends on the threshold."""
        if self.fitted.linear is None or not self.mix.built_in:
            return False
        space = self.people.source.schema.space
        imitators = (self.kinds == BUILT_IN.index(Imitator)).any()
        only_free_fakes = space.plain and not (space.improvable.any() or space.binding or imitators)
        return not self.responds or (only_free_fakes and self.run.parameters.closed_form)

    @cached_property
    def good(self) -> PerPerson:
        """How far each person counts as having the good outcome, as they stand."""
        return self._shrunk_outcomes(self.people)

    def good_after(self, moved: People) -> PerPerson:
        """The same after a response. A chance is slow to ask for, and changes only by improving."""
        if not self.shrinkage and moved.arrivals.known is None:
            return moved.expected_outcome
        good = self.good.copy()
        improved = np.flatnonzero((moved.real != self.people.real).any(axis=-1))
        if improved.size:
            good[:, improved] = self._shrunk_outcomes(moved.only(improved))
        return good

    @cached_property
    def gains(self) -> Column:
        """What is gained if each person's score passes as they stand. A knock-out leaves nothing."""
        people = self.people
        worth = gain(self.good, people, self.run.parameters) * ~people.reports_knocked_out
        return (worth if people.weight is None else worth * people.weight)[0]

    def sampled(self, most: int) -> Self:
        """At most so many counted people, and of the rest only those whom they look at."""
        chosen = np.flatnonzero(self.counted)
        if len(chosen) > most:
            chosen = np.sort(generator(0, "rehearsal").choice(chosen, most, replace=False))
        if len(chosen) == self.people.count:
            return self
        if self.neighbours is None:
            return self._with_people(chosen, self.counted[chosen], None)
        present = np.union1d(chosen, self.neighbours[chosen].indices)
        return self._with_people(present, np.isin(present, chosen), self.neighbours[present][:, present])

    def repeated(self, least: int) -> Self:
        """Enough copies of everyone to make so many people, so that their luck evens out."""
        times = -(-least // self.people.count)
        if times == 1 or self.one_by_one:
            return self
        present = np.tile(np.arange(self.people.count), times)
        neighbours = None if self.neighbours is None else block_diag([self.neighbours] * times, "csr")
        return self._with_people(present, self.counted[present], neighbours)

    def outcome(self, rule: Rule) -> Decision:
        """The decision in the end, if this rule is published."""
        crowd = RehearsingCrowd(self, rule)
        if not self.responds:
            crowd.classify()
            return crowd.first
        final = crowd.play().final
        crowd.release()
        return final

    @cached_property
    def streams(self) -> Streams:
        return Streams((derived_seed(self.run.streams.seeds[0], "rehearsal"),), self.people.count, Cache())

    def _shrunk_outcomes(self, people: People) -> PerPerson:
        if not self.shrinkage:
            return people.expected_outcome
        return (1 - self.shrinkage) * people.expected_outcome + self.shrinkage * people.chance

    def _with_people(self, present: Column, counted: Column, neighbours: csr_array | None) -> Self:
        people, numbers, kinds = self.people.only(present), self.numbers[present], self.kinds[:, present]
        return replace(
            self, people=people, numbers=numbers, counted=counted, kinds=kinds, neighbours=neighbours
        )


class RehearsingCrowd(Crowd):
    """A rehearsal's people under one rule. Users' agents get copies of their state, Institution and model."""

    def __init__(self, rehearsal: Rehearsal, rule: Rule) -> None:
        run, people, streams = rehearsal.run, rehearsal.people, rehearsal.streams
        institution = copy.copy(run.institution)
        institution.rule = rule
        people = replace(people, traits=traits_of(people.source, run.parameters, streams, 0))
        parameters = run.parameters.with_people(people.count)
        super().__init__(institution, people, parameters, streams, rehearsal.mix, rehearsal.kinds)
        self.round, self.neighbours = run.round, rehearsal.neighbours
        self._run, self._numbers = run, rehearsal.numbers
        if not self.mix.built_in:
            self.payoff = np.broadcast_to(run.payoff, run.shape)[:, self._numbers]
            self._copy_state()

    def numbers(self, index: Index) -> Column | int:
        return self._numbers[super().numbers(index)]

    def response_of(self, index: Index) -> tuple[Response, Index]:
        if hasattr(self, "response"):
            return self.response, index
        people = self._numbers[None] if index.people is None else self.numbers(index)
        return self._run.response_of(Index(0, people))

    def seen_by(self, number: int) -> Column:
        return self._run.seen_by(number)

    def individuals(self) -> list[Individual]:
        """By their numbers in the run, so that `neighbours` finds them. The absent do not act."""
        return list(self._by_number)

    def stand_in(self, agent: Individual) -> Individual:
        """Who takes the place of an agent of the run. For one who is absent, it is a copy."""
        if id(agent) not in self._stand_ins:
            twin = None if agent.cohort_shape else self._present.get(agent.person)
            self._stand_ins[id(agent)] = twin if type(twin) is type(agent) else self._onlooker(agent)
        return self._stand_ins[id(agent)]

    @cached_property
    def _present(self) -> dict[Any, Any]:
        return dict(zip(self._numbers.tolist(), self._everyone, strict=True))

    @cached_property
    def _by_number(self) -> list[Individual]:
        run, present = self._run, self._present
        absent = run.individuals() if len(present) < run.people.count else []
        everyone = [present.get(each) or self.stand_in(absent[each]) for each in range(run.people.count)]
        self._fill()
        return everyone

    def _copy_state(self) -> None:
        """All stand-ins are made before any is filled, since their states may refer to one another."""
        run, institution = self._run, self.institution
        self.model = institution.model = run.model.stand_in(self, self.streams.seeds[0])
        self._known = {id(run): self, id(run.institution): institution, id(run.parameters): run.parameters}
        self._stand_ins: dict[int, Individual] = {}
        own = {name: each for name, each in vars(institution).items() if name not in _UNCHANGING}
        self._unfilled: list[tuple[object, dict[str, Any]]] = [(institution, own)]
        if run.agents_made():  # or else nobody remembers anything yet
            self.actors = [self._actor(kind, index) for kind, index in self._parts()]
        self.model.copy_state(run.model, self._known)
        self._fill()

    def _actor(self, kind: type[Individual], index: Index) -> Individual:
        if kind in BUILT_IN:
            return kind.joining(self, index)
        agent, places = self._run.actor_of(self.numbers(index))
        twin = self._stand_ins[id(agent)] = twin_of(agent, self, index)
        if agent.parameters is self._run.parameters_of(agent.index):
            twin.parameters = self.parameters_of(index)
        self._unfilled.append((twin, state_for(twin, agent, places)))
        return twin

    def _onlooker(self, agent: Individual) -> Individual:
        """It reads the run's arrays, and keeps to itself whatever is written to it."""
        twin = twin_of(agent, self._run, agent.index)
        twin.model, twin.in_cohort = self.model, False
        state = state_for(twin, *self._run.actor_of(agent.person)) if agent.in_cohort else {}
        self._unfilled.append((twin, state | state_for(twin, agent, np.arange(np.size(agent.person)))))
        return twin

    def _fill(self) -> None:
        """Gives the stand-ins their own states. Copying one may call for further stand-ins."""
        while self._unfilled:
            twin, state = self._unfilled.pop()
            twin.__dict__.update(detached(state, self._known))
