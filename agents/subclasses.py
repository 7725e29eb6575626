"""Checks on users' subclasses, so that a mistake is named where it is made."""

import inspect
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gameable.core.arrays import PerFeature, PerPerson
from gameable.core.beliefs.belief import Belief
from gameable.core.errors import InputError
from gameable.core.moves.move import Move

if TYPE_CHECKING:
    from gameable.agents.individuals import Individual


_OF_PEOPLE = ("perceive", "weigh", "may_act", "plan", "imitate", "advance")
_OF_INSTITUTIONS = ("learn", "anticipate", "classify", "explain", "detect")


def check_methods(cls: type, built_in: type) -> None:
    """Refuses a class whose methods cannot be called as those of the class that it derives from."""
    for name in ("__init__", "step", *(_OF_PEOPLE if hasattr(built_in, "plan") else _OF_INSTITUTIONS)):
        if hasattr(built_in, name) and inspect.isfunction(method := inspect.getattr_static(cls, name)):
            arguments = inspect.signature(getattr(built_in, name)).parameters
            try:
                inspect.signature(method, follow_wrapped=False).bind(*arguments)
            except TypeError:
                hint = " Give it settings as class attributes." if name == "__init__" else ""
                raise InputError(
                    f"Write {cls.__name__}.{name} as {name}({', '.join(arguments)}), "
                    f"which is how the model calls it.{hint}"
                ) from None


def checked_weights(actor: "Individual", weighed: object) -> PerFeature:
    what = f"The weights from {type(actor).__name__}.weigh"
    weights = _vectors(actor, weighed, what)
    if not np.isfinite(weights).all():
        raise ValueError(f"{what} are not finite.")
    return weights


def checked_belief(actor: "Individual", belief: object) -> Belief:
    name = f"{type(actor).__name__}.perceive"
    if not isinstance(belief, Belief):
        raise TypeError(f"{name} must return a gameable.Belief, not {belief!r:.60}.")
    weights = _vectors(actor, belief.weights, f"The weights from {name}")
    threshold = _per_person(actor, belief.threshold, float, f"The threshold from {name}")
    if not np.isfinite(weights).all() or np.isnan(threshold).any():
        raise ValueError(f"{name} returned a belief that is not finite.")
    return actor.told._replace(weights=weights, threshold=threshold, directed=belief.directed)


def checked_explanation(institution: object, told: object, true: Belief, people: int) -> Belief:
    """With the axes of a single run, which a user may leave out."""
    name = f"{type(institution).__name__}.explain"
    if not isinstance(told, Belief):
        raise TypeError(f"{name} must return a gameable.Belief, not {told!r:.60}.")
    features = true.weights.shape[-1]
    weights, threshold = np.array(told.weights, float, ndmin=3), np.array(told.threshold, float, ndmin=2)
    weights_fit = weights.shape in ((1, 1, features), (1, people, features)) and np.isfinite(weights).all()
    if not weights_fit or threshold.shape not in ((1, 1), (1, people)) or np.isnan(threshold).any():
        raise ValueError(
            f"{name} must give {features} finite weights and a threshold, for everyone or for each person."
        )
    return true._replace(weights=weights, threshold=threshold, directed=told.directed)


def checked_acting(actor: "Individual", acting: Any) -> PerPerson:
    return _per_person(actor, acting, bool, f"The answer of {type(actor).__name__}.may_act")


def checked_move(actor: "Individual", method: str, move: object, planned: Move) -> Move:
    """The move as two finite vectors, which are zero for those who may not act. A plan of None is no move."""
    name = f"{type(actor).__name__}.{method}"
    if move is None and method != "plan":
        raise TypeError(f"{name} returned nothing. Return the move, or gameable.Move() to stay.")
    if not isinstance(move, Move | None):
        raise TypeError(f"{name} must return a gameable.Move, not a {type(move).__name__}.")
    move = (move or Move()).completed_from(planned)
    improve, fake = (_vectors(actor, part, f"Each part of the move from {name}") for part in move)
    move = replace(move, improve=improve, fake=fake).where(actor.acting)
    if not all(np.isfinite(part).all() for part in move):
        raise ValueError(f"{name} returned a move that is not finite.")
    return move


def _vectors(actor: "Individual", value: object, what: str) -> PerFeature:
    """A number for each feature, where one number stands for all."""
    features, array = len(actor.feature_names), np.asarray(value)
    too_deep = array.ndim > 1 and not actor.vectorized and array.size != array.shape[-1]
    if array.dtype.kind not in "biuf" or too_deep or array.shape[-1:] not in ((), (1,), (features,)):
        raise ValueError(
            f"{what} must be one number for each of the {features} numeric features, not {value!r:.60}."
        )
    array = array.astype(float, copy=False)
    return array if array.shape[-1:] == (features,) else array * np.ones(features)


def _per_person(actor: "Individual", value: Any, kind: type, what: str) -> PerPerson:
    if value is None or (not actor.vectorized and np.size(value) != 1):
        raise TypeError(f"{what} must be one {kind.__name__} for each person, not {value!r:.60}.")
    values: PerPerson = np.asarray(value, dtype=kind)
    return (values if actor.vectorized else values.reshape(()))[()]
