"""The Mesa model. One step is one round."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from gameable.agents.crowd import Crowd
from gameable.agents.individuals import Individual
from gameable.core.entry import first_people
from gameable.core.errors import InputError
from gameable.core.streams import Streams, checked_seed
from gameable.model.history import History
from gameable.model.measures import Measures, measure, metric_names
from gameable.model.mesa_base import Collector, LazyModel, split_keywords
from gameable.model.people_table import people_table, reported_columns
from gameable.model.setup import Setup, prepare
from gameable.model.ties import neighbours_of


class StrategicModel(LazyModel):
    """An Institution publishes a rule, and people respond to it.

    `setup` is a preset's name or a scenario file, and any parameter may be given as a keyword.
    `rng` is the seed. Without one, the scenario file's is used, or else a fresh one.
    """

    _measures: Measures
    _people: pd.DataFrame | None = None
    _begun = _stepping = _unrecorded = False

    def __init__(
        self, setup: Setup | str | Path | None = None, *, rng: int | None = None, **kwargs: Any
    ) -> None:
        seed, settings = split_keywords(kwargs)
        if seed is not None and rng is not None:
            raise InputError("Give the seed once, as rng.")
        prepared = prepare(setup, settings)
        if prepared is not setup:
            prepared.warn_of_idle()
        self.seed = checked_seed(
            next((each for each in (rng, seed, prepared.seed) if each is not None), None)
        )
        self._populate(prepared, (self.seed,))
        self.history = History()
        self.datacollector = Collector(
            {name: partial(_metric, name) for name in ("round", *metric_names(prepared))},
            {name: partial(_personal, name) for name in reported_columns(prepared)},
            track=self.parameters.track_people,
        )

    def step(self) -> None:
        with self._round():
            self.train()
            self.classify()
            self.adapt()
            self.reclassify()
            self._record()
            self.datacollector.collect(self)

    def run_model(self) -> None:
        """Play the rounds that are left."""
        while self.running:
            before = self.round
            self.step()
            if self.running and self.round == before:
                raise InputError(f"{type(self).__name__}.step played no round. Have it call super().step().")

    def train(self) -> None:
        """The Institution fits its rule to what it has seen, when a fit is due."""
        self._begin_round()
        self.institution.train(self.crowd)
        self.institution.step()

    def classify(self) -> None:
        """This round's applicants get their decisions and explanations."""
        self._begin_round()
        self._begun = False
        self.crowd.renew()
        self.crowd.classify()

    def adapt(self) -> None:
        """People plan, imitate and move."""
        self.crowd.adapt()

    def reclassify(self) -> None:
        """The same rule judges the new reports, and outcomes follow the real features."""
        self.crowd.reclassify()
        self._unrecorded = True

    @property
    def round(self) -> int:
        """The round being played, or the latest one; 0 before the first."""
        return self.crowd.round

    @property
    def measures(self) -> Measures:
        """Those of the latest round that has been reclassified."""
        if self._unrecorded:
            self._record()
        return self._measures

    @property
    def people(self) -> pd.DataFrame:
        """A row per person, as of the latest round, in the user's units."""
        if not (self._unrecorded or hasattr(self, "_measures")):
            raise InputError("No round has been played yet. Call step() or run_model() first.")
        facts = self.measures.facts
        if self._people is None:
            self._people = people_table(self.crowd, facts)
        return self._people

    def individuals(self) -> list[Individual]:
        return self.crowd.individuals()

    def _populate(self, setup: Setup, seeds: tuple[int, ...]) -> None:
        self.setup, self.parameters = setup, setup.parameters
        streams = Streams(seeds, int(self.parameters.n_people or 0), setup.memo)
        super().__init__(seeds[0], streams.people)
        self.institution = setup.cast.institution(self)
        if not hasattr(self.institution, "trained_in"):
            raise InputError(f"{type(self.institution).__name__}.__init__ must call super().__init__(model).")
        people = first_people(setup.source, self.parameters, streams)
        neighbours = neighbours_of(people, self.parameters, streams)
        self.crowd = Crowd(self.institution, people, self.parameters, streams, setup.cast, neighbours)
        self._columns: dict[str, list[Any]] = {}

    def _begin_round(self) -> None:
        """Called by `step`, or under a subclass's own `step` by the first stage that it plays."""
        if self._begun or self._stepping:
            return
        if self._unrecorded:
            self._record()
        self.crowd.round, self._begun = self.round + 1, True
        self.running = self.round < self.parameters.rounds

    @contextmanager
    def _round(self) -> Iterator[None]:
        self._begin_round()
        self._stepping = True
        try:
            yield
        except BaseException:
            self.running = False  # a round that fails is the last
            raise
        finally:
            self._begun = self._stepping = False

    def _record(self) -> None:
        self._people, self._columns, self._unrecorded = None, {}, False
        self._measures = measure(self.crowd)
        self._remember()

    def _remember(self) -> None:
        self.history.record(self.crowd, self._measures)


def _metric(name: str, model: StrategicModel) -> float:
    return model.round if name == "round" else model.measures.overall[name].item()


def _personal(name: str, agent: Any) -> Any:
    if not isinstance(agent, Individual):
        return None
    model = agent.model
    people = model.people
    if name not in model._columns:
        model._columns[name] = people[name].tolist()
    return model._columns[name][agent.person]
