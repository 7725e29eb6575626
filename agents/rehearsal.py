"""A round played in the Institution's imagination, by the agents' own code and with luck of its own."""

import copy
import random
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from mesa.agent import AgentSet

from gameable.agents.casting import Cast
from gameable.agents.crowd import Crowd
from gameable.core.arrays import Array
from gameable.core.memo import Memo
from gameable.core.population import People
from gameable.core.rules import Rule
from gameable.core.streams import Streams, derived_seed, generator


@dataclass(frozen=True, eq=False)
class Audience:
    """The people whom a rule is tuned for, and the behaviour expected of them."""

    people: People
    numbers: Array  # who they are in the run
    counted: Array  # the others are present only as neighbours
    kinds: Array
    cast: Cast
    neighbours: Any
    responds: bool

    @classmethod
    def known_to(cls, crowd: Crowd, seen: Array | None, expects: str) -> Self:
        """What the Institution has on file about the people `seen`.

        It never sees through a fake. A report that has already responded would be moved twice by a
        rehearsal, so one starts from each person's first application, which was honest.
        """
        people, cast, kinds, neighbours = crowd.people, crowd.cast, crowd.kinds, crowd.neighbours
        if expects != "none":
            people = People.arriving(people.source, people.arrivals)
        if expects != "actual":
            cast, kinds, neighbours = Cast(institution=cast.institution), np.zeros_like(kinds), None
        counted = np.ones(people.count, dtype=bool) if seen is None else seen[0]
        return cls(people, np.arange(people.count), counted, kinds, cast, neighbours, expects != "none")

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
        ties = None if self.neighbours is None else sparse.block_diag([self.neighbours] * copies, "csr")
        return self._of(np.tile(np.arange(self.people.count), copies), np.tile(self.counted, copies), ties)

    def _of(self, present: Array, counted: Array, neighbours: Any) -> Self:
        return replace(
            self,
            people=self.people.only(present),
            numbers=self.numbers[present],
            counted=counted,
            kinds=self.kinds[:, present],
            neighbours=neighbours,
        )


class Rehearsal:
    """Plays any number of rules to one audience. All meet the same luck, and it is not the run's."""

    def __init__(self, audience: Audience, run: Crowd) -> None:
        self.audience, self._run = audience, run
        self._seed = derived_seed(run.streams.seeds[0], "rehearsal")
        self._streams = Streams((self._seed,), audience.people.count, Memo())

    def crowd(self, rule: Rule) -> Crowd:
        """The audience, having had its first decision under `rule`."""
        audience, run = self.audience, self._run
        institution = copy.copy(run.institution)
        stage = _Stage(run.model, self._seed)
        institution.model, institution.rule = stage, rule
        crowd = Crowd(
            institution,
            self._people,
            run.parameters,
            self._streams,
            audience.cast,
            audience.neighbours,
            audience.kinds,
        )
        crowd.round, crowd.numbers = run.round, audience.numbers
        stage.crowd, stage.institution = crowd, institution
        crowd.classify()
        return crowd

    def outcome(self, rule: Rule) -> tuple[Array, Array]:
        """Who is accepted and who is qualified in the end, among those who count."""
        crowd, counted = self.crowd(rule), self.audience.counted
        if self.audience.responds:
            crowd.adapt()
            crowd.reclassify()
        outcome = crowd.accepted[0, counted], crowd.people.qualified[0, counted]
        vars(crowd).clear()  # a crowd is full of cycles, which would keep its arrays for a while
        return outcome

    @cached_property
    def _people(self) -> People:
        people = self.audience.people
        return people if people.source.fresh_luck else replace(people, luck=self._streams.uniform("luck"))


class _Stage:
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
