"""The stages of a round: `classify`, `adapt` and `reclassify`, and `renew` between rounds."""

import copy
import math
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, Protocol

import numpy as np

from gameable.agents.cast import Cast
from gameable.agents.individuals import BehavioralPerceiver, Imitator, Individual, overrides
from gameable.agents.roles import BUILT_IN
from gameable.agents.state import welcome_newcomers
from gameable.agents.subclasses import checked_acting, checked_belief, checked_move
from gameable.core.arrays import Gathered, Index, PerPerson, in_threads
from gameable.core.moves.costs import Costs, CostsByPerson
from gameable.core.moves.imitation import Peers, peers_of
from gameable.core.moves.move import GatheredMoves, Move
from gameable.core.moves.space import refuse_hidden
from gameable.core.people.consequences import Consequences
from gameable.core.people.population import with_newcomers
from gameable.core.rounds.decisions import Decision
from gameable.core.rounds.disclosure import Message
from gameable.core.rounds.payoffs import payoffs
from gameable.core.rounds.record import Perception, Response, Round


class Stages(Protocol):
    def classify(self) -> None: ...
    def adapt(self) -> None: ...
    def reclassify(self) -> None: ...


class Crowd(Cast):
    """The people and their agents, with the round as far as it has been played."""

    round = 0
    payoff: PerPerson = np.zeros((1, 1))  # of the last round
    just_arrived: PerPerson = np.zeros((1, 1), dtype=bool)  # and have not yet had their turn
    first: Decision
    message: Message
    response: Response
    record: Round  # of the latest round that is over
    latest: Decision | None = None  # `first`, and then the final decision

    def play(self, stages: Stages | None = None) -> Round:
        """One round under the rule in force. A model passes itself, as its subclass may override a stage."""
        stages = stages or self
        stages.classify()
        stages.adapt()
        stages.reclassify()
        return self.record

    def classify(self) -> None:
        """The Institution decides on everyone's report, and explains itself."""
        space, linear = self.people.source.schema.space, self.institution.rule.linear
        if linear is not None and space.hidden.any():  # a user's Institution may have made the rule
            weighed = np.ravel(linear.weights.reshape(-1, len(space.names)).any(axis=0))
            refuse_hidden(compress(space.names, weighed), space.features, "There is a weight on")
        self.first = self.latest = self.institution.decide_on(self.people, self, "first")
        self.message = self.institution.disclose_to(self.first, self)

    def adapt(self) -> None:
        """People move."""
        move, costs, space = self._moves(), self._costs(), self.people.source.schema.space
        improved, faked = Gathered(self.shape), Gathered(self.shape)
        for index, own in costs.parts():
            improvement, fake = space.lengths(move.select(index.vectors), own)
            improved.put(index, improvement)
            faked.put(index, fake)
        perceptions = tuple(map(_perception, self.actors))
        self.response = response = Response(perceptions, move, improved.array, faked.array, costs)
        self.people = self.people.after(move, response.improves, response.moves, response.fakes)
        self._forget("just_arrived")

    def reclassify(self, consequences: Consequences | None = None) -> None:
        """The Institution checks the new reports and decides again. Outcomes follow the real features."""
        institution = self.institution
        decision, caught = institution.decide_with_checks(self)
        luck = self.streams.uniform("outcome", self.round) if self.people.source.fresh_luck else None
        self.people = self.people.with_outcomes(luck)
        self.latest = final = replace(decision, people=self.people)
        self.record = Round(
            number=self.round,
            parameters=self.parameters,
            first=self.first,
            message=self.message,
            response=self.response,
            caught=caught,
            final=final,
            payoffs=payoffs(self.first.people, self.response, final.accepted, caught),
            trained_in=institution.trained_in,
            held_out=institution.held_out(self),
            kinds=self.kinds,
            states=tuple((actor.index, _declared(actor)) for actor in self.actors if actor.states),
            consequences=consequences,
        )
        self.payoff = self.record.payoffs.person

    def renew(self) -> None:
        """Between rounds, consequences take effect, caught fakes are withdrawn and leavers are replaced."""
        if not hasattr(self, "record"):
            return
        p, last = self.parameters, self.record
        if last.consequences is not None:
            self.people = last.people_after.with_new_luck(self.streams.uniform("new luck", self.round))
        if last.caught.any():
            self.people = self.people.without_fakes(last.caught)
        if p.renews:
            leaving = self.streams.uniform("turnover", self.round) < p.turnover
            leaving = leaving | (last.final.accepted & p.accepted_leave)
            self.people = with_newcomers(self.people, leaving, p, self.streams, self.round)
            self.payoff, self.just_arrived = np.where(leaving, 0.0, self.payoff), leaving
            for agent in self.agents_made():
                if type(agent) not in BUILT_IN:
                    welcome_newcomers(agent, leaving)

    def so_far(self, part: str) -> Any:
        """The latest `message` or `response`, for an agent."""
        if not hasattr(self, part):
            raise AttributeError("Nobody has been told a rule or has moved yet. Call model.step() first.")
        return getattr(self, part)

    def response_of(self, index: Index) -> tuple[Response, Index]:
        """The latest response, and where these people are in it."""
        return self.so_far("response"), index

    def release(self) -> None:
        """Lets go of the rounds played. Agents and their crowd refer to each other, and would keep them."""
        self.people = self.first_people
        self._forget("actors", "_everyone", "record", "first", "message", "response", "latest", "payoff")

    def _moves(self) -> Move:
        """First-movers and perceivers plan, imitators blend, and then all advance."""
        people, shape = self.people, (*self.shape, self._features)
        moves = GatheredMoves(shape, people.position.space.switches)
        leaders = [actor for actor in self.actors if not isinstance(actor, Imitator)]
        imitators = [actor for actor in self.actors if isinstance(actor, Imitator)]
        # Threads may share a single run, if its agents are the built-in ones, who leave one another alone.
        work = math.prod(shape) if shape[0] == 1 and not self.mix.own else 0
        for actor, move in zip(leaders, in_threads(_plan, leaders, work), strict=True):
            moves.put(actor.index, move)
        if imitators:
            in_pool = Gathered.from_parts(((each.index, each.acting) for each in leaders), self.shape, bool)
            imitate = partial(_imitate, peers_of(moves.move, in_pool, self.neighbours, people.weight))
            for actor, move in zip(imitators, in_threads(imitate, imitators, work), strict=True):
                moves.put(actor.index, move)
        for actor in leaders:
            if _anyone_acts(actor) and (overrides(actor, "plan") or overrides(actor, "advance")):
                moves.put(actor.index, _advance(actor, moves.move.select(actor.index.vectors)))
        return people.position.feasible(moves.move)

    def _costs(self) -> CostsByPerson:
        """Each group's, and those of the agents that have given themselves other costs or parameters."""
        usual = {id(own) for _, own in self._groups}
        own = tuple(
            (actor.index, actor.costs)
            for actor in (self.actors if self.mix.own else ())
            if actor.own_prices or id(actor.parameters) not in usual
        )
        groups = tuple(
            (members, Costs.from_parameters(each, self.people.traits)) for members, each in self._groups
        )
        return CostsByPerson(groups, own, self._features)


def _plan(actor: Individual) -> Move:
    actor.step()
    belief = actor.perceive()
    actor.perceived = checked_belief(actor, belief) if overrides(actor, "perceive") else belief
    acting = actor.may_act(actor.perceived)
    actor.acting = checked_acting(actor, acting) if overrides(actor, "may_act") else acting
    if (draws := actor.crowd.people.traits.get("responsiveness")) is not None:
        actor.acting = actor.acting & (actor.index.values(draws) < actor.setting("responsive_share"))
    if not _anyone_acts(actor):
        return Move()
    actor.planned = Move()
    plan = actor.plan(actor.perceived)
    return checked_move(actor, "plan", plan, actor.planned) if overrides(actor, "plan") else plan


def _imitate(peers: Peers, actor: Imitator) -> Move:
    own = _plan(actor)
    if not _anyone_acts(actor):
        return own
    seen = Peers(peers.plan.select(actor.index.vectors), actor.index.values(peers.present))
    move = actor.imitate(own, seen)
    return _advance(actor, checked_move(actor, "imitate", move, own) if overrides(actor, "imitate") else move)


def _advance(actor: Individual, move: Move) -> Move:
    """A best response keeps to the limits by itself. Any other move is made to."""
    if overrides(actor, "advance"):
        move = checked_move(actor, "advance", actor.advance(move), move)
    return actor.crowd.people.position_of(actor.index).clipped(move, actor.perceived.weights, actor.costs)


def _anyone_acts(actor: Individual) -> bool:
    return actor.vectorized or bool(actor.acting)


def _declared(actor: Individual) -> dict[str, Any]:
    return {name: copy.deepcopy(getattr(actor, name)) for name in actor.states}


def _perception(actor: Individual) -> Perception:
    misjudge = actor.believed if isinstance(actor, BehavioralPerceiver) else None
    return Perception(actor.index, actor.perceived, misjudge, actor.costs, actor.parameters)
