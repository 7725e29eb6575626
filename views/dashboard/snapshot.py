"""What the panels show of a run."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import pandas as pd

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

    mostly_improve: int
    mostly_fake: int

    @classmethod
    def from_round(cls, record: Round) -> Self:
        improved, faked = record.response.improved, record.response.faked
        return cls(int(((improved > 0) & (improved >= faked)).sum()), int((faked > improved).sum()))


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
    ways: tuple[Ways, ...]  # of the latest rounds, as far back as they were watched
    _history: History

    @classmethod
    def from_model(cls, model: StrategicModel, title: str = "", earlier: Sequence[Ways] = ()) -> Self:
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
            ways=(*earlier, Ways.from_round(history.latest)),
            _history=history,
        )

    @property
    def round(self) -> int:
        return self.record.number

    @property
    def course(self) -> pd.DataFrame:
        """The metrics, and the `ways` if every round has them."""
        return self.metrics.join(pd.DataFrame(self.ways)) if len(self.ways) == self.round else self.metrics

    @property
    def people(self) -> pd.DataFrame:
        """Made on request, as most rounds are shown without it."""
        return self._history.people
