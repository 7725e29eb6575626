"""What the panels show of a run."""

from copy import copy
from typing import NamedTuple

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, PerFeature
from gameable.core.counting import total
from gameable.core.rounds.record import Round
from gameable.model.checks import rule_concerns
from gameable.model.model import StrategicModel
from gameable.views.run_text import what_happened


class Watched(NamedTuple):
    """What shows only to someone who sees every round, as far back as they have."""

    # Of each round's movers, how many mostly improve and how many mostly fake. Few do only the one.
    ways: tuple[list[float], ...] = ()
    arrived: Column | int = 1  # the round in which each person took their place
    start: PerFeature | None = None  # their features then

    def after(self, record: Round) -> "Watched":
        start, arrived = record.people.arrivals.start, self.arrived
        if self.start is not None and record.parameters.renews:
            arrived = np.where((start != self.start).any(axis=-1)[0], record.number, arrived)
        improved, faked = record.response.improved, record.response.faked
        movers = (improved > 0) & (improved >= faked), faked > improved
        ways = [total(each, record.people.weight).item() for each in movers]
        return Watched((*self.ways, ways), arrived, start)


class Snapshot:
    """A run at the end of a round. It stays as it is while its model plays on, so any thread may draw it."""

    def __init__(self, model: StrategicModel, title: str = "", earlier: Watched | None = None) -> None:
        self._history = history = copy(model.history)
        self.title, self.setup, self.seed, self.round = title, model.setup, model.seed, model.round
        self.record, self.measures = history.latest, history.measures
        self.metrics, self.groups = history.metrics, history.groups
        self.summary = what_happened(model)
        self.rule_concerns = rule_concerns(model)
        self.watched = (earlier or Watched()).after(self.record)

    @property
    def people(self) -> pd.DataFrame:
        """Made on request, as most rounds are shown without it."""
        return self._history.people
