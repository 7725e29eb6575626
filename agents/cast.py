"""Which agent acts for whom. People act in cohorts where they can, and else one by one."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from gameable.agents.individuals import Individual
from gameable.agents.roles import BUILT_IN, AgentMix, by_group
from gameable.agents.state import detached, state_for, twin_of
from gameable.core.arrays import Column, Index, PerPerson
from gameable.core.parameters import Parameters
from gameable.core.people.networks import network_of
from gameable.core.people.population import People, traits_of
from gameable.core.streams import Streams

if TYPE_CHECKING:
    from gameable.agents.institution import Institution


class Cast:
    """The people, their ties and their agents. Agents are made when they are first needed."""

    def __init__(
        self,
        institution: "Institution",
        people: People,
        parameters: Parameters,
        streams: Streams,
        mix: AgentMix,
        kinds: PerPerson | None = None,
    ) -> None:
        self.model: Any = institution.model
        self.institution, self.parameters, self.streams, self.mix = institution, parameters, streams, mix
        self.people = self.first_people = people
        self.shape = len(streams.seeds), people.count
        self.kinds = mix.assign(people, parameters, streams) if kinds is None else kinds
        self._groups = by_group(people, parameters, self.shape)
        self._features = people.real.shape[-1]

    @cached_property
    def actors(self) -> list[Individual]:
        """Cohorts, which never mix classes or groups' parameters, and an agent for each other person."""
        return [kind.joining(self, index) for kind, index in self._parts()]

    def individuals(self) -> list[Individual]:
        """An agent for each person of a single run, in order."""
        return list(self._everyone)

    def actor_of(self, people: Any) -> tuple[Individual, Any]:
        """The agent that acts for a person of a single run, or for several, and their places in it."""
        actor, places = self._places[:, people]
        return self.actors[actor.flat[0]], places

    def parameters_of(self, index: Index) -> Parameters:
        """Those of some people of one group."""
        *others, (_, rest) = self._groups
        return next((own for members, own in others if np.any(index.values(members))), rest)

    def numbers(self, index: Index) -> Column | int:
        """Who these people are: their rows of the run's `people`."""
        return np.arange(self.people.count) if index.people is None else index.people

    @cached_property
    def network(self) -> csr_array | None:
        """Who sees whom, by their numbers. None where everyone sees everyone."""
        return network_of(self.first_people, self.parameters, self.streams)

    def seen_by(self, number: int) -> Column:
        if (network := self.network) is None:
            return np.delete(np.arange(self.people.count), number)
        return network.indices[network.indptr[number] : network.indptr[number + 1]].copy()

    @cached_property
    def neighbours(self) -> csr_array | None:
        """The `network`, where the built-in agents look at it."""
        p = self.parameters
        return self.network if p.has_role("imitator") or p.explanation == "peers" else None

    def _parts(self) -> list[tuple[type[Individual], Index]]:
        parts = []
        for number, kind in enumerate(self.mix.classes):
            for members, _ in self._groups:
                chosen = members & (self.kinds == number)
                if not kind.vectorized:
                    indices = [Index(0, person) for person in np.flatnonzero(chosen).tolist()]
                elif kind in BUILT_IN:
                    indices = Index.pieces(chosen, self._features)
                else:
                    indices = [Index.where(chosen)] if chosen.any() else []
                parts += [(kind, index) for index in indices]
        return parts

    @cached_property
    def _places(self) -> np.ndarray:
        """For each person, the number of their actor and their place in it."""
        places, everyone = np.zeros((2, self.people.count), dtype=int), np.arange(self.people.count)[None]
        for number, actor in enumerate(self.actors):
            people = np.ravel(actor.index.values(everyone))
            places[0, people], places[1, people] = number, np.arange(len(people))
        return places

    @cached_property
    def _everyone(self) -> list[Individual]:
        actors = (self.actor_of(person)[0] for person in range(self.people.count))
        return [
            type(actor).joining(self, Index(0, person), in_cohort=True) if actor.vectorized else actor
            for person, actor in enumerate(actors)
        ]

    def agents_made(self) -> list[Individual]:
        """Those that act, and those that show one person of a cohort."""
        shown = [agent for agent in vars(self).get("_everyone", ()) if agent.in_cohort]
        return [*vars(self).get("actors", ()), *shown]

    def _split_by_group(self, actor: Individual) -> list[Individual]:
        """A cohort is split once some of its people have parameters of their own."""
        within = [np.flatnonzero(actor.index.values(members)) for members, _ in self._groups]
        within = [places for places in within if places.size]
        if len(within) == 1:
            return [actor]
        numbers = np.asarray(self.numbers(actor.index))
        twins = [twin_of(actor, self, Index(np.zeros_like(places), numbers[places])) for places in within]
        shared = {id(each): each for each in (self, self.model, self.institution)}
        for twin, places in zip(twins, within, strict=True):
            twin.__dict__.update(detached(state_for(twin, actor, places), shared | {id(actor): twin}))
        return twins

    def take_parameters(self, parameters: Parameters) -> None:
        """Other parameters for the same people in the same roles."""
        agents, usual = self.agents_made(), {id(own) for _, own in self._groups}
        changes = {name: new for name, new in parameters if new is not getattr(self.parameters, name)}
        traits = traits_of(self.people.source, parameters, self.streams, 0)
        traits = {name: self.people.traits.get(name, drawn) for name, drawn in traits.items()}
        self.people, self.parameters = replace(self.people, traits=traits), parameters
        self._groups = by_group(self.people, parameters, self.shape)
        self._forget("network", "neighbours", "_places")
        if agents:
            self.actors = [part for actor in self.actors for part in self._split_by_group(actor)]
        for agent in self.agents_made():
            if id(agent.parameters) in usual:
                agent.parameters = self.parameters_of(agent.index)
            else:  # the agent has given itself others
                agent.parameters = agent.parameters.model_copy(update=changes)
        self.institution.take_parameters(parameters)

    def _forget(self, *names: str) -> None:
        for name in names:
            vars(self).pop(name, None)
