"""Barsotti et al.: the sweeps behind their heat maps, and each claim as a comparison of two parts of one."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.papers import UNDECIDED, Claim, verdict_above_zero
from gameable.model.scenario import Setup, prepare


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


_CONFIDENCE = 0.99
_FEWEST_REPLICATES = 5  # with fewer, small counts often agree by chance and show no error at all


class Part(NamedTuple):
    words: str
    cells: str  # a query on the sweep's summary


class Comparison(NamedTuple):
    """The claim that `metric` is lower in one part of a grid, or as one number, than in another."""

    claim: str
    metric: str
    lower: Part | float
    higher: Part
    by: float = 0.0  # the least difference that counts


_WEAK = Part("at φ ≤ 0.3", "detection <= 0.3 and feedback_noise <= 0.05")
_STRONG = Part("at φ ≥ 0.9", "detection >= 0.9 and feedback_noise <= 0.05")
_CLEAR_FEEDBACK = Part("at σ ≤ 0.05", "feedback_noise <= 0.05")
_NOISY = Part("at σ ≥ 0.45", "feedback_noise >= 0.45")
_ALONE = Part("at α = 0", "imitation == 0")
_HERD = Part("at α ≥ 0.9, I = 85–95", "imitation >= 0.9 and 0.85 <= imitator_share <= 0.95")
_FEW = Part("at α ≥ 0.9, I = 50–55", "imitation >= 0.9 and imitator_share <= 0.55")
_CHEAP, _DEAR = Part("at c_i ≤ 1", "improve_cost <= 1"), Part("at c_i ≥ 4", "improve_cost >= 4")
_MILD, _HARSH = Part("at c_d ≤ 1", "penalty <= 1"), Part("at c_d ≥ 4", "penalty >= 4")
# With b = 1 and c_f = 0.5 the switch is at c_d = c_i − 1.5. These are the cells on either side of it.
_ABOVE = Part("one cell above it", "improve_cost > 1.5 and 1.4 < improve_cost - penalty < 1.5")
_BELOW = Part("one cell below it", "1.5 < improve_cost - penalty < 1.6")


def _on_transparency(where: str = "") -> list[Comparison]:
    return [
        Comparison(f"Under low noise, higher detection lowers ΔFP{where}", "delta_fp", _STRONG, _WEAK),
        Comparison(f"Under low noise, higher detection raises ΔTP{where}", "delta_tp", _WEAK, _STRONG),
        Comparison(
            f"Noisy feedback reduces gaming: it lowers ΔFP{where}", "delta_fp", _NOISY, _CLEAR_FEEDBACK
        ),
    ]


def _on_imitation(where: str) -> list[Comparison]:
    return [
        Comparison(f"Stronger imitation lowers ΔFP{where}", "delta_fp", _HERD, _ALONE),
        Comparison(f"More imitators lower ΔFP{where}", "delta_fp", _HERD, _FEW),
    ]


def _on_improvement(detection: float) -> list[Comparison]:
    where = f" (φ = {detection})"
    share = f"With many imitators and strong imitation, the improvement share passes 0.5{where}"
    return [*_on_imitation(where), Comparison(share, "improvement_share", 0.5, _HERD)]


_COMPARISONS = {
    "S1": _on_transparency(),
    "S2AD": _on_improvement(0.5),
    "S2BE": _on_improvement(0.7),
    "S2CF": _on_improvement(0.9),
    "S3A": _on_transparency(" (ε = 0.1)"),
    "S3B": _on_imitation(" (ε = 0.1)"),
    "S4": [
        Comparison(
            "ΔFP rises with the cost of improving, averaged over penalties", "delta_fp", _CHEAP, _DEAR
        ),
        Comparison("ΔFP falls with the penalty, averaged over costs of improving", "delta_fp", _HARSH, _MILD),
        Comparison(
            "ΔFP jumps at c_d = c_i − b − c_f, by more than 3 people", "delta_fp", _ABOVE, _BELOW, by=3
        ),
    ],
}
_SYMBOLS = {"delta_fp": "ΔFP", "delta_tp": "ΔTP", "improvement_share": "share"}


def panel_claims(grid: str, summary: pd.DataFrame, replicates: int) -> list[Claim]:
    return [_judged(each, summary, replicates) for each in _COMPARISONS[grid]]


def _judged(comparison: Comparison, summary: pd.DataFrame, replicates: int) -> Claim:
    from scipy.stats import t

    means, words, error = [], [], 0.0
    for part in (comparison.lower, comparison.higher):
        if not isinstance(part, Part):
            means.append(part)
            continue
        cells = summary.query(part.cells)
        means.append(cells[comparison.metric].mean())
        words.append(f"{means[-1]:.2f} {part.words}")
        # Cells share their people. The sum of errors bounds the true one, whatever the correlation.
        error += cells[f"{comparison.metric}_se"].mean()
    difference = means[1] - means[0] - comparison.by
    evidence = f"{_SYMBOLS[comparison.metric]} {'; '.join(words)}"
    if replicates < _FEWEST_REPLICATES:
        return Claim(comparison.claim, UNDECIDED, evidence)
    margin = t.ppf((1 + _CONFIDENCE) / 2, replicates - 1) * error
    verdict = verdict_above_zero(difference - margin, difference + margin)
    return Claim(comparison.claim, verdict, f"{evidence}; margin of error {margin:.2f}")
