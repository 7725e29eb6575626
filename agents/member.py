"""An agent as a window on the crowd's arrays."""

import copy
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import mesa
import numpy as np

from gameable.agents.state import declare_states, from_cohort
from gameable.core.arrays import Column, Index, PerFeature, PerPerson, Term
from gameable.core.beliefs.belief import Belief
from gameable.core.errors import InputError
from gameable.core.moves.costs import Costs
from gameable.core.moves.move import Move
from gameable.core.parameters import Parameters
from gameable.core.rounds.decisions import Decision

if TYPE_CHECKING:
    from gameable.agents.crowd import Crowd


class _Replaceable:
    """A property in whose place a subclass may keep an attribute of its own."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self.read, self.__doc__ = read, read.__doc__

    def __get__(self, agent: object, owner: type) -> Any:
        return self if agent is None else self.read(agent)


class Member(mesa.Agent):
    """One person, or a cohort with the same class and parameters.

    Features are in model coordinates. Shapes are given for one person; a cohort's have leading axes,
    which may have length 1.

    Attributes
    ----------
    parameters : Parameters
        The scenario's, with the overrides of this person's group.
    """

    vectorized: ClassVar[bool] = True
    states: ClassVar[Mapping[str, Any]] = {}
    crowd: "Crowd"
    index: Index
    parameters: Parameters
    in_cohort = False  # this agent only shows a person, for whom a cohort acts
    own_prices: Mapping[str, Any] = {}  # the terms of `costs` that a subclass has changed
    _priced: tuple[object, Parameters, Costs] | None = None  # the usual costs, and what they follow from

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.vectorized = vars(cls).get("vectorized", False)
        declare_states(cls)

    @classmethod
    def joining(cls, crowd: Any, index: Index, *, in_cohort: bool = False) -> Self:
        """A new agent for these people."""
        member = cls.__new__(cls)
        member.in_cohort = in_cohort
        member.start_in(crowd, index)
        return member

    def start_in(self, crowd: "Crowd", index: Index) -> None:
        # All this comes before `__init__`, so that a subclass's own can already read it.
        self.crowd, self.index, self.parameters = crowd, index, crowd.parameters_of(index)
        if self.in_cohort:  # the cohort has set up the state
            mesa.Agent.__init__(self, crowd.model)
            return
        for name, first in self.states.items():
            setattr(self, name, copy.deepcopy(first))
        self.__init__(crowd.model)  # type: ignore[misc]
        name = type(self).__name__
        if self.crowd is not crowd or self.index is not index:
            raise InputError(f"{name} sets `crowd` or `index`, which the model uses. Rename yours.")
        if not hasattr(self, "model"):
            raise InputError(f"{name}.__init__ must call super().__init__(model).")

    def __init__(self, model: Any) -> None:
        if not hasattr(self, "crowd"):
            raise InputError(
                f"The model makes its own people. Give it agent_classes={type(self).__name__}, and n_people."
            )
        super().__init__(model)

    def __getattr__(self, name: str) -> Any:
        return from_cohort(self, name) if self.in_cohort else super().__getattribute__(name)

    def __deepcopy__(self, known: dict[int, Any]) -> Self:
        """In what is copied for a rehearsal, the rehearsing crowd says who stands in for this agent."""
        if stand_in := getattr(known.get(id(self.crowd)), "stand_in", None):
            return stand_in(self)
        twin = known[id(self)] = copy.copy(self)
        twin.__dict__.update(copy.deepcopy(vars(self), known))
        return twin

    def remove(self) -> None:
        """Takes the agent out of Mesa's lists, while the person stays in the arrays."""
        if self in self.model.agents:
            warnings.warn(
                "A removed agent leaves model.agents, but the person still applies and is counted. Use "
                "`turnover` to replace people, or override `may_act` to keep some still.",
                stacklevel=2,
            )
        super().remove()

    @property
    def person(self) -> Column | int:
        """int: The person's number, which is their row in `people`."""
        return self.crowd.numbers(self.index)

    @property
    def cohort_shape(self) -> tuple[int, ...]:
        """tuple: The shape of a value for each person; () for one person."""
        return self.crowd.shape if self.index.people is None else np.shape(self.index.people)

    @_Replaceable
    def neighbours(self) -> Column | list[Column]:
        """ndarray: The numbers of those whom the person sees. A cohort has a list, with one for each."""
        person, seen_by = self.person, self.crowd.seen_by
        return [seen_by(each) for each in np.ravel(person)] if np.ndim(person) else seen_by(int(person))

    @_Replaceable
    def payoff(self) -> PerPerson:
        """float: The last round's payoff; 0 for someone who has just arrived."""
        return self.index.values(self.crowd.payoff) + np.zeros(self.cohort_shape)

    @property
    def feature_names(self) -> tuple[Any, ...]:
        """tuple: The numeric features, in the order of every vector."""
        return self.crowd.people.source.schema.names

    @property
    def group(self) -> Any:
        """object: The name of the person's group, or None if the scenario has no groups."""
        people = self.crowd.people
        if people.arrivals.group is None:
            return None
        return np.array(people.source.groups, dtype=object)[self.index.values(people.arrivals.group)]

    @property
    def start(self) -> PerFeature:
        """ndarray of shape (features,): The features on arrival. Read-only."""
        return _read_only(self.index.vectors(self.crowd.people.arrivals.start))

    @property
    def real(self) -> PerFeature:
        """ndarray of shape (features,): The true features, with all improvement so far. Read-only."""
        return _read_only(self.index.vectors(self.crowd.people.real))

    @property
    def reported(self) -> PerFeature:
        """ndarray of shape (features,): What the Institution sees: `real` plus any fake. Read-only."""
        return _read_only(self.index.vectors(self.crowd.people.reported))

    @property
    def qualified(self) -> PerPerson:
        """bool: Whether the person's outcome is the good one."""
        return self.index.values(self.crowd.people.qualified)

    @property
    def accepted_before(self) -> PerPerson:
        """bool: This round's first decision; False before round 1."""
        return self._verdict(getattr(self.crowd, "first", None))

    @property
    def accepted(self) -> PerPerson:
        """bool: The latest decision; False before round 1."""
        return self._verdict(self.crowd.latest)

    @property
    def told(self) -> Belief:
        """Belief: The Institution's explanation, before noise and bias."""
        told = self.crowd.so_far("message").account.part(self.index)
        return told._replace(weights=_read_only(told.weights))

    @property
    def belief(self) -> Belief:
        """Belief: What the person believed when they last planned."""
        response, index = self.crowd.response_of(self.index)
        return response.beliefs.part(index)

    @property
    def move(self) -> Move:
        """Move: The person's latest move; none for someone who has just arrived."""
        response, index = self.crowd.response_of(self.index)
        return response.move.select(index.vectors).where(~self.index.values(self.crowd.just_arrived))

    @property
    def costs(self) -> Costs:
        """Costs: What moves cost this person. A subclass may assign others, and is then charged by those."""
        own = from_cohort(self, "own_prices") if self.in_cohort else self.own_prices
        return replace(self._usual_costs(), **own) if own else self._usual_costs()

    @costs.setter
    def costs(self, costs: Costs) -> None:
        if self.in_cohort:
            raise InputError(
                f"This {type(self).__name__} is one of a cohort, and cannot have costs of its own. List a "
                "subclass that is not `vectorized` in `agent_classes`."
            )
        # Only the changes are kept, so that the other terms still follow the parameters.
        usual = vars(self._usual_costs())
        self.own_prices = {name: term for name, term in vars(costs).items() if term is not usual[name]}

    def _usual_costs(self) -> Costs:
        traits, priced = self.crowd.people.traits, self._priced
        if priced is None or priced[0] is not traits or priced[1] is not self.parameters:
            costs = Costs.from_parameters(self.parameters, traits).select(self.index.values)
            priced = self._priced = traits, self.parameters, costs
        return priced[2]

    def setting(self, name: str) -> Term:
        """A numeric parameter, shaped for these people where a sweep gives several values at once."""
        return self.index.values(getattr(self.parameters, name))

    def normal(self, stream: str) -> PerPerson:
        """As `uniform`, for a standard normal draw."""
        return self.index.values(self.crowd.streams.normal(stream, self.crowd.round))

    def uniform(self, stream: str) -> PerPerson:
        """A draw from [0, 1) for each person, the same throughout a round and in every cell of a sweep.

        `stream` is any name. Streams of different names are independent.
        """
        return self.index.values(self.crowd.streams.uniform(stream, self.crowd.round))

    def _verdict(self, decision: Decision | None) -> PerPerson:
        if decision is None:
            return self.index.values(np.zeros((1, self.crowd.people.count), dtype=bool))
        return self.index.values(decision.accepted)


def _read_only(array: PerFeature) -> PerFeature:
    """State changes only by moves. Writing to it would do nothing, or reach the runs that share it."""
    view = array.view()
    view.flags.writeable = False
    return view
