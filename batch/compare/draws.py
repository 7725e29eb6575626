"""A calibration's draws, as the behaviours that policies are compared under."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.batch.calibration.draws import measured, read_draws, write_draws
from gameable.core.parameters import ABOUT, Parameters

Changes = Mapping[str, Any]  # parameters by name


@dataclass(frozen=True, eq=False)
class Draws:
    table: pd.DataFrame  # a row per draw, a column per parameter
    identified: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def read(cls, calibration: Any, beside: Parameters | None = None) -> Self:
        return cls(read_draws(calibration, beside), measured(calibration))

    @property
    def typical(self) -> dict[str, Any]:
        """Each parameter's median."""
        return {str(name): each.quantile(0.5, "nearest").item() for name, each in self.table.items()}

    @property
    def of_the_rule(self) -> list[str]:
        """The parameters that say which rule is published, or in what units it is shifted."""
        return [
            name
            for name in self.table.columns
            if ABOUT[name.partition(".")[0]].places_rule or name.endswith(".unit")
        ]

    def first(self, count: int) -> list[Changes]:
        """The draws for a search."""
        return _records(self.table.head(count))

    def last(self, count: int) -> list[Changes]:
        """The draws that confirm a search's choice. Where there are enough, the search has not seen them."""
        return _records(self.table.tail(count))

    def spread(self, count: int) -> list[Changes]:
        """A few draws to stand for all, at even quantiles of the direction in which they differ most."""
        count, ranks = min(count, len(self.table)), self.table.rank().to_numpy() - (len(self.table) + 1) / 2
        order = np.argsort(ranks @ np.linalg.svd(ranks, full_matrices=False).Vh[0], kind="stable")
        return _records(self.table.iloc[order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]])

    def write(self, folder: Path) -> None:
        estimates = {name: {"identified": each} for name, each in self.identified.items()}
        write_draws(self.table, {"fits": True, "estimates": estimates}, folder)


def _records(table: pd.DataFrame) -> list[Changes]:
    return [{str(name): value for name, value in row.items()} for row in table.to_dict("records")]
