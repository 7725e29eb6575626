"""Everyone in a model, acting in cohorts where they can and one by one where they must."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gameable.agents.casting import Cast, divide
from gameable.agents.individuals import Imitator, Individual
from gameable.agents.institution import Institution
from gameable.agents.member import Member
from gameable.core.arrays import Array, Index, assemble, per_feature
from gameable.core.entry import after_turnover
from gameable.core.feasible import feasible
from gameable.core.imitation import Peers, peers_of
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
        # Whole groups, for what does not depend on behaviour.
        self.sectors = [Member.of(self, Index.where(members), own) for members, own in self._parts]
        self._beliefs: list[Belief] = []

    @cached_property
    def actors(self) -> list[Individual]:
        """A cohort for each vectorized class in each sector, and an agent for each other person."""
        actors = []
        for kind, each in enumerate(self.cast.classes):
            for members, own in self._parts:
                chosen = members & (self.kinds == kind)
                if not each.vectorized:
                    actors += [
                        each.of(self, Index(0, person), own) for person in np.flatnonzero(chosen).tolist()
                    ]
                elif chosen.any():
                    actors.append(each.of(self, Index.where(chosen), own))
        return actors

    def individuals(self) -> list[Individual]:
        """An agent for each person of a single run, in order."""
        agents = {actor.person: actor for actor in self.actors if not actor.vectorized}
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
        self.accepted_before = self.accepted = self.institution.classify(self.people, self.people.reported)
        self.told = self.institution.explain(self.people)

    def adapt(self) -> None:
        """First-movers and perceivers plan, then imitators blend, then all move."""
        self._beliefs = []
        self.__dict__.pop("moves", None)  # a million people's old moves are worth freeing first
        plans = [self._plan(actor) for actor in self.actors]
        if any(isinstance(actor, Imitator) for actor in self.actors):
            peers = self._peers(plans)
            for place, actor in enumerate(self.actors):
                if isinstance(actor, Imitator) and _anyone(actor):
                    plans[place] = actor.imitate(plans[place], _own_peers(actor, peers))
        for place, actor in enumerate(self.actors):
            plans[place] = _carried_out(actor, plans[place], self._beliefs[place])
        self.moves = self._gathered(plans)
        del plans
        self.improved = self.by_sector(lambda sector: sector.costs.norm.length(sector.move.improve))
        self.faked = self.by_sector(lambda sector: sector.costs.norm.length(sector.move.fake))
        self.people = self.people.after(self.moves, self.improved, self.faked)

    def reclassify(self) -> None:
        people = self.people
        accepted = self.institution.classify(people, people.reported)
        if self.parameters.enforce:
            risk = self.by_sector(lambda sector: sector.costs.risk(sector.index.values(self.faked)))
            self.caught = self.institution.detect(risk, self)
            accepted = accepted & ~self.caught
        self.accepted = accepted
        luck = self.streams.uniform("outcome", self.round) if people.source.fresh_luck else None
        self.people = people.with_outcomes(luck)

    @property
    def beliefs(self) -> Belief:
        """What everyone believed when they last planned."""
        weights = self._gather(self.actors, (belief.weights for belief in self._beliefs), vectors=True)
        thresholds = self._gather(self.actors, (belief.threshold for belief in self._beliefs))
        return Belief(weights, thresholds, self.told.directed)

    def by_sector(self, value_of: Callable[[Member], Array]) -> Array:
        """A per-person array, from a function that each group's own parameters apply to."""
        return self._gather(self.sectors, map(value_of, self.sectors))

    def _plan(self, actor: Individual) -> Move:
        actor.step()
        belief = actor.perceive()
        self._beliefs.append(belief)
        actor.acting = np.asarray(actor.may_act(belief), dtype=bool)[()]
        if not _anyone(actor):
            return _checked(actor, "plan", None)
        plan = actor.plan(belief)
        return _checked(actor, "plan", plan) if _overrides(actor, "plan") else plan

    def _peers(self, plans: Sequence[Move]) -> Peers:
        in_pool = [np.False_ if isinstance(actor, Imitator) else actor.acting for actor in self.actors]
        return peers_of(self._gathered(plans), self._gather(self.actors, in_pool), self.neighbours)

    def _gathered(self, moves: Sequence[Move]) -> Move:
        return Move(*(self._gather(self.actors, parts, vectors=True) for parts in zip(*moves, strict=True)))

    def _gather(self, members: Sequence[Member], values: Iterable[Array], *, vectors: bool = False) -> Array:
        shape = (*self.shape, self.people.real.shape[-1]) if vectors else self.shape
        return assemble([(member.index, value) for member, value in zip(members, values, strict=True)], shape)


def _anyone(actor: Individual) -> bool:
    return actor.vectorized or bool(actor.acting)


def _overrides(actor: Individual, method: str) -> bool:
    return getattr(type(actor), method) is not getattr(Individual, method)


def _own_peers(actor: Individual, peers: Peers) -> Peers:
    return Peers(Move(*(actor.index.vectors(part) for part in peers.plan)), actor.index.values(peers.present))


def _carried_out(actor: Individual, move: Move, belief: Belief) -> Move:
    """A best response keeps to the limits by itself. Any other move is made to."""
    if not _anyone(actor):
        return move
    if isinstance(actor, Imitator):
        move = _checked(actor, "imitate", move)
    elif not (_overrides(actor, "plan") or _overrides(actor, "advance")):
        return move
    if _overrides(actor, "advance"):
        move = _checked(actor, "advance", actor.advance(move))
    return feasible(move, belief.weights, actor.costs, actor.position)


def _checked(actor: Individual, method: str, move: Move | None) -> Move:
    """The move as two finite vectors, which are zero for those who may not act. None is no move."""
    features = len(actor.feature_names)
    if move is None:
        return Move(np.zeros(features), np.zeros(features))
    name = f"{type(actor).__name__}.{method}"
    if not isinstance(move, Move):
        raise TypeError(f"{name} must return a gameable.Move or None, not a {type(move).__name__}.")
    parts = [np.asarray(part, dtype=float) for part in move]
    if any(part.ndim and part.shape[-1] not in (1, features) for part in parts):
        raise ValueError(
            f"{name} must return a move with one number for each of the {features} numeric features."
        )
    acting = per_feature(actor.acting) & np.ones(features, dtype=bool)
    parts = [np.where(acting, part, 0.0) for part in parts]
    if not all(np.isfinite(part).all() for part in parts):
        raise ValueError(f"{name} returned a move that is not finite.")
    return Move(*parts)
