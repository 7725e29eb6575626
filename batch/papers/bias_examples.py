"""The runs behind the two figures of Ebrahimi et al., and their claims about the firm."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gameable.batch.bias import BiasEffect, analyse_bias
from gameable.batch.papers.claims import Claim, verdict
from gameable.batch.papers.propositions import meets_proposition_1
from gameable.core.arrays import Array
from gameable.core.perception import prelec_weights
from gameable.model.results import Result, simulate
from gameable.model.setup import prepare

_THREE_FIRMS = {"learner": "optimal", "budget_on": "distance", "prelec_gamma": 0.5}


@dataclass(frozen=True)
class Example:
    """The same people and rule, with and without bias."""

    rational: Result
    biased: Result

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


def boundaries(biased: Result) -> tuple[Array, Array, float]:
    """The true weights, the perceived weights and the threshold of a preset's run."""
    true = biased.rules.filter(like="weight_").to_numpy()[0]
    return true, prelec_weights(true, biased.parameters.prelec_gamma), biased.rules.threshold[0]


def firm_claims(harms: Example, helps: Example, seed: int) -> tuple[list[Claim], dict[str, Result]]:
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


def _utility(run: Result) -> float:
    return run.metrics.institution_utility[0]


def _worth(run: Result, chosen: Array) -> int:
    """Both examples gain 1 from a true positive and lose 1 on a false one."""
    return int(np.where(run.people.qualified, 1, -1)[chosen].sum())


def _bias_claim(claim: str, rational: Result, biased: Result, sign: int) -> Claim:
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


def _three_firms(naive: Result, effect: BiasEffect) -> Claim:
    none, rational, actual = map(_utility, (naive, effect.unaware, effect.aware))
    return Claim(
        "E2",
        "Against biased people, the firm that expects their bias does best",
        verdict(actual >= max(none, rational)),
        f"utility {none:,.0f} expecting no response, {rational:,.0f} expecting rational people, "
        f"{actual:,.0f} expecting bias",
    )
