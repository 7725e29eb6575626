"""The runs behind the two figures of Ebrahimi et al., and their claims."""

from dataclasses import dataclass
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
_PART_3 = "Proposition 2 (3) for γ < 1: a far boundary means over-investing in the top feature"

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


def _meets_proposition_1(start: Matrix, true: Vector, perceived: Vector, threshold: float) -> Column:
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
        # 0 is passed, 1 in reach, and 2 out of reach.
        self.reach = np.digitize(self.distance, [0, _BUDGET], right=True)

    def steps_along(self, way: Vector) -> Column:
        """Whose step is their distance times `way`."""
        return np.all(np.isclose(self.step, np.outer(self.distance, way)), axis=1)


def _statements(random: np.random.Generator, features: int, gamma: float) -> dict[str, Check]:
    """What the paper says of people's responses, tried on one random scorecard."""
    weights = -np.sort(-random.dirichlet(np.full(features, 2.0)))
    start = random.normal(_THRESHOLD - 1, 4, (_PEOPLE, features))
    rational = _Response(start, weights, weights=weights, perceiver_share=0)
    biased = _Response(start, prelec_weights(weights, gamma), weights=weights, prelec_gamma=gamma)
    both_move, extra = rational.moved & biased.moved, biased.step - rational.step
    accepted = biased.people.accepted.to_numpy()

    def lemma_1(rational_way: Vector, biased_way: Vector) -> Check:
        agrees = [rational.steps_along(rational_way), biased.steps_along(biased_way)]
        return np.concatenate([rational.reach, biased.reach]) == 1, np.concatenate(agrees)

    def proposition_2(lighter: Vector) -> Check:
        nearer = (biased.distance <= rational.distance)[:, None]
        return both_move[:, None] & (nearer == lighter), (extra < 0) == lighter

    region = _REGION_TABLE[rational.reach, biased.reach]
    region += (region == 3) & accepted
    differs = ~np.isclose(extra, 0, atol=1e-12).all(axis=1)
    in_region = (biased.people.region.to_numpy(int) == region) & (differs == (region > 0))
    meets = _meets_proposition_1(start, weights, biased.weights, _THRESHOLD)
    constant = np.exp(gamma ** (1 / (1 - gamma)) - gamma ** (gamma / (1 - gamma)))
    far = (rational.distance <= constant * biased.distance) & (biased.weights[0] < weights[0])
    return {
        "Lemma 1 as printed: people in reach step by d·θ": lemma_1(weights, biased.weights),
        "Lemma 1 corrected: they step by d·θ/‖θ‖": lemma_1(rational.direction, biased.direction),
        "Biased and rational responses differ in six regions, set by the two distances": (
            np.full(_PEOPLE, True),
            in_region,
        ),
        "Proposition 1 as printed: whoever meets its inequality is accepted": (meets, accepted),
        "Proposition 1 corrected: a biased mover is accepted just when they meet it": (
            biased.moved,
            meets == accepted,
        ),
        "Proposition 2 (1, 2) as printed: comparing w with θ tells under- from over-investment": (
            proposition_2(biased.weights < weights)
        ),
        "Proposition 2 (1, 2) corrected: comparing w/‖w‖ with θ/‖θ‖ does, when both people move": (
            proposition_2(biased.direction < rational.direction)
        ),
        _PART_3: (both_move & far, extra[:, 0] > 0),
    }


def proposition_claims(seed: int) -> list[Claim]:
    random = generator(seed, "scorecards")
    sizes = [2 + each % 4 for each in range(_SCORECARDS)]
    usual = [_statements(random, size, random.uniform(0.2, 0.9)) for size in sizes]
    checks = {claim: [each[claim] for each in usual] for claim in usual[0]}
    checks["Proposition 2 (3) for γ = 2"] = [_statements(random, size, 2.0)[_PART_3] for size in sizes]
    claims = []
    for claim, by_scorecard in checks.items():
        cases = np.concatenate([true[applies] for applies, true in by_scorecard])
        evidence = (
            f"{np.sum(~cases):,} exceptions in {len(cases):,} cases, on {_SCORECARDS} random scorecards"
        )
        claims.append(Claim(claim, verdict(cases.all()) if len(cases) else "no case arose", evidence))
    return claims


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

    @property
    def ends(self) -> pd.DataFrame:
        """A row per person: where they start, and where each response takes them."""
        people = self.biased.people
        parts = [people[["person", "qualified", "region"]], people.filter(like="start_")]
        for name, run in (("rational", self.rational), ("biased", self.biased)):
            ends = run.people.filter(regex="^reported_|^accepted$")
            parts.append(ends.set_axis([f"{name}_{each.removeprefix('reported_')}" for each in ends], axis=1))
        return pd.concat(parts, axis=1)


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
    none, rational, actual = map(_utility, (naive, effect.unaware, effect.aware))
    three_firms = (
        f"utility {none:,.0f} expecting no response, {rational:,.0f} expecting rational people, "
        f"{actual:,.0f} expecting bias"
    )
    best = verdict(actual >= max(none, rational))
    claims = [
        _bias_claim("Bias can harm the firm (Example 1, top row)", harms.rational, harms.biased, -1),
        _bias_claim("Bias can help the firm (Example 1, bottom row)", helps.rational, helps.biased, 1),
        _bias_claim(
            "The top row's harm remains at γ = 0.5, the bias of Figure 1", harms.rational, milder, -1
        ),
        *_proposition_3(effect),
        Claim("Against biased people, the firm that expects their bias does best", best, three_firms),
    ]
    firms = {"firm-none": naive, "firm-rational": effect.unaware, "firm-actual": effect.aware}
    return claims, {"bias-harms-milder": milder, **firms}


def _utility(run: Run) -> float:
    return run.metrics.institution_utility[0]


def _bias_claim(claim: str, rational: Run, biased: Run, sign: int) -> Claim:
    before, after = _utility(rational), _utility(biased)
    evidence = f"utility {before:,.0f} with rational people, {after:,.0f} with biased ones"
    return Claim(claim, verdict(np.sign(after - before) == sign), evidence)


def _proposition_3(effect: BiasEffect) -> list[Claim]:
    def worth(people: pd.DataFrame, chosen: pd.Series) -> int:
        """Both examples gain 1 from a true positive and lose 1 on a false one."""
        return int(np.where(people.qualified, 1, -1)[chosen].sum())

    def adds_up(claim: str, gained: float, lost: float, measured: float) -> Claim:
        evidence = f"{gained:,.0f} − ({lost:,.0f}) against a measured {measured:+,.0f}"
        return Claim(claim, verdict(gained - lost == measured), evidence)

    rational, aware, sets = effect.rational.people, effect.aware.people, effect.accepted_sets
    change, gap = effect.difference, _utility(effect.aware) - _utility(effect.rational)
    meets = _meets_proposition_1(rational.filter(like="start_").to_numpy(), *boundaries(effect.unaware))
    # The worth of the paper's sets S, T1 and T2.
    s = worth(rational, (rational.action != "stayed") & ~meets)
    t1 = worth(aware, rational.accepted & ~aware.accepted_before)
    t2 = worth(
        aware, (aware.accepted & (aware.action != "stayed")) | (aware.accepted_before & ~rational.accepted)
    )
    printed_a, corrected_a, printed_c, corrected_c = (
        "Proposition 3 (a, b) as printed: bias helps if the set S is mostly qualified, and harms if not",
        "Proposition 3 (a, b) corrected: the change is U(accepted in region 2) − U(regions 1, 3 and 6)",
        "Proposition 3 (c) as printed: the sets T1 and T2 make up the aware firm's gap to the rational case",
        "Proposition 3 (c) corrected: the two differences between the accepted sets make it up",
    )
    evidence = f"S is worth {s:+,}, and bias changes utility by {change:+,.0f}"
    return [
        Claim(printed_a, verdict(s * change >= 0), evidence),
        adds_up(corrected_a, effect.gained, effect.lost, change),
        adds_up(printed_c, t2, t1, gap),
        adds_up(corrected_c, sets.utility_aware[1], sets.utility_rational[0], gap),
    ]
