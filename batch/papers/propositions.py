"""Lemma 1, the regions and Propositions 1 and 2 of Ebrahimi et al., checked on random scorecards."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.linalg import norm

from gameable.batch.papers.claims import Claim, verdict
from gameable.core.arrays import Array
from gameable.core.perception import prelec_weights
from gameable.core.streams import generator
from gameable.model.presets import PRESETS
from gameable.model.results import simulate
from gameable.model.setup import prepare

_SCORECARDS, _PEOPLE = 16, 2000
_THRESHOLD, _BUDGET = 10.0, 3.0
# Rows are the true boundary and columns the perceived one: passed, in reach, out of reach.
_REGION_TABLE = np.array([[0, 5, 0], [1, 3, 6], [0, 2, 0]])

Check = tuple[Array, Array]  # where a statement applies, and where it is true


def responses(start: Array, **settings: Any) -> pd.DataFrame:
    """How people who start at these points fare in the preset `bias-regions`, with `settings`."""
    table = pd.DataFrame(start).add_prefix("x")
    people = {
        "data": table.assign(label=np.arange(len(table)) % 2),  # a scorecard never reads the label
        "label": "label",
        "favorable": 1,
        "features": dict.fromkeys(table, "fake"),
        "standardize": False,
    }
    return simulate(prepare(None, {**PRESETS["bias-regions"].settings, **people, **settings}), 0).people


def meets_proposition_1(start: Array, true: Array, perceived: Array, threshold: float) -> Array:
    overlap = true @ perceived / (perceived @ perceived)
    return (1 - overlap) * threshold <= start @ (true - overlap * perceived)


class _Response:
    """What the model's people did, beside their distance to the boundary that they believe in."""

    def __init__(self, start: Array, believed: Array, **settings: Any) -> None:
        self.people = responses(start, threshold=_THRESHOLD, budget=_BUDGET, **settings)
        self.step = self.people.filter(like="reported_").to_numpy() - start
        self.moved = (self.people.action != "stayed").to_numpy()
        self.weights, self.direction = believed, believed / norm(believed)
        self.distance = (_THRESHOLD - start @ believed) / norm(believed)
        self.reach = np.digitize(self.distance, [0, _BUDGET], right=True)


class _Trial:
    def __init__(self, random: np.random.Generator, features: int, gamma: float) -> None:
        weights = -np.sort(-random.dirichlet(np.full(features, 2.0)))
        self.start, self.gamma = random.normal(_THRESHOLD - 1, 4, (_PEOPLE, features)), gamma
        self.rational = _Response(self.start, weights, weights=weights, perceiver_share=0)
        self.biased = _Response(
            self.start, prelec_weights(weights, gamma), weights=weights, prelec_gamma=gamma
        )
        self.both_move = self.rational.moved & self.biased.moved
        self.extra = self.biased.step - self.rational.step


def proposition_claims(seed: int) -> list[Claim]:
    random = generator(seed, "scorecards")
    sizes = [2 + each % 4 for each in range(_SCORECARDS)]
    usual = [_Trial(random, size, random.uniform(0.2, 0.9)) for size in sizes]
    steep = [_Trial(random, size, 2.0) for size in sizes]
    statements: list[tuple[str, Callable[[_Trial], Check], list[_Trial]]] = [
        ("Lemma 1 as printed: people in reach step by d·θ", partial(_lemma_1, printed=True), usual),
        ("Lemma 1 corrected: they step by d·θ/‖θ‖", partial(_lemma_1, printed=False), usual),
        ("Biased and rational responses differ in six regions, set by the two distances", _regions, usual),
        (
            "Proposition 1 as printed: whoever meets its inequality is accepted",
            _proposition_1_as_printed,
            usual,
        ),
        ("Proposition 1 corrected: a biased mover is accepted just when they meet it", _proposition_1, usual),
        (
            "Proposition 2 (1, 2) as printed: comparing w with θ tells under- from over-investment",
            partial(_proposition_2, printed=True),
            usual,
        ),
        (
            "Proposition 2 (1, 2) corrected: comparing w/‖w‖ with θ/‖θ‖ does, when both people move",
            partial(_proposition_2, printed=False),
            usual,
        ),
        (
            "Proposition 2 (3) for γ < 1: a far boundary means over-investing in the top feature",
            _part_3,
            usual,
        ),
        ("Proposition 2 (3) for γ = 2", _part_3, steep),
    ]
    return [_counted(*statement) for statement in statements]


def _counted(claim: str, check: Callable[[_Trial], Check], trials: Sequence[_Trial]) -> Claim:
    outcomes = np.concatenate([true[applies] for applies, true in map(check, trials)])
    evidence = (
        f"{np.sum(~outcomes):,} exceptions in {len(outcomes):,} cases, on {len(trials)} random scorecards"
    )
    return Claim("E1", claim, verdict(outcomes.all()) if len(outcomes) else "no case arose", evidence)


def _lemma_1(trial: _Trial, *, printed: bool) -> Check:
    both = trial.rational, trial.biased
    steps = [np.outer(each.distance, each.weights if printed else each.direction) for each in both]
    agrees = [np.isclose(each.step, step).all(axis=1) for each, step in zip(both, steps, strict=True)]
    return np.concatenate([each.reach == 1 for each in both]), np.concatenate(agrees)


def _regions(trial: _Trial) -> Check:
    people = trial.biased.people
    expected = _REGION_TABLE[trial.rational.reach, trial.biased.reach]
    expected += (expected == 3) & people.accepted.to_numpy()
    differs = ~np.isclose(trial.extra, 0, atol=1e-12).all(axis=1)
    return np.full(_PEOPLE, True), (people.region.to_numpy(int) == expected) & (differs == (expected > 0))


def _meets(trial: _Trial) -> Array:
    return meets_proposition_1(trial.start, trial.rational.weights, trial.biased.weights, _THRESHOLD)


def _proposition_1_as_printed(trial: _Trial) -> Check:
    return _meets(trial), trial.biased.people.accepted.to_numpy()


def _proposition_1(trial: _Trial) -> Check:
    return trial.biased.moved, _meets(trial) == trial.biased.people.accepted.to_numpy()


def _proposition_2(trial: _Trial, *, printed: bool) -> Check:
    rational, biased = trial.rational, trial.biased
    lighter = biased.weights < rational.weights if printed else biased.direction < rational.direction
    nearer = (biased.distance <= rational.distance)[:, None]
    return trial.both_move[:, None] & (nearer == lighter), (trial.extra < 0) == lighter


def _part_3(trial: _Trial) -> Check:
    rational, biased, gamma = trial.rational, trial.biased, trial.gamma
    constant = np.exp(gamma ** (1 / (1 - gamma)) - gamma ** (gamma / (1 - gamma)))
    applies = (rational.distance <= constant * biased.distance) & (biased.weights[0] < rational.weights[0])
    return trial.both_move & applies, trial.extra[:, 0] > 0
