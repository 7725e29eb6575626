"""What the panels show of a run."""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, PerFeature
from gameable.core.counting import total
from gameable.core.rounds.metrics import Measures
from gameable.core.rounds.record import Round
from gameable.data.tables.checks import Concern
from gameable.model.checks import rule_concerns
from gameable.model.history import History
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup
from gameable.views.run_text import what_happened


class Ways(NamedTuple):
    """A round's movers, by the longer part of their move. Most who improve also fake the last hair."""

    mostly_improve: float
    mostly_fake: float

    @classmethod
    def from_round(cls, record: Round) -> Self:
        improved, faked = record.response.improved, record.response.faked
        ways = (improved > 0) & (improved >= faked), faked > improved
        return cls(*(total(each, record.people.weight).item() for each in ways))


class Watched(NamedTuple):
    """What shows only to someone who sees every round, as far back as they have."""

    ways: tuple[Ways, ...] = ()
    arrived: Column | int = 1  # the round in which each person took their place
    start: PerFeature | None = None  # their features then

    def after(self, record: Round) -> "Watched":
        start, arrived = record.people.arrivals.start, self.arrived
        if self.start is not None and record.parameters.renews:
            arrived = np.where((start != self.start).any(axis=-1)[0], record.number, arrived)
        return Watched((*self.ways, Ways.from_round(record)), arrived, start)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A run at the end of a round. It stays as it is while its model plays on, so any thread may draw it."""

    title: str
    setup: Setup
    seed: int
    record: Round
    measures: Measures
    metrics: pd.DataFrame
    groups: pd.DataFrame
    summary: str
    rule_concerns: tuple[Concern, ...]
    watched: Watched
    _history: History

    @classmethod
    def from_model(cls, model: StrategicModel, title: str = "", earlier: Watched | None = None) -> Self:
        history = copy(model.history)
        return cls(
            title=title,
            setup=model.setup,
            seed=model.seed,
            record=history.latest,
            measures=history.measures,
            metrics=history.metrics,
            groups=history.groups,
            summary=what_happened(model),
            rule_concerns=rule_concerns(model),
            watched=(earlier or Watched()).after(history.latest),
            _history=history,
        )

    @property
    def round(self) -> int:
        return self.record.number

    @property
    def course(self) -> pd.DataFrame:
        """The metrics, and the `ways` if every round has them."""
        ways = self.watched.ways
        return self.metrics.join(pd.DataFrame(ways)) if len(ways) == self.round else self.metrics

    @property
    def people(self) -> pd.DataFrame:
        """Made on request, as most rounds are shown without it."""
        return self._history.people
