"""What touches Mesa's internals, or differs between its versions."""

import copy
import warnings
from collections.abc import Iterable
from typing import Any, Self

import mesa
import numpy as np
from mesa.discrete_space import Grid

from gameable.agents.member import Member
from gameable.agents.state import detached

# Before 3.4, batch_run counts steps from 0 and takes no seeds.
OLD_BATCH_RUN = tuple(int(part) for part in mesa.__version__.split(".")[:2]) < (3, 4)

_CLOCK = ("steps", "time", "_time", "running")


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

    def _blank_copy(self, rng: int) -> Self:
        """A copy with its own random generators and no agents, which shares all else until `copy_state`."""
        twin = copy.copy(self)
        LazyModel.__init__(twin, rng, self._first_spare_id - 2)
        twin.__dict__.update({name: value for name, value in vars(self).items() if name in _CLOCK})
        return twin

    def copy_state(self, real: Self, known: dict[int, Any]) -> None:
        """Takes copies of the attributes, tables and further agents of the `real` model. See `detached`."""
        self.datacollector = copy.copy(real.datacollector)
        known |= {id(real): self, id(real.random): self.random, id(real.rng): self.rng}
        known[id(real.datacollector)] = self.datacollector
        by_type = super(LazyModel, real).agents_by_type
        agents = [agent for kind in by_type if not issubclass(kind, Member) for agent in by_type[kind]]
        further = {id(agent): copy.copy(agent) for agent in agents if id(agent) not in known}
        known |= further
        # The model comes first, as Mesa copies a cell rightly only as a part of its space.
        shared = {name: value for name, value in vars(real).items() if vars(self)[name] is value}
        self.__dict__.update(detached(shared, known))
        self.datacollector.tables = detached(real.datacollector.tables, known)
        for agent in agents:
            twin = known[id(agent)]
            if id(agent) in further:
                twin.__dict__.update(detached(vars(agent), known))
            mesa.Model.register_agent(self, twin)
            twin.unique_id = agent.unique_id
        for grid in (each for each in known.values() if isinstance(each, Grid)):
            for cell in grid.all_cells:  # Mesa 3.3 gives each copy a class without the property layers
                cell.__class__ = grid.cell_klass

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
