"""What one run gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from gameable.core.parameters import Parameters
from gameable.model.assumptions import assumptions
from gameable.model.course import FIXED, Course, judge
from gameable.model.setup import Setup
from gameable.model.simulation import StrategicModel


@dataclass(frozen=True, eq=False)
class Result:
    """The tables of a model that has played its rounds. Each is made when first asked for."""

    model: StrategicModel

    @property
    def parameters(self) -> Parameters:
        return self.model.parameters

    @property
    def seed(self) -> int:
        return self.model.seed

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided in reading the table, and which settings had no effect."""
        return self.model.setup.notes

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What is taken for granted about a table: that improving is causal, and whatever was inferred."""
        return assumptions(self.model.setup)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row per round."""
        return self.model.datacollector.get_model_vars_dataframe()

    @property
    def people(self) -> pd.DataFrame:
        """A row per person, at the end of the run."""
        return self.model.people

    @cached_property
    def groups(self) -> pd.DataFrame:
        """A row per round and group; empty without groups."""
        return pd.DataFrame(self.model.history.groups)

    @cached_property
    def rules(self) -> pd.DataFrame:
        """A row per round: the rule's `change` since round 1, and any weights in the user's units."""
        return pd.DataFrame(self.model.history.rules)

    @cached_property
    def course(self) -> Course:
        """Whether the rule settles, cycles or drifts: a `verdict` and a `sentence`."""
        p, trail = self.parameters, self.model.history.trail
        if trail is None:
            return FIXED
        trained_on = self.model.crowd.people.count * (1 - p.holdout)
        # A fitted boundary's standard error is about 0.4 of this root, and more with a weak signal.
        error = 1.5 * (len(self.model.setup.source.schema.features) / trained_on) ** 0.5
        return judge(trail.track, every=p.retrain_every or 1, turnover=p.turnover, sampling_error=error)


def simulate(setup: Setup, seed: int, progress: Callable[[int, int], None] | None = None) -> Result:
    """`progress` is told the rounds played and the rounds in all."""
    model = StrategicModel(setup, rng=seed)
    while model.running:
        model.step()
        if progress:
            progress(model.round, setup.parameters.rounds)
    return Result(model)
