"""The eleven heat maps of Barsotti et al.'s supplement, and the seven sweeps behind them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gameable.model.setup import Setup, prepare


class Grid(NamedTuple):
    """One sweep. The first axis runs across the picture."""

    axes: Mapping[str, list[float]]
    fixed: Mapping[str, float]
    replicates: int  # the paper's

    @property
    def vary(self) -> dict[str, list[float]]:
        """The axes in the order that makes a sweep's rows run across the picture, then up."""
        return dict(reversed(list(self.axes.items())))

    @property
    def cells(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def setup(self) -> Setup:
        return prepare("transparency", {**_EVERY_PANEL, **self.fixed})


class Panel(NamedTuple):
    grid: str
    metric: str


def _axis(start: float, stop: float) -> list[float]:
    """The published maps leave out the last of 50 values."""
    return np.linspace(start, stop, 50)[:-1].round(6).tolist()


_EVERY_PANEL = {"n_people": 100, "benefit": 1.0}
_USUAL_COSTS = {"improve_cost": 3.0, "cost_ratio": 0.5}
_TRANSPARENCY = {"detection": _axis(0.2, 1), "feedback_noise": _axis(0.01, 0.5)}
_IMITATION = {"imitation": _axis(0, 1), "imitator_share": _axis(0.5, 0.99)}
_CLEAR = {**_USUAL_COSTS, "feedback_noise": 0.001}

GRIDS = {
    "S1": Grid(_TRANSPARENCY, _USUAL_COSTS, 200),
    "S2AD": Grid(_IMITATION, {**_CLEAR, "detection": 0.5}, 300),
    "S2BE": Grid(_IMITATION, {**_CLEAR, "detection": 0.7}, 300),
    "S2CF": Grid(_IMITATION, {**_CLEAR, "detection": 0.9}, 300),
    "S3A": Grid(_TRANSPARENCY, {**_USUAL_COSTS, "label_noise": 0.1}, 400),
    "S3B": Grid(_IMITATION, {**_CLEAR, "detection": 0.7, "label_noise": 0.1}, 400),
    "S4": Grid(
        {"improve_cost": _axis(0, 5), "penalty": _axis(0, 5)},
        {"fake_cost": 0.5, "feedback_noise": 0.01, "detection": 1.0},
        400,
    ),
}
PANELS = {
    "S1A": Panel("S1", "delta_fp"),
    "S1B": Panel("S1", "delta_tp"),
    "S2A": Panel("S2AD", "delta_fp"),
    "S2B": Panel("S2BE", "delta_fp"),
    "S2C": Panel("S2CF", "delta_fp"),
    "S2D": Panel("S2AD", "improvement_share"),
    "S2E": Panel("S2BE", "improvement_share"),
    "S2F": Panel("S2CF", "improvement_share"),
    "S3A": Panel("S3A", "delta_fp"),
    "S3B": Panel("S3B", "delta_fp"),
    "S4": Panel("S4", "delta_fp"),
}


def figure_of(panel: str) -> str:
    return panel[:2]
