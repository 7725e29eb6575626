"""Everyone in a model, and the stages of a round. People act in cohorts where they can, else one by one."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from gameable.agents.individuals import BehavioralPerceiver, Individual
from gameable.agents.responding import moves_of
from gameable.agents.roles import BUILT_IN, AgentMix, by_group
from gameable.agents.subclasses import (
    checked_explanation,
    checked_verdicts,
    overrides,
)
from gameable.core.arrays import (
    Column,
    Gathered,
    Index,
    PerFeature,
    PerPerson,
)
from gameable.core.moves.costs import Costs, CostsByPerson
from gameable.core.parameters import Parameters
from gameable.core.people.population import People, with_newcomers
from gameable.core.rounds.decisions import Decision, decision_by
from gameable.core.rounds.disclosure import FirstDecision, Message, disclose
from gameable.core.rounds.payoffs import payoffs
from gameable.core.rounds.record import Perception, Response, Round
from gameable.core.streams import Streams


class Stages(Protocol):
    def classify(self) -> None: ...
    def adapt(self) -> None: ...
    def reclassify(self) -> None: ...


class Crowd:
    """Plays `classify`, `adapt` and `reclassify`, for a model or in a rehearsal, and gives their record."""

    record: Round  # of the latest round
    first: Decision | None = None
    message: Message | None = None
    response: Response | None = None
    latest: Decision | None = None  # `first`, and then the final decision
    caught: PerPerson | None = None
    numbers: Column | None = None  # in a rehearsal on a sample, each person's number in the run

    def __init__(
        self,
        institution: Any,
        people: People,
        parameters: Parameters,
        streams: Streams,
        mix: AgentMix,
        neighbours: Any = None,
        kinds: PerPerson | None = None,
    ) -> None:
        self.model, self.institution = institution.model, institution
        self.people, self.parameters, self.streams = people, parameters, streams
        self.mix, self.neighbours = mix, neighbours
        self.round = 0
        self.shape = len(streams.seeds), people.count
        self.kinds = mix.assign(people, parameters, streams) if kinds is None else kinds
        self._groups = by_group(people, parameters, self.shape)
        self._features = people.real.shape[-1]

    @cached_property
    def actors(self) -> list[Individual]:
        """Cohorts, which never mix classes or groups' parameters, and an agent for each other person."""
        actors = []
        for kind, each in enumerate(self.mix.classes):
            for members, own in self._groups:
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
        classes, kinds = self.mix.classes, self.kinds[0].tolist()
        for members, own in self._groups:
            for person in np.flatnonzero(members).tolist():
                if person not in agents:
                    agents[person] = classes[kinds[person]].of(self, Index(0, person), own)
        return [agents[person] for person in range(self.people.count)]

    def play(self, stages: Stages | None = None) -> Round:
        """One round under the rule in force. A model gives itself as `stages`, for its subclass's sake."""
        stages = stages or self
        stages.classify()
        stages.adapt()
        stages.reclassify()
        return self.record

    def release(self) -> None:
        """Lets go of the rounds played. Agents and their crowd refer to each other, and would keep them."""
        self.people = People.arriving(self.people.source, self.people.arrivals)
        for part in ("actors", "record", "first", "message", "response", "latest", "caught"):
            vars(self).pop(part, None)

    def renew(self) -> None:
        """Between rounds, caught fakers withdraw their fakes and leavers are replaced."""
        p, latest = self.parameters, self.latest
        if self.caught is not None and self.caught.any():
            self.people = self.people.without_fakes(self.caught)
        if p.renews and latest is not None and self.round > 1:
            leaving = (self.streams.uniform("turnover", self.round) < p.turnover) | (
                latest.accepted & p.accepted_leave
            )
            self.people = with_newcomers(self.people, leaving, p, self.streams, self.round)

    def classify(self) -> None:
        self.first = self.latest = self.decision(self.people, "first")
        self.message = self.disclosed(self.people)
        if overrides(self.institution, "explain"):
            told = self.institution.explain(self.people)
            account = checked_explanation(self.institution, told, (*self.shape, self._features))
            shows_weights = self.message.shows_weights and not account.directed
            self.message = replace(
                self.message,
                account=account._replace(bins=self.message.account.bins),
                shows_weights=shows_weights,
            )

    def adapt(self) -> None:
        move = moves_of(self.actors, self.people, (*self.shape, self._features), self.neighbours)
        costs, space = self._costs(), self.people.source.schema.space
        lengths = [(index, space.lengths(move.select(index.vectors), own)) for index, own in costs.parts()]
        improved, faked = (
            Gathered.of(((index, both[part]) for index, both in lengths), self.shape) for part in (0, 1)
        )
        self.response = response = Response(
            tuple(map(_perception, self.actors)), move, improved, faked, costs
        )
        self.people = self.people.after(move, response.improves, response.moves, response.fakes)

    def reclassify(self) -> None:
        decision, caught = self.decision(self.people, "final"), self._detected()
        assert self.response is not None
        found = self.people.source.schema.space.found_by_checks(
            self.response.move, lambda name: self.streams.uniform(f"check {name}", self.round)
        )
        barred = caught if found is None else caught | found
        if self.parameters.capacity is not None and barred.any():
            decision = self.decision(self.people, "final", barred)
        self.caught = caught if found is None else caught | (found & decision.passed)
        luck = self.streams.uniform("outcome", self.round) if self.people.source.fresh_luck else None
        self.people = self.people.with_outcomes(luck)
        accepted = decision.passed & ~self.caught if self.caught.any() else decision.passed
        self.latest = replace(decision, people=self.people, accepted=accepted)
        self.record = self._record()

    def decision(self, people: People, stage: str, barred: PerPerson | None = None) -> Decision:
        """The Institution's decision on what these people report."""
        institution = self.institution
        if not overrides(institution, "classify"):
            return decision_by(
                institution.rule, people, self.parameters, self.streams, (stage, self.round), barred
            )
        judge = partial(own_verdicts, institution)
        accepted = judge(people, people.reported)
        return Decision(institution.rule, people, accepted, accepted, judge, by_rule=False)

    def disclosed(self, people: People) -> Message:
        """What the built-in Institution tells these people."""
        first = self.first if self.first and self.first.people is people else self.decision(people, "first")
        rule = first.rule if self.parameters.capacity else self.institution.rule
        return disclose(
            FirstDecision(
                rule, people, first.accepted, self.parameters, self.streams, self.round, self.neighbours
            )
        )

    def _record(self) -> Round:
        """The round that has just been reclassified."""
        assert self.first and self.message and self.response and self.latest and self.caught is not None  # noqa: PT018
        return Round(
            self.round,
            self.parameters,
            self.first,
            self.message,
            self.response,
            self.caught,
            self.latest,
            payoffs(self.first.people, self.response, self.latest.accepted, self.caught),
            self.institution.trained_in,
            self.institution.held_out(self),
            self.kinds,
            overrides(self.institution, "classify"),
        )

    def _detected(self) -> PerPerson:
        response = self.response
        if response is None or not self.parameters.enforce:
            return np.zeros((1, self.people.count), dtype=bool)
        risk = response.costs.each(lambda index, costs: costs.risk(index.values(response.faked)))
        caught = self.institution.detect(risk, self)
        if overrides(self.institution, "detect"):
            return checked_verdicts(self.institution, "detect", caught, self.people.count)
        return caught

    def _costs(self) -> CostsByPerson:
        usual = {id(own) for _, own in self._groups}
        own = tuple(
            (actor.index, actor.costs)
            for actor in (self.actors if self.mix.own else ())
            if actor.costs is not actor.usual_costs or id(actor.parameters) not in usual
        )
        groups = tuple(
            (members, Costs.of(parameters, self.people.traits)) for members, parameters in self._groups
        )
        return CostsByPerson(groups, own, self._features)


def own_verdicts(institution: Any, people: People, features: PerFeature) -> PerPerson:
    return checked_verdicts(institution, "classify", institution.classify(people, features), people.count)


def _perception(actor: Individual) -> Perception:
    misjudge = actor.believed if isinstance(actor, BehavioralPerceiver) else None
    return Perception(actor.index, actor.perceived, misjudge, actor.costs, actor.parameters)
