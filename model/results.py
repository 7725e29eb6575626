"""What one run gives back."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from gameable.core.parameters import Parameters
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
        """A row per round, with a linear rule's weights and threshold in the user's units."""
        return pd.DataFrame(self.model.history.rules)


def simulate(setup: Setup, seed: int) -> Result:
    model = StrategicModel(setup, rng=seed)
    model.run_model()
    return Result(model)
