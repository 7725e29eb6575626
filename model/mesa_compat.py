"""What touches Mesa's internals, or differs between its versions."""

import warnings
from collections.abc import Iterable
from typing import Any

import mesa

from gameable.agents.member import Member

# Before 3.4, batch_run counts steps from 0 and takes no seeds.
OLD_BATCH_RUN = tuple(int(part) for part in mesa.__version__.split(".")[:2]) < (3, 4)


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

    def __init__(self, rng: int, people: int) -> None:
        self._enrolled = True  # Mesa's own set-up may ask for the agents
        super().__init__(rng=rng)
        self._enrolled = False
        self._next_id, self._first_spare_id = 1, people + 2

    def individuals(self) -> Iterable[Member]:
        raise NotImplementedError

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
    """Keeps people's records for every round if `track_people`, and else gives the latest on request."""

    agent_reporters: dict[str, Any]

    def __init__(
        self, model_reporters: dict[str, Any], agent_reporters: dict[str, Any], *, track: bool
    ) -> None:
        super().__init__(model_reporters, agent_reporters)
        self._track = track
        self._model: Any = None

    def collect(self, model: Any) -> None:
        reporters, self._model = self.agent_reporters, model
        self.agent_reporters = reporters if self._track else {}
        try:
            super().collect(model)
        finally:
            self.agent_reporters = reporters
        if self._track and OLD_BATCH_RUN:
            self._agent_records[model.steps - 1] = self._agent_records.pop(model.steps)

    def get_agent_vars_dataframe(self) -> Any:
        if self._track or self._model is None:
            return super().get_agent_vars_dataframe()
        self._agent_records = {0: list(self._record_agents(self._model))}
        try:
            return super().get_agent_vars_dataframe()
        finally:
            self._agent_records = {}

    def _record_agents(self, model: Any) -> Any:
        people = range(2, model.crowd.people.count + 2)
        return (record for record in super()._record_agents(model) if record[1] in people)
