"""The runs behind the two figures of Ebrahimi et al., and their claims about the firm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.linalg import norm

from gameable.batch.bias import BiasEffect, analyse_bias
from gameable.batch.papers import Claim, verdict
from gameable.batch.run import Run, simulate
from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.beliefs.bias import prelec_weights
from gameable.core.streams import generator
from gameable.model.presets import PRESETS
from gameable.model.scenario import prepare

_SCORECARDS, _PEOPLE = 16, 2000
_THRESHOLD, _BUDGET = 10.0, 3.0
# Rows are the true boundary and columns the perceived one: passed, in reach, out of reach.
_REGION_TABLE = np.array([[0, 5, 0], [1, 3, 6], [0, 2, 0]])

Check = tuple[Column, Column]  # where a statement applies, and where it is true


def responses(start: Matrix, **settings: Any) -> pd.DataFrame:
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


def meets_proposition_1(start: Matrix, true: Vector, perceived: Vector, threshold: float) -> Column:
    overlap = true @ perceived / (perceived @ perceived)
    return (1 - overlap) * threshold <= start @ (true - overlap * perceived)


class _Response:
    """What the model's people did, beside their distance to the boundary that they believe in."""

    def __init__(self, start: Matrix, believed: Vector, **settings: Any) -> None:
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


def _meets(trial: _Trial) -> Column:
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


_THREE_FIRMS = {"learner": "optimal", "budget_on": "distance", "prelec_gamma": 0.5}


@dataclass(frozen=True)
class Example:
    """The same people and rule, with and without bias."""

    rational: Run
    biased: Run

    @property
    def counts(self) -> pd.DataFrame:
        """TP, FP and utility before any response, and after each."""
        names = ["tp", "fp", "institution_utility"]
        rows = [
            ["before", *(self.biased.metrics[f"{name}_before"][0] for name in names)],
            ["rational", *(self.rational.metrics[name][0] for name in names)],
            ["biased", *(self.biased.metrics[name][0] for name in names)],
        ]
        return pd.DataFrame(rows, columns=["response", *names])


def run_example(preset: str, seed: int) -> Example:
    setup = prepare(preset)
    return Example(simulate(setup.varied({"perceiver_share": 0}), seed), simulate(setup, seed))


def boundaries(biased: Run) -> tuple[Vector, Vector, float]:
    """The true weights, the perceived weights and the threshold of a preset's run."""
    true = biased.rules.filter(like="weight_").to_numpy()[0]
    return true, prelec_weights(true, biased.parameters.prelec_gamma), biased.rules.threshold[0]


def firm_claims(harms: Example, helps: Example, seed: int) -> tuple[list[Claim], dict[str, Run]]:
    """The claims, and the further runs that they rest on."""
    milder = simulate(harms.biased.model.setup.varied({"prelec_gamma": 0.5}), seed)
    optimal = helps.biased.model.setup.varied(_THREE_FIRMS)
    naive, effect = simulate(optimal, seed), analyse_bias(optimal.varied({"anticipate": "rational"}), seed)
    claims = [
        _bias_claim("Bias can harm the firm (Example 1, top row)", harms.rational, harms.biased, -1),
        _bias_claim("Bias can help the firm (Example 1, bottom row)", helps.rational, helps.biased, 1),
        _bias_claim(
            "The top row's harm remains at γ = 0.5, the bias of Figure 1", harms.rational, milder, -1
        ),
        _parts_a_and_b_as_printed(effect),
        _parts_a_and_b(effect),
        _part_c_as_printed(effect),
        _part_c(effect),
        _three_firms(naive, effect),
    ]
    firms = {"firm-none": naive, "firm-rational": effect.unaware, "firm-actual": effect.aware}
    return claims, {"bias-harms-milder": milder, **firms}


def _utility(run: Run) -> float:
    return run.metrics.institution_utility[0]


def _worth(run: Run, chosen: Column) -> int:
    """Both examples gain 1 from a true positive and lose 1 on a false one."""
    return int(np.where(run.people.qualified, 1, -1)[chosen].sum())


def _bias_claim(claim: str, rational: Run, biased: Run, sign: int) -> Claim:
    evidence = (
        f"utility {_utility(rational):,.0f} with rational people, {_utility(biased):,.0f} with biased ones"
    )
    return Claim("E2", claim, verdict(np.sign(_utility(biased) - _utility(rational)) == sign), evidence)


def _parts_a_and_b_as_printed(effect: BiasEffect) -> Claim:
    people = effect.rational.people
    meets = meets_proposition_1(people.filter(like="start_").to_numpy(), *boundaries(effect.unaware))
    worth = _worth(effect.rational, (people.action != "stayed").to_numpy() & ~meets)
    return Claim(
        "E2",
        "Proposition 3 (a, b) as printed: bias helps if the set S is mostly qualified, and harms if not",
        verdict(worth * effect.difference >= 0),
        f"S is worth {worth:+,}, and bias changes utility by {effect.difference:+,.0f}",
    )


def _parts_a_and_b(effect: BiasEffect) -> Claim:
    return Claim(
        "E2",
        "Proposition 3 (a, b) corrected: the change is U(accepted in region 2) − U(regions 1, 3 and 6)",
        verdict(effect.gained - effect.lost == effect.difference),
        f"{effect.gained:,.0f} − ({effect.lost:,.0f}) against a measured {effect.difference:+,.0f}",
    )


def _part_c_as_printed(effect: BiasEffect) -> Claim:
    rational, aware = effect.rational.people, effect.aware.people
    first = rational.accepted & ~aware.accepted_before
    second = (aware.accepted & (aware.action != "stayed")) | (aware.accepted_before & ~rational.accepted)
    return _part_c_claim(
        "Proposition 3 (c) as printed: the sets T1 and T2 make up the aware firm's gap to the rational case",
        effect,
        *(_worth(effect.aware, each.to_numpy()) for each in (first, second)),
    )


def _part_c(effect: BiasEffect) -> Claim:
    sets = effect.accepted_sets
    return _part_c_claim(
        "Proposition 3 (c) corrected: the two differences between the accepted sets make it up",
        effect,
        sets.utility_rational[0],
        sets.utility_aware[1],
    )


def _part_c_claim(claim: str, effect: BiasEffect, lost: float, gained: float) -> Claim:
    gap = _utility(effect.aware) - _utility(effect.rational)
    evidence = f"{gained:,.0f} − ({lost:,.0f}) against a measured {gap:+,.0f}"
    return Claim("E2", claim, verdict(gained - lost == gap), evidence)


def _three_firms(naive: Run, effect: BiasEffect) -> Claim:
    none, rational, actual = map(_utility, (naive, effect.unaware, effect.aware))
    return Claim(
        "E2",
        "Against biased people, the firm that expects their bias does best",
        verdict(actual >= max(none, rational)),
        f"utility {none:,.0f} expecting no response, {rational:,.0f} expecting rational people, "
        f"{actual:,.0f} expecting bias",
    )
