"""What a user's agents remember: declared states, a fresh start for newcomers, and copies for rehearsals."""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from gameable.core.arrays import Column, Index, PerPerson
from gameable.core.errors import InputError

if TYPE_CHECKING:
    from gameable.agents.member import Member

Agent = TypeVar("Agent", bound="Member")

# The attributes that tie an agent to its model or last for one round. All others are its state.
_NOT_STATE = {"crowd", "index", "parameters", "model", "unique_id", "pos", "in_cohort"}
_NOT_STATE |= {"acting", "perceived", "planned", "_priced"}


class _DeclaredState:
    """An entry of `states`. A cohort holds an array, in which the agents for its people read and write."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, agent: "Member | None", owner: type) -> Any:
        if agent is None:
            return self
        return from_cohort(agent, self.name) if agent.in_cohort else agent.__dict__[self.name]

    def __set__(self, agent: "Member", value: Any) -> None:
        if agent.in_cohort:
            cohort, place = agent.crowd.actor_of(agent.index.people)
            values = cohort.__dict__[self.name]
            wide_enough = np.result_type(values, np.asarray(value))
            values = cohort.__dict__[self.name] = values.astype(wide_enough, copy=False)
            values.flat[place] = value
        elif shape := agent.cohort_shape:
            agent.__dict__[self.name] = np.full(np.broadcast_shapes(np.shape(value), shape), value)
        else:
            agent.__dict__[self.name] = value


def declare_states(cls: "type[Member]") -> None:
    """Adds the `states` of a class's bases to its own, and makes an attribute of each."""
    if not isinstance(cls.states, Mapping):
        raise InputError(f'{cls.__name__}.states must give first values, as in {{"refusals": 0}}.')
    cls.states = {
        name: first for base in cls.__mro__[::-1] for name, first in vars(base).get("states", {}).items()
    }
    for name, first in cls.states.items():
        if name in _NOT_STATE or not isinstance(getattr(cls, name, _DeclaredState(name)), _DeclaredState):
            raise InputError(f"{cls.__name__} already has an attribute {name!r}. Rename the state.")
        if cls.vectorized and not np.isscalar(first):
            raise InputError(f"In a cohort, the state {name!r} must start as one number, flag or word.")
        setattr(cls, name, _DeclaredState(name))


def from_cohort(agent: "Member", name: str) -> Any:
    """One person's part of an attribute of the cohort that acts for them."""
    cohort, place = agent.crowd.actor_of(agent.index.people)
    part = _picked(getattr(cohort, name), cohort.cohort_shape, place)
    return part.item() if isinstance(part, np.generic) else part


def welcome_newcomers(agent: "Member", arriving: PerPerson) -> None:
    """Gives a fresh state to those of the agent's people who are `arriving`."""
    new = np.broadcast_to(agent.index.values(arriving), agent.cohort_shape)
    if new.all():
        # The same object starts again, as Mesa's lists and the user's spaces hold it.
        old = vars(agent)
        agent.__dict__ = {name: old[name] for name in ("in_cohort", "_mesa_cell") if name in old}
        agent.start_in(old["crowd"], old["index"])
        agent.pos = old["pos"]
    elif new.any():
        fresh = type(agent).joining(agent.crowd, agent.index)
        fresh.own_prices = {name: getattr(fresh.costs, name) for name in agent.own_prices}
        for name, value in _state(agent).items():
            agent.__dict__[name] = _renewed(value, getattr(fresh, name, value), new)


def twin_of(agent: Agent, crowd: Any, index: Index) -> Agent:
    """A copy for an `index` into the crowd. It shares the agent's state until it is given its own."""
    twin = copy.copy(agent)
    twin.__dict__.update(crowd=crowd, model=crowd.model, index=index, _priced=None)
    return twin


def state_for(twin: "Member", agent: "Member", places: Column) -> dict[str, Any]:
    """The agent's state. Of a cohort's, it is the part for the twin's people, who are in these `places`."""
    state, shape = _state(agent), agent.cohort_shape
    return _picked(state, shape, places.reshape(twin.cohort_shape)) if shape else state


def detached(value: Any, known: dict[int, Any]) -> Any:
    """A deep copy, in which what is `known` by its `id` stands in. What cannot be copied is shared."""
    size = len(known)
    try:
        return copy.deepcopy(value, known)
    except TypeError:  # it holds an open file, a lock or the like
        while len(known) > size:  # forget the copies that are half made
            known.popitem()
    if not isinstance(value, dict | list):
        return value
    twin = known[id(value)] = copy.copy(value)
    known.setdefault(id(known), []).append(value)  # as `deepcopy` does, so that its `id` is not reused
    for key in value if isinstance(value, dict) else range(len(value)):
        twin[key] = detached(value[key], known)
    return twin


def _state(agent: "Member") -> dict[str, Any]:
    return {name: value for name, value in vars(agent).items() if name not in _NOT_STATE}


def _people_axes(value: Any, shape: tuple[int, ...]) -> int:
    """How many of the value's first axes run over a cohort of this `shape`; 0 if it is common to all."""
    axes = value.shape if isinstance(value, np.ndarray) else ()
    return len(shape) if axes[: len(shape)] == shape else int(axes[:1] == (np.prod(shape),))


def _renewed(old: Any, fresh: Any, new: PerPerson) -> Any:
    """Numbers, and arrays or lists over the people, are personal. The rest belongs to the whole cohort."""
    if isinstance(old, dict) and isinstance(fresh, dict):
        return {key: _renewed(each, fresh.get(key, each), new) for key, each in old.items()}
    if isinstance(old, list) and isinstance(fresh, list) and len(old) == len(fresh) == new.size:
        return [fresh[place] if arrives else old[place] for place, arrives in enumerate(new.flat)]
    if not all(np.isscalar(each) or isinstance(each, np.ndarray) for each in (old, fresh)):
        return old
    larger = max(np.asarray(old), np.asarray(fresh), key=np.size)
    if axes := _people_axes(larger, new.shape):
        return np.where(new.reshape(larger.shape[:axes] + (1,) * (larger.ndim - axes)), fresh, old)
    return np.where(new, fresh, old) if larger.size == 1 and old != fresh else old


def _picked(value: Any, shape: tuple[int, ...], places: PerPerson) -> Any:
    """The part of a cohort's `value` that belongs to the people in some places, or in one."""
    if isinstance(value, dict):
        picked = copy.copy(value)
        for key, each in value.items():
            picked[key] = _picked(each, shape, places)
        return picked
    if isinstance(value, list) and len(value) == np.prod(shape):
        # Copies, as a person may be there several times.
        return [copy.copy(value[place]) for place in places.flat] if places.ndim else value[places]
    if not (axes := _people_axes(value, shape)):
        return value
    by_person = value.reshape(-1, *value.shape[axes:])
    return by_person[places.ravel() if places.ndim and axes < len(shape) else places]
