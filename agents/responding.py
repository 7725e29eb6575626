"""Asking every agent for its move: first-movers and perceivers plan, imitators blend, then all advance."""

import math
from collections.abc import Sequence
from functools import partial

from scipy.sparse import csr_array

from gameable.agents.individuals import Imitator, Individual
from gameable.agents.roles import BUILT_IN
from gameable.agents.subclasses import checked_acting, checked_belief, checked_move, overrides
from gameable.core.arrays import Gathered, in_threads
from gameable.core.moves.imitation import Peers, peers_of
from gameable.core.moves.move import GatheredMoves, Move
from gameable.core.people.population import People


def moves_of(
    actors: Sequence[Individual], people: People, shape: tuple[int, int, int], neighbours: csr_array | None
) -> Move:
    everyone = GatheredMoves(shape, people.position.space.switches)
    leaders = [actor for actor in actors if not isinstance(actor, Imitator)]
    imitators = [actor for actor in actors if isinstance(actor, Imitator)]
    # Only the built-in agents are known to leave one another alone.
    shareable = math.prod(shape) * (shape[0] == 1) * all(type(actor) in BUILT_IN for actor in actors)
    for actor, move in zip(leaders, in_threads(_plan, leaders, shareable), strict=True):
        everyone.put(actor.index, move)
    if imitators:
        in_pool = Gathered.from_parts(((actor.index, actor.acting) for actor in leaders), shape[:2], bool)
        peers = peers_of(everyone.move, in_pool, neighbours, people.weight)
        blended = in_threads(partial(_imitated, peers=peers), imitators, shareable)
        for actor, move in zip(imitators, blended, strict=True):
            everyone.put(actor.index, move)
    for actor in leaders:
        if _anyone(actor) and (overrides(actor, "plan") or overrides(actor, "advance")):
            everyone.put(actor.index, _carried_out(actor, everyone.move.select(actor.index.vectors)))
    return people.position.feasible(everyone.move)


def _plan(actor: Individual) -> Move:
    actor.step()
    belief = actor.perceive()
    actor.perceived = checked_belief(actor, belief) if overrides(actor, "perceive") else belief
    actor.acting = checked_acting(actor, actor.may_act(actor.perceived)) & actor._responsive
    if not _anyone(actor):
        return Move()
    actor.planned = Move()
    plan = actor.plan(actor.perceived)
    return checked_move(actor, "plan", plan, actor.planned) if overrides(actor, "plan") else plan


def _imitated(actor: Imitator, peers: Peers) -> Move:
    own = _plan(actor)
    if not _anyone(actor):
        return own
    seen = Peers(peers.plan.select(actor.index.vectors), actor.index.values(peers.present))
    move = actor.imitate(own, seen)
    if overrides(actor, "imitate"):
        move = checked_move(actor, "imitate", move, own)
    return _carried_out(actor, move)


def _carried_out(actor: Individual, move: Move) -> Move:
    """A best response keeps to the limits by itself. Any other move is made to."""
    if overrides(actor, "advance"):
        move = checked_move(actor, "advance", actor.advance(move), move)
    return actor.position.clipped(move, actor.perceived.weights, actor.costs)


def _anyone(actor: Individual) -> bool:
    return actor.vectorized or bool(actor.acting)
