"""Everyone in a model, acting in cohorts where they can and one by one where they must."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gameable.agents.adaptation import decide
from gameable.agents.casting import BUILT_IN, Cast, divide
from gameable.agents.contracts import checked_explanation
from gameable.agents.individuals import Individual
from gameable.agents.institution import Institution
from gameable.agents.member import Member
from gameable.core.arrays import Array, per_feature
from gameable.core.cohorts import Index, Sheet
from gameable.core.entry import after_turnover
from gameable.core.moves import Move
from gameable.core.parameters import Parameters
from gameable.core.perception import Belief
from gameable.core.population import People
from gameable.core.streams import Streams


class Crowd:
    """The state of a round. `classify`, `adapt` and `reclassify` can be rehearsed on a crowd of one's own."""

    before: People  # as they were at this round's first decision
    told: Belief
    moves: Move
    improved: Array  # the lengths of the moves' two parts
    faked: Array
    numbers: Array = None  # in a rehearsal on a sample, each person's number in the run

    def __init__(
        self,
        institution: Institution,
        people: People,
        parameters: Parameters,
        streams: Streams,
        cast: Cast,
        neighbours: Any = None,
        kinds: Array | None = None,
    ) -> None:
        self.model, self.institution = institution.model, institution
        self.people, self.parameters, self.streams = people, parameters, streams
        self.cast, self.neighbours = cast, neighbours
        self.round = 0
        self.shape = len(streams.seeds), people.count
        self.kinds = cast.assign(people, parameters, streams) if kinds is None else kinds
        self.accepted_before = self.accepted = self.caught = np.zeros((1, people.count), dtype=bool)
        self._parts = divide(people, parameters, self.shape)
        self._sectors = [Member.of(self, Index.where(members), own) for members, own in self._parts]
        self._features = people.real.shape[-1]

    @cached_property
    def actors(self) -> list[Individual]:
        """Cohorts, which never mix classes or groups' parameters, and an agent for each other person."""
        actors = []
        for kind, each in enumerate(self.cast.classes):
            for members, own in self._parts:
                chosen = members & (self.kinds == kind)
                if not each.vectorized:
                    actors += [
                        each.of(self, Index(0, person), own) for person in np.flatnonzero(chosen).tolist()
                    ]
                elif each in BUILT_IN:
                    actors += [each.of(self, index, own) for index in Index.pieces(chosen, self._features)]
                elif chosen.any():
                    actors.append(each.of(self, Index.where(chosen), own))
        return actors

    def individuals(self) -> list[Individual]:
        """An agent for each person of a single run, in order."""
        agents = {actor.index.people: actor for actor in self.actors if not actor.vectorized}
        classes, kinds = self.cast.classes, self.kinds[0].tolist()
        for members, own in self._parts:
            for person in np.flatnonzero(members).tolist():
                if person not in agents:
                    agents[person] = classes[kinds[person]].of(self, Index(0, person), own)
        return [agents[person] for person in range(self.people.count)]

    def renew(self) -> None:
        """Between rounds, caught fakers withdraw their fakes and leavers are replaced."""
        if self.caught.any():
            self.people = replace(self.people, fake=np.where(per_feature(self.caught), 0.0, self.people.fake))
        if self.parameters.turnover and self.round > 1:
            self.people = after_turnover(self.people, self.parameters.turnover, self.streams, self.round)

    def classify(self) -> None:
        self.before = self.people
        self.accepted_before = self.accepted = self.institution.decisions(self.people, self.people.reported)
        told = self.institution.explain(self.people)
        own = type(self.institution).explain is not Institution.explain
        self.told = (
            checked_explanation(self.institution, told, (*self.shape, self._features)) if own else told
        )

    def adapt(self) -> None:
        vars(self).pop("moves", None)  # a million people's old moves are worth freeing first
        vars(self).pop("beliefs", None)
        self.moves = decide(self.actors, (*self.shape, self._features), self.neighbours)
        self.improved = self.by_sector(lambda sector: sector.costs.norm.length(sector.move.improve))
        self.faked = self.by_sector(lambda sector: sector.costs.norm.length(sector.move.fake))
        self.people = self.people.after(self.moves, self.improved, self.faked)

    def reclassify(self) -> None:
        people = self.people
        accepted = self.institution.decisions(people, people.reported)
        if self.parameters.enforce:
            risk = self.by_sector(lambda sector: sector.costs.risk(sector.index.values(self.faked)))
            self.caught = self.institution.detect(risk, self)
            if type(self.institution).detect is not Institution.detect:
                self.caught = self.institution.verdicts("detect", self.caught, people.count)
            accepted = accepted & ~self.caught
        self.accepted = accepted
        luck = self.streams.uniform("outcome", self.round) if people.source.fresh_luck else None
        self.people = people.with_outcomes(luck)

    @cached_property
    def beliefs(self) -> Belief:
        """What everyone believed when they last planned."""
        weights = ((actor.index, actor.perceived.weights) for actor in self.actors)
        thresholds = ((actor.index, actor.perceived.threshold) for actor in self.actors)
        return Belief(
            Sheet.of(weights, (*self.shape, self._features)),
            Sheet.of(thresholds, self.shape),
            self.told.directed,
        )

    def by_sector(self, value_of: Callable[[Member], Array], among: Array | None = None) -> Array:
        """A number per person, computed with their own or group's costs. It is 0 for those not `among`."""
        sectors = self._sectors
        if among is not None:
            sectors = [
                Member.of(self, index, own)
                for members, own in self._parts
                for index in Index.pieces(members & among, self._features)
            ]
        members = [*sectors, *self._with_own_costs()]
        return Sheet.of(((member.index, value_of(member)) for member in members), self.shape)

    def _with_own_costs(self) -> list[Individual]:
        """The user's agents that have left their group's costs or parameters."""
        usual = {id(own) for _, own in self._parts}
        return [
            actor
            for actor in (self.actors if self.cast.own else ())
            if actor.costs is not actor.usual_costs or id(actor.parameters) not in usual
        ]
