"""Deciding which class of agent each person is."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from gameable.agents.individuals import BehavioralPerceiver, FirstMover, Imitator, Individual
from gameable.agents.subclasses import check_methods
from gameable.core.arrays import Column, PerPerson, total, whole_people
from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.core.people.population import People
from gameable.core.streams import Streams

BUILT_IN: tuple[type[Individual], ...] = (FirstMover, Imitator, BehavioralPerceiver)
ROLES = tuple(each.role for each in BUILT_IN)
_SHARES = ("imitator_share", "perceiver_share")


@dataclass(frozen=True)
class AgentMix:
    """The classes of a scenario. `own` pairs each of the user's with the share of its role that it takes."""

    own: tuple[tuple[type[Individual], float], ...] = ()
    institution: type | None = None  # the user's, if any

    @classmethod
    def from_classes(cls, agent_classes: Any, institution: type) -> Self:
        """`institution` is the built-in class, which users derive theirs from."""
        shares = _shares(agent_classes, institution)
        institutions = [each for each in shares if issubclass(each, institution)]
        if len(institutions) > 1:
            raise InputError("agent_classes lists two Institutions, and a model has one.")
        own = tuple((each, share) for each, share in shares.items() if each not in institutions)
        for each, _ in own:
            if each.role not in ROLES:
                raise InputError(
                    f"{each.__name__}.role must be one of {', '.join(ROLES)}, not {each.role!r}."
                )
            rivals = {other.__name__: share for other, share in own if other.role == each.role}
            if sum(rivals.values()) > 1 + 1e-9:
                raise InputError(
                    f"In agent_classes, {' and '.join(rivals)} take more than all of the role {each.role}. "
                    "Give each its share, as in {MyAgent: 0.5}."
                )
        return cls(own, *(each for each in institutions if each is not institution))

    @property
    def classes(self) -> tuple[type[Individual], ...]:
        return (*BUILT_IN, *(each for each, _ in self.own))

    @property
    def states(self) -> list[str]:
        """The names of those that the classes declare."""
        return list(dict.fromkeys(name for each, _ in self.own for name in each.states))

    @property
    def built_in(self) -> bool:
        return not self.own and self.institution is None

    def unused(self, parameters: Parameters) -> type[Individual] | None:
        """One of the user's classes whose role nobody has."""
        return next((each for each, _ in self.own if not parameters.has_role(each.role)), None)

    def assign(self, people: People, parameters: Parameters, streams: Streams) -> PerPerson:
        """Each person's place in `classes`, shaped (runs, people)."""
        roles = _roles(people, parameters, streams)
        kinds, taken = roles.copy(), dict.fromkeys(ROLES, 0.0)
        for kind, (each, share) in enumerate(self.own, start=len(BUILT_IN)):
            members = roles == ROLES.index(each.role)
            place, size = _places(members, streams.ranks("classes"))
            start, end = whole_people(taken[each.role], size), whole_people(taken[each.role] + share, size)
            kinds[members & (place >= start) & (place < end)] = kind
            taken[each.role] += share
        return kinds


def _shares(agent_classes: Any, institution: type) -> dict[Any, float]:
    """Each class that is listed, with its share."""
    if agent_classes is None:
        return {}
    listed = agent_classes if isinstance(agent_classes, Mapping | list | tuple) else [agent_classes]
    bases = Imitator, Individual, institution
    for each in listed:
        if not (isinstance(each, type) and issubclass(each, bases)):
            raise InputError(
                f"agent_classes takes subclasses of Individual or Institution, from Python; not {each!r:.80}."
            )
        check_methods(each, next(base for base in bases if issubclass(each, base)))
    shares = dict(listed) if isinstance(listed, Mapping) else dict.fromkeys(listed, 1.0)
    for each, share in shares.items():
        if not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise InputError(f"The share of {each.__name__} must be from 0 to 1, not {share!r}.")
    return shares


def _roles(people: People, parameters: Parameters, streams: Streams) -> PerPerson:
    """Imitators come from the front of a random order and perceivers from its end, so shares nest."""
    roles = np.zeros((len(streams.seeds), people.count), dtype=np.int16)
    if not (parameters.has_role("imitator") or parameters.has_role("perceiver")):
        return roles
    for members, own in by_group(people, parameters, roles.shape, _SHARES):
        place, size = _places(members, streams.ranks("roles"))
        roles[members & (place >= size - whole_people(own.perceiver_share, size))] = ROLES.index("perceiver")
        roles[members & (place < whole_people(own.imitator_share, size))] = ROLES.index("imitator")
    return roles


def by_group(
    people: People, parameters: Parameters, shape: tuple[int, int], by: tuple[str, ...] | None = None
) -> list[tuple[PerPerson, Parameters]]:
    """A mask and the parameters for each group with overrides (of those named in `by`), and for the rest."""
    parts, rest = [], np.ones(shape, dtype=bool)
    for group, overrides in (parameters.groups or {}).items():
        if any(by is None or name in by for name in overrides):
            members = np.broadcast_to(people.arrivals.group == people.source.groups.index(group), shape)
            parts.append((members, parameters.for_group(group)))
            rest &= ~members
    return [(members, own) for members, own in (*parts, (rest, parameters)) if members.any()]


def _places(members: PerPerson, ranks: PerPerson) -> tuple[PerPerson, Column | int]:
    """Each member's place among the members in the order of `ranks`, and how many members there are."""
    if members.all():
        return ranks, members.shape[-1]
    in_order = np.zeros(ranks.shape, dtype=bool)
    np.put_along_axis(in_order, ranks, members, axis=-1)
    return np.take_along_axis(in_order.cumsum(axis=-1) - 1, ranks, axis=-1), total(members)[:, None]
