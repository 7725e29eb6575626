"""A round played in the Institution's imagination, by the agents' own code and with luck of its own."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import block_diag, csr_array

from gameable.agents.crowd import Crowd
from gameable.agents.individuals import Individual
from gameable.agents.roles import BUILT_IN, AgentMix
from gameable.agents.state import copies
from gameable.core.arrays import Column, Index, PerPerson
from gameable.core.cache import Cache
from gameable.core.people.population import People, traits_of
from gameable.core.rounds.decisions import Decision
from gameable.core.rounds.record import Response, Round
from gameable.core.rules.rule import Rule
from gameable.core.streams import Streams, derived_seed, generator

_UNCHANGING = ("model", "parameters", "rule", "_learned", "_seen_people")  # of an Institution, in a round


@dataclass(frozen=True, eq=False)
class TuningSample:
    """The people whom a rule is tuned for, and the behaviour expected of them."""

    people: People
    numbers: Column  # who they are in the run
    counted: Column  # the others are present only as neighbours
    kinds: PerPerson
    mix: AgentMix
    neighbours: csr_array | None
    responds: bool

    @classmethod
    def known_to(cls, crowd: Crowd, seen: PerPerson | None, expects: str) -> Self:
        """What the Institution has on file about the people `seen`.

        It never sees through a fake. A report that has already responded would be moved twice by a
        rehearsal, so one starts from each person's first application, which was honest.
        """
        people, mix, kinds, neighbours = crowd.people, crowd.mix, crowd.kinds, crowd.neighbours
        if expects != "none":
            people = People.arriving(people.source, people.arrivals)
        if expects != "actual":
            mix, kinds = AgentMix(institution=mix.institution), np.zeros_like(kinds)
            neighbours = neighbours if crowd.parameters.explanation == "peers" else None
        counted = np.ones(people.count, dtype=bool) if seen is None else seen[0]
        return cls(people, np.arange(people.count), counted, kinds, mix, neighbours, expects != "none")

    def sampled(self, most: int) -> Self:
        """At most so many counted people, and of the rest only those whom they look at."""
        chosen = np.flatnonzero(self.counted)
        if len(chosen) > most:
            chosen = np.sort(generator(0, "rehearsal").choice(chosen, most, replace=False))
        present = chosen if self.neighbours is None else np.union1d(chosen, self.neighbours[chosen].indices)
        if len(chosen) == self.people.count:
            return self
        neighbours = None if self.neighbours is None else self.neighbours[present][:, present]
        return self._with_people(present, np.isin(present, chosen), neighbours)

    def repeated(self, least: int) -> Self:
        """Enough copies of everyone to make so many people, so that their luck evens out."""
        copies = -(-least // self.people.count)
        if copies == 1:
            return self
        neighbours = None if self.neighbours is None else block_diag([self.neighbours] * copies, "csr")
        return self._with_people(
            np.tile(np.arange(self.people.count), copies), np.tile(self.counted, copies), neighbours
        )

    def _with_people(self, present: Column, counted: Column, neighbours: csr_array | None) -> Self:
        return replace(
            self,
            people=self.people.only(present),
            numbers=self.numbers[present],
            counted=counted,
            kinds=self.kinds[:, present],
            neighbours=neighbours,
        )


class Rehearsal:
    """Plays any number of rules to one sample. All meet the same luck, and it is not the run's."""

    def __init__(self, sample: TuningSample, run: Crowd) -> None:
        self.sample, self._run = sample, run
        seed = derived_seed(run.streams.seeds[0], "rehearsal")
        self._streams = Streams((seed,), sample.people.count, Cache())

    def play(self, rule: Rule) -> Round:
        """The round in which the sample responds to `rule`."""
        crowd = self._facing(rule)
        try:
            return crowd.play()
        finally:
            crowd.release()

    def outcome(self, rule: Rule) -> Decision:
        """The decision in the end."""
        return self.play(rule).final if self.sample.responds else self.crowd(rule).first

    def crowd(self, rule: Rule) -> Crowd:
        """The sample, having had its first decision under `rule`."""
        crowd = self._facing(rule)
        crowd.classify()
        return crowd

    def _facing(self, rule: Rule) -> Crowd:
        return _RehearsingCrowd(self._run, self.sample, self._people, self._streams, rule)

    @cached_property
    def _people(self) -> People:
        people = self.sample.people
        return replace(people, traits=traits_of(people.source, self._run.parameters, self._streams, 0))


class _RehearsingCrowd(Crowd):
    """A sample of the run's people. Users' agents get copies of their state, Institution and model."""

    def __init__(
        self, run: Crowd, sample: TuningSample, people: People, streams: Streams, rule: Rule
    ) -> None:
        institution = copy.copy(run.institution)
        institution.rule = rule
        parameters = run.parameters.with_people(people.count)
        super().__init__(institution, people, parameters, streams, sample.mix, sample.kinds)
        self.round, self.neighbours = run.round, sample.neighbours
        self._run, self._numbers = run, sample.numbers
        if not sample.mix.built_in:
            self.model = institution.model = run.model.stand_in(self, streams.seeds[0])
            self.payoff = np.broadcast_to(run.payoff, run.shape)[:, sample.numbers]
            own = {name: each for name, each in vars(institution).items() if name not in _UNCHANGING}
            institution.__dict__.update(copy.deepcopy(own, self._stand_ins()))

    @cached_property
    def actors(self) -> list[Individual]:
        if not self._run.agents_made():  # nobody remembers anything yet
            return [kind.joining(self, index) for kind, index in self._parts()]
        actors, originals, indices = [], [], []
        for kind, index in self._parts():
            if kind in BUILT_IN:
                actors.append(kind.joining(self, index))
            else:
                originals.append(self._run.actor_of(self.numbers(index)))
                indices.append(index)
        twins = copies(originals, indices, self, self._stand_ins())
        for twin, (original, _) in zip(twins, originals, strict=True):
            if original.parameters is self._run.parameters_of(original.index):
                twin.parameters = self.parameters_of(twin.index)
        return [*actors, *twins]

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

    @cached_property
    def _by_number(self) -> list[Individual]:
        present = dict(zip(self._numbers.tolist(), self._everyone, strict=True))
        absent = self._run.individuals() if len(present) < self._run.people.count else []
        return [present.get(number) or copy.copy(absent[number]) for number in range(self._run.people.count)]

    def _stand_ins(self) -> dict[int, Any]:
        """What a copy refers to where its original refers to a part of the run."""
        run = self._run
        shared = {id(each): each for each in (*run.agents_made(), run.parameters, run.model.setup)}
        return shared | {id(run): self, id(run.model): self.model, id(run.institution): self.institution}
