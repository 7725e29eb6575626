"""The order in which people decide, and the checks on moves that are not best responses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gameable.agents.individuals import Imitator, Individual
from gameable.core.arrays import per_feature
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
        if _anyone(actor) and (_overrides(actor, "plan") or _overrides(actor, "advance")):
            put(actor, _carried_out(actor, Move(*map(actor.index.vectors, (improve.array, fake.array)))))
    return Move(improve.array, fake.array)


def _plan(actor: Individual) -> Move:
    actor.step()
    actor.perceived = actor.perceive()
    actor.acting = np.asarray(actor.may_act(actor.perceived), dtype=bool)[()]
    if not _anyone(actor):
        return Move()
    plan = actor.plan(actor.perceived)
    return _checked(actor, "plan", plan) if _overrides(actor, "plan") else plan


def _imitated(actor: Imitator, peers: Peers) -> Move:
    own = _plan(actor)
    if not _anyone(actor):
        return own
    seen = Peers(Move(*map(actor.index.vectors, peers.plan)), actor.index.values(peers.present))
    move = actor.imitate(own, seen)
    if type(actor).imitate is not Imitator.imitate:
        move = _checked(actor, "imitate", move)
    return _carried_out(actor, move)


def _carried_out(actor: Individual, move: Move) -> Move:
    """A best response keeps to the limits by itself. Any other move is made to."""
    if _overrides(actor, "advance"):
        move = _checked(actor, "advance", actor.advance(move))
    return feasible(move, actor.perceived.weights, actor.costs, actor.position)


def _anyone(actor: Individual) -> bool:
    return actor.vectorized or bool(actor.acting)


def _overrides(actor: Individual, method: str) -> bool:
    return getattr(type(actor), method) is not getattr(Individual, method)


def _checked(actor: Individual, method: str, move: Move | None) -> Move:
    """The move as two finite vectors, which are zero for those who may not act. None is no move."""
    features, name = len(actor.feature_names), f"{type(actor).__name__}.{method}"
    if not isinstance(move, Move | None):
        raise TypeError(f"{name} must return a gameable.Move or None, not a {type(move).__name__}.")
    parts = [np.asarray(part, dtype=float) for part in move or Move()]
    if any(part.ndim and part.shape[-1] not in (1, features) for part in parts):
        raise ValueError(f"{name} must return one number for each of the {features} numeric features.")
    acting = per_feature(actor.acting) & np.ones(features, dtype=bool)
    parts = [np.where(acting, part, 0.0) for part in parts]
    if not all(np.isfinite(part).all() for part in parts):
        raise ValueError(f"{name} returned a move that is not finite.")
    return Move(*parts)
