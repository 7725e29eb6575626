"""What touches Mesa's internals, or differs between its versions."""

import copy
import warnings
from collections import deque
from collections.abc import Iterable
from typing import Any, Self

import mesa
import numpy as np

from gameable.agents.member import Member

# Before 3.4, batch_run counts steps from 0 and takes no seeds.
OLD_BATCH_RUN = tuple(int(part) for part in mesa.__version__.split(".")[:2]) < (3, 4)

_CLOCK = ("steps", "time", "_time", "running")
_COPIED = list, dict, set, deque, np.ndarray, mesa.Agent


def split_keywords(kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The `seed` and the parameters among a model's `**kwargs`, which SolaraViz 3.3 needs to be called that.

    `seed` is kept out of the signature, where batch_run 3.5 would overwrite it. SolaraViz 3.5 adds an empty
    scenario of its own on Reset.
    """
    settings = {name: value for name, value in kwargs.items() if name != "seed"}
    if type(settings.get("scenario")).__module__.startswith("mesa."):
        del settings["scenario"]
    return kwargs.get("seed"), settings


class LazyModel(mesa.Model):
    """A model that makes an agent for each person only when someone asks for its agents.

    The Institution has the id 1, person k has the id k + 2, and any further agents follow them.
    """

    datacollector: mesa.DataCollector

    def __init__(self, rng: int, people: int) -> None:
        self._enrolled = True  # Mesa's own set-up may ask for the agents
        super().__init__(rng=rng)
        self._enrolled = False
        self._next_id, self._first_spare_id = 1, people + 2

    def individuals(self) -> Iterable[Member]:
        raise NotImplementedError

    def _copy_with(self, replaced: mesa.Agent, stand_in: mesa.Agent, rng: int) -> Self:
        """A copy with its own random generators, containers and tables, and agents other than people."""
        twin = copy.copy(self)
        LazyModel.__init__(twin, rng, self._first_spare_id - 2)
        known = {id(self): twin, id(replaced): stand_in}
        for name, value in vars(self).items():
            if name in _CLOCK or twin.__dict__[name] is value:
                twin.__dict__[name] = _detached(value, known)
        twin.datacollector = copy.copy(self.datacollector)
        twin.datacollector.tables = _detached(self.datacollector.tables, known)
        for kind, agents in super().agents_by_type.items():
            for agent in () if issubclass(kind, Member) else agents:
                mesa.Model.register_agent(twin, copied := _detached(agent, known))
                copied.unique_id = agent.unique_id
        return twin

    def register_agent(self, agent: mesa.Agent) -> None:
        # Mesa 3.3 would keep the model alive for ever through this counter.
        getattr(mesa.Agent, "_ids", {}).pop(self, None)
        if isinstance(agent, Member):
            person = agent.index.people
            agent.unique_id = person + 2 if isinstance(person, int) else 0
        else:
            super().register_agent(agent)
            agent.unique_id, self._next_id = self._next_id, max(self._next_id + 1, self._first_spare_id)

    @property
    def agents(self) -> Any:
        self._enrol()
        return super().agents

    @property
    def agent_types(self) -> Any:
        self._enrol()
        return super().agent_types

    @property
    def agents_by_type(self) -> Any:
        self._enrol()
        return super().agents_by_type

    def remove_all_agents(self) -> None:
        self._enrolled = True
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A removed agent")  # this is a clearing up
            super().remove_all_agents()

    def _enrol(self) -> None:
        if self._enrolled:
            return
        self._enrolled = True
        for agent in self.individuals():
            super().register_agent(agent)
            agent.unique_id = agent.person + 2


def _detached(value: Any, known: dict[int, Any]) -> Any:
    """Copies containers and agents at any depth. Other objects, which may be huge or open, are shared."""
    if id(value) in known or isinstance(value, Member) or not isinstance(value, _COPIED):
        return known.get(id(value), value)
    twin = known[id(value)] = copy.copy(value)
    parts = twin.__dict__ if isinstance(twin, mesa.Agent) else twin
    if isinstance(parts, dict | list):
        for key in parts if isinstance(parts, dict) else range(len(parts)):
            parts[key] = _detached(parts[key], known)
    return twin


class Collector(mesa.DataCollector):
    """Keeps people's records for every round with `track_people` or a reporter of the user's own.

    Otherwise it gives the latest on request, so that no agent is made for each person.
    """

    agent_reporters: dict[str, Any]
    model_vars: dict[str, list[Any]]
    _tracks = False
    _model: Any = None

    def __init__(self, model_reporters: dict[str, Any], agent_reporters: dict[str, Any]) -> None:
        super().__init__(model_reporters, agent_reporters)
        self._stock = dict(agent_reporters)

    def collect(self, model: Any) -> None:
        if not model.round:  # Mesa's models often collect in `__init__`, and there is no round to report yet
            return
        reporters, self._model = self.agent_reporters, model
        self._adopt_reporters()
        self._tracks |= model.parameters.track_people or reporters != self._stock
        self.agent_reporters = reporters if self._tracks else {}
        try:
            super().collect(model)
        finally:
            self.agent_reporters = reporters
        if self._tracks and reporters and OLD_BATCH_RUN:
            self._agent_records[model.steps - 1] = self._agent_records.pop(model.steps)

    def get_model_vars_dataframe(self) -> Any:
        self._adopt_reporters()
        return super().get_model_vars_dataframe()

    def _adopt_reporters(self) -> None:
        """Mesa has no public way to add a reporter, so users write into its dictionaries."""
        missed = [np.nan] * max(map(len, self.model_vars.values()), default=0)
        self.model_vars = {name: self.model_vars.get(name) or missed.copy() for name in self.model_reporters}
        for name, reporter in list(self.agent_reporters.items()):
            if not callable(reporter):
                self._new_agent_reporter(name, reporter)
        for kind, reporters in self.agenttype_reporters.items():
            for name, reporter in list(reporters.items()):
                if not callable(reporter):
                    self._new_agenttype_reporter(kind, name, reporter)

    def get_agent_vars_dataframe(self) -> Any:
        if self._tracks or self._model is None:
            return super().get_agent_vars_dataframe()
        self._agent_records = {0: list(self._record_agents(self._model))}
        try:
            return super().get_agent_vars_dataframe()
        finally:
            self._agent_records = {}

    def _record_agents(self, model: Any) -> Any:
        reporters = self.agent_reporters.values()
        people = (agent for agent in model.agents if isinstance(agent, Member))
        return ((model.steps, agent.unique_id, *(each(agent) for each in reporters)) for agent in people)
