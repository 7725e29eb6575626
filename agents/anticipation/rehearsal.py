"""A round played in the Institution's imagination, by the agents' own code and with luck of its own."""

import copy
import random
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from mesa.agent import AgentSet

from gameable.agents.crowd import Crowd
from gameable.agents.roles import AgentMix
from gameable.core.arrays import Column, PerPerson
from gameable.core.cache import Cache
from gameable.core.people.population import People, traits_of
from gameable.core.rounds.decisions import Decision
from gameable.core.rounds.record import Round
from gameable.core.rules.rule import Rule
from gameable.core.streams import Streams, derived_seed, generator


@dataclass(frozen=True, eq=False)
class TuningSample:
    """The people whom a rule is tuned for, and the behaviour expected of them."""

    people: People
    numbers: Column  # who they are in the run
    counted: Column  # the others are present only as neighbours
    kinds: PerPerson
    mix: AgentMix
    neighbours: Any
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
        return self._of(present, np.isin(present, chosen), neighbours)

    def repeated(self, least: int) -> Self:
        """Enough copies of everyone to make so many people, so that their luck evens out."""
        from scipy import sparse

        copies = -(-least // self.people.count)
        if copies == 1:
            return self
        neighbours = None if self.neighbours is None else sparse.block_diag([self.neighbours] * copies, "csr")
        return self._of(
            np.tile(np.arange(self.people.count), copies), np.tile(self.counted, copies), neighbours
        )

    def _of(self, present: Column, counted: Column, neighbours: Any) -> Self:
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
        self._seed = derived_seed(run.streams.seeds[0], "rehearsal")
        self._streams = Streams((self._seed,), sample.people.count, Cache())

    def play(self, rule: Rule) -> Round:
        """The round in which the sample responds to `rule`."""
        crowd = self._facing(rule)
        try:
            return crowd.play()
        finally:
            crowd.release()

    def outcome(self, rule: Rule) -> Decision:
        """The decision in the end."""
        decision = self.play(rule).final if self.sample.responds else self.crowd(rule).first
        assert decision is not None
        return decision

    def crowd(self, rule: Rule) -> Crowd:
        """The sample, having had its first decision under `rule`."""
        crowd = self._facing(rule)
        crowd.classify()
        return crowd

    def _facing(self, rule: Rule) -> Crowd:
        sample, run = self.sample, self._run
        institution = copy.copy(run.institution)
        model = _RehearsedModel(run.model, self._seed)
        institution.model, institution.rule = model, rule
        crowd = Crowd(
            institution,
            self._people,
            run.parameters.with_people(sample.people.count),
            self._streams,
            sample.mix,
            sample.neighbours,
            sample.kinds,
        )
        crowd.round, crowd.numbers = run.round, sample.numbers
        model.crowd, model.institution = crowd, institution
        return crowd

    @cached_property
    def _people(self) -> People:
        people = self.sample.people
        return replace(people, traits=traits_of(people.source, self._run.parameters, self._streams, 0))


class _RehearsedModel:
    """The model as rehearsing agents see it. Its random generators and its agents are not the run's."""

    crowd: Crowd
    institution: Any

    def __init__(self, model: Any, seed: int) -> None:
        self._model, self._seed = model, seed

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    @cached_property
    def random(self) -> random.Random:
        return random.Random(self._seed)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self._seed)

    @cached_property
    def agents(self) -> AgentSet:
        return AgentSet([self.institution, *self._individuals], self.random)

    @cached_property
    def _individuals(self) -> list[Any]:
        return self.crowd.individuals()  # kept here, as an AgentSet refers to them only weakly

    def register_agent(self, agent: Any) -> None:
        type(self._model).register_agent(self, agent)
