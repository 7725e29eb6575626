"""The order in which people decide, and the checks on moves that are not best responses."""

from collections.abc import Sequence
from typing import Any

from gameable.agents.contracts import checked_acting, checked_belief, checked_move, overrides
from gameable.agents.individuals import Imitator, Individual
from gameable.core.cohorts import Sheet
from gameable.core.feasible import feasible
from gameable.core.imitation import Peers, peers_of
from gameable.core.moves import Move


def decide(actors: Sequence[Individual], shape: tuple[int, int, int], neighbours: Any) -> Move:
    """Everyone's move: first-movers and perceivers plan, then imitators blend, then all advance."""
    improve, fake = Sheet(shape), Sheet(shape)

    def put(actor: Individual, move: Move) -> None:
        improve.put(actor.index, move.improve)
        fake.put(actor.index, move.fake)

    leaders = [actor for actor in actors if not isinstance(actor, Imitator)]
    for actor in leaders:
        put(actor, _plan(actor))
    if len(leaders) < len(actors):
        in_pool = Sheet.of(((actor.index, actor.acting) for actor in leaders), shape[:2], bool)
        peers = peers_of(Move(improve.array, fake.array), in_pool, neighbours)
        for actor in actors:
            if isinstance(actor, Imitator):
                put(actor, _imitated(actor, peers))
    for actor in leaders:
        if _anyone(actor) and (overrides(actor, "plan") or overrides(actor, "advance")):
            put(actor, _carried_out(actor, Move(*map(actor.index.vectors, (improve.array, fake.array)))))
    return Move(improve.array, fake.array)


def _plan(actor: Individual) -> Move:
    actor.step()
    belief = actor.perceive()
    actor.perceived = checked_belief(actor, belief) if overrides(actor, "perceive") else belief
    actor.acting = checked_acting(actor, actor.may_act(actor.perceived))
    if not _anyone(actor):
        return Move()
    plan = actor.plan(actor.perceived)
    return checked_move(actor, "plan", plan) if overrides(actor, "plan") else plan


def _imitated(actor: Imitator, peers: Peers) -> Move:
    own = _plan(actor)
    if not _anyone(actor):
        return own
    seen = Peers(Move(*map(actor.index.vectors, peers.plan)), actor.index.values(peers.present))
    move = actor.imitate(own, seen)
    if type(actor).imitate is not Imitator.imitate:
        move = checked_move(actor, "imitate", move)
    return _carried_out(actor, move)


def _carried_out(actor: Individual, move: Move) -> Move:
    """A best response keeps to the limits by itself. Any other move is made to."""
    if overrides(actor, "advance"):
        move = checked_move(actor, "advance", actor.advance(move))
    return feasible(move, actor.perceived.weights, actor.costs, actor.position)


def _anyone(actor: Individual) -> bool:
    return actor.vectorized or bool(actor.acting)
