"""An agent as a window on the crowd's arrays."""

import warnings
from typing import Any, Protocol, Self, TypeVar

import mesa
import numpy as np

from gameable.core.arrays import Column, Index, PerFeature, PerPerson, Term
from gameable.core.beliefs.belief import Belief
from gameable.core.errors import InputError
from gameable.core.moves.costs import Costs
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.parameters import Parameters
from gameable.core.people.population import People
from gameable.core.rounds.decisions import Decision
from gameable.core.rounds.disclosure import Message
from gameable.core.rounds.record import Response
from gameable.core.rules.rule import Rule
from gameable.core.streams import Streams

Part = TypeVar("Part")


class CrowdState(Protocol):
    """What an agent may read of its crowd. The parts of a round are None until first made."""

    model: Any
    institution: Any
    people: People
    streams: Streams
    round: int
    numbers: Column | None
    first: Decision | None
    latest: Decision | None
    message: Message | None
    response: Response | None


class Member(mesa.Agent):
    """One person, or a cohort with the same class and parameters.

    Features are in model coordinates. Shapes are given for one person; a cohort's have leading axes,
    which may have length 1.

    Attributes
    ----------
    parameters : Parameters
        The scenario's, with the overrides of this person's group.
    """

    crowd: CrowdState
    index: Index
    parameters: Parameters  # with the overrides of this person's group
    acting: PerPerson | np.bool_ = np.True_  # what `may_act` answered, for `plan` to read
    perceived: Belief  # what `perceive` answered
    _own_costs: Costs | None = None
    _usual: tuple[Any, Costs] | None = None

    @classmethod
    def of(cls, crowd: CrowdState, index: Index, parameters: Parameters) -> Self:
        # Bound before `__init__`, so that a subclass's own can already read the person's attributes.
        member = cls.__new__(cls)
        member.crowd, member.index, member.parameters = crowd, index, parameters
        member.__init__(crowd.model)  # type: ignore[misc]
        if member.crowd is not crowd or member.index is not index:
            raise InputError(f"{cls.__name__} sets `crowd` or `index`, which the model uses. Rename yours.")
        if not hasattr(member, "model"):
            raise InputError(f"{cls.__name__}.__init__ must call super().__init__(model).")
        return member

    def __init__(self, model: Any) -> None:
        if not hasattr(self, "crowd"):
            raise InputError(
                f"The model makes its own people. Give it agent_classes={type(self).__name__}, and n_people."
            )
        super().__init__(model)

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
        place = np.arange(self.crowd.people.count) if self.index.people is None else self.index.people
        return place if self.crowd.numbers is None else self.crowd.numbers[place]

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
    def position(self) -> Position:
        """Position: The real features, with their limits and missing cells."""
        return self.crowd.people.position_of(self.index)

    @property
    def qualified(self) -> PerPerson:
        """bool: Whether the person's outcome is the good one."""
        return self.index.values(self.crowd.people.qualified)

    @property
    def accepted_before(self) -> PerPerson:
        """bool: This round's first decision; False before round 1."""
        return self._verdict(self.crowd.first)

    @property
    def accepted(self) -> PerPerson:
        """bool: The latest decision; False before round 1."""
        return self._verdict(self.crowd.latest)

    @property
    def rule(self) -> Rule:
        """Rule: The Institution's rule in force."""
        return self.crowd.institution.rule

    @property
    def _message(self) -> Message:
        return _made(self.crowd.message)

    @property
    def told(self) -> Belief:
        """Belief: The Institution's explanation, before noise and bias."""
        told = self._message.account.part(self.index)
        return told._replace(weights=_read_only(told.weights))

    @property
    def belief(self) -> Belief:
        """Belief: What the person believed when they last planned."""
        return _made(self.crowd.response).beliefs.part(self.index)

    @property
    def move(self) -> Move:
        """Move: The person's latest move."""
        return _made(self.crowd.response).move.select(self.index.vectors)

    @property
    def costs(self) -> Costs:
        """Costs: What moves cost this person. A subclass may assign others, and is then charged by those."""
        return self._own_costs or self.usual_costs

    @costs.setter
    def costs(self, costs: Costs) -> None:
        self._own_costs = costs

    @property
    def usual_costs(self) -> Costs:
        """Costs: Those of the person's group, and of their own traits, which a newcomer does not inherit."""
        traits = self.crowd.people.traits
        if self._usual is None or self._usual[0] is not traits:
            self._usual = traits, Costs.of(self.parameters, traits).select(self.index.values)
        return self._usual[1]

    @property
    def _responsive(self) -> PerPerson | np.bool_:
        """bool: Whether the person responds at all, under `responsive_share`."""
        draws = self.crowd.people.traits.get("responsiveness")
        return np.True_ if draws is None else self.index.values(draws) < self.setting("responsive_share")

    def setting(self, name: str) -> Term:
        """A numeric parameter, shaped for these people where a sweep gives several values at once."""
        return self.index.values(getattr(self.parameters, name))

    def normal(self, stream: str) -> PerPerson:
        """A standard normal draw for this person and round, the same in every cell of a sweep.

        Parameters
        ----------
        stream : str
            Any name. Streams of different names are independent.

        Returns
        -------
        float or ndarray
            One draw for each person. Asking again within a round gives the same one.
        """
        return self.index.values(self.crowd.streams.normal(stream, self.crowd.round))

    def uniform(self, stream: str) -> PerPerson:
        """A draw from [0, 1) for this person and round, the same in every cell of a sweep.

        Parameters
        ----------
        stream : str
            Any name. Streams of different names are independent.

        Returns
        -------
        float or ndarray
            One draw for each person. Asking again within a round gives the same one.
        """
        return self.index.values(self.crowd.streams.uniform(stream, self.crowd.round))

    def as_vectors(self, value: Any, what: str) -> PerFeature:
        """A user's `value` with a number for each feature, where one number stands for all."""
        features = len(self.feature_names)
        array = np.asarray(value)
        too_deep = array.ndim > 1 and isinstance(self.index.people, int) and array.size != array.shape[-1]
        if array.dtype.kind not in "biuf" or too_deep or array.shape[-1:] not in ((), (1,), (features,)):
            raise ValueError(
                f"{what} must be one number for each of the {features} numeric features, not {value!r:.60}."
            )
        array = array.astype(float, copy=False)
        return array if array.shape[-1:] == (features,) else array * np.ones(features)

    def _verdict(self, decision: Decision | None) -> PerPerson:
        if decision is None:
            return self.index.values(np.zeros((1, self.crowd.people.count), dtype=bool))
        return self.index.values(decision.accepted)


def _made(part: Part | None) -> Part:
    if part is None:
        raise AttributeError("Nobody has been told a rule or has moved yet. Call model.step() first.")
    return part


def _read_only(array: PerFeature) -> PerFeature:
    """State changes only by moves. Writing to it would do nothing, or reach the runs that share it."""
    view = array.view()
    view.flags.writeable = False
    return view
