"""The stress case under other assumptions: what people are told, who responds, how, and at what costs."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from gameable.batch.calibration.draws import Changes
from gameable.batch.compare.comparison import Behaviour, Comparison, Policy, everyone
from gameable.batch.compare.ledger import Ledger
from gameable.batch.compare.search import stepped
from gameable.batch.intervals import Estimate, tabulated
from gameable.core.moves.costs import Costs
from gameable.core.parameters import Parameters

MAP_NOISES = (0.0, 0.05, 0.2)  # shares of the features' span
MAP_DETECTIONS = (0.0, 0.5, 1.0)
IMITATING = 0.8  # some must lead, or there is nobody to imitate
SAFETY_MARGIN = 0.05
_DEAREST = 1e100  # the most that a parameter may be

BEHAVIOURS: dict[str, Changes] = {
    "as_audited": {},
    "rational": {"imitator_share": 0.0, "perceiver_share": 0.0},
    "imitating": {"imitator_share": IMITATING, "perceiver_share": 0.0},
    "biased": {"imitator_share": 0.0, "perceiver_share": 1.0},
}
_SCALED = list(product(("fake_cost", "improve_cost", "benefit", "penalty"), (0.5, 2.0)))
SHARES = ((0.05, 1.0), (0.25, 1.0), (0.25, 0.1), (1.0, 0.1))  # of all who respond, and of those who will lie
DISCLOSURES = ("none", "reasons", "weights", "counterfactual")
NOBODY_FAKES = everyone(honest_share=1.0)


def disclosure_table(whole: Comparison, if_honest: Ledger) -> pd.DataFrame:
    """A row for each explanation. `if_honest` is the ledger of the audited one where nobody fakes.

    Of the rejected, `honest` get in on their real features, and `recourse` would if nobody faked.
    """
    audited, rows = whole.setup.parameters.explanation, []
    for explanation in dict.fromkeys((*DISCLOSURES, audited)):
        told = {"explanation": explanation}
        ledger = whole.ledger(told)
        honest = if_honest if explanation == audited else whole.ledger(told, NOBODY_FAKES)
        rows.append(
            {
                **told,
                "audited": explanation == audited,
                **_effects(ledger),
                "honest": ledger.count("honest"),
                "recourse": honest.count("honest"),
                "institution_utility": ledger.over("accepted").total("institution_utility"),
                "loss": ledger.over("accepted").total("loss"),
                "bad_rate": ledger.bad_rate(),
            }
        )
    return tabulated(rows)


def map_table(comparison: Comparison) -> pd.DataFrame:
    """A row for each pair of feedback noise and detection, the audited pair and exact feedback among them."""
    p = comparison.setup.parameters
    noises = sorted({*(stepped(comparison.setup, share) for share in MAP_NOISES), p.feedback_noise})
    pairs = product(noises, sorted({*MAP_DETECTIONS, p.detection}))
    cells = ({"feedback_noise": noise, "detection": detection} for noise, detection in pairs)
    return tabulated(cell | _effects(comparison.ledger(cell)) for cell in cells)


def behaviours_table(comparison: Comparison) -> pd.DataFrame:
    """A row for each kind of people, and one for the audited mix if it is none of them."""
    variants, rows = comparison.setup.parameters.variants(), []
    mixes = [{name: getattr(each, name) for name in BEHAVIOURS["rational"]} for each in variants]
    audited = next((name for name, mix in BEHAVIOURS.items() if mixes == [mix] * len(mixes)), "as_audited")
    for name, mix in BEHAVIOURS.items():
        if mix or name == audited:
            ledger = comparison.ledger({}, None if name == audited else everyone(**mix))
            rows.append({"behaviour": name, "audited": name == audited} | _effects(ledger))
    return tabulated(rows)


def shares_table(comparison: Comparison) -> pd.DataFrame:
    """A row for each share of people who respond at all, and of those who are willing to lie."""
    cases = ({"responsive_share": respond, "honest_share": 1 - lie} for respond, lie in SHARES)
    return tabulated(case | _effects(comparison.ledger({}, everyone(**case))) for case in cases)


def costs_table(comparison: Comparison, advice: Policy | None) -> pd.DataFrame:
    """Each cost halved and doubled, people who aim past the line, and exact feedback.

    Any `advice` is tried in each, and `policy_gain` is what it gains there.
    """
    setup = comparison.setup
    cases: list[tuple[str, float, Behaviour | None]] = [
        ("as_audited", 1.0, None),
        *((name, factor, partial(_scaled, name, factor)) for name, factor in _SCALED),
        ("margin", np.nan, lambda p: {"margin": stepped(setup, SAFETY_MARGIN, p.margin)}),
    ]
    if any(each.feedback_noise for each in setup.parameters.variants()):
        cases.append(("feedback_noise", 0.0, everyone(feedback_noise=0.0)))
    rows = []
    for name, factor, behaviour in cases:
        ledger = comparison.ledger({}, behaviour)
        rows.append({"parameter": name, "factor": factor} | _effects(ledger))
        if advice:
            change = comparison.ledger(advice, behaviour) - ledger
            rows[-1]["policy_gain"] = change.total("institution_utility")
    return tabulated(rows)


def _scaled(name: str, factor: float, parameters: Parameters) -> Changes:
    """One cost times `factor`. The others are pinned, as by default they follow `improve_cost`."""
    costs = Costs.from_parameters(parameters)
    pinned = {"fake_cost": costs.fake_cost, "penalty": costs.penalty, name: factor * getattr(costs, name)}
    return {each: min(cost, _DEAREST) for each, cost in pinned.items()}


def _effects(ledger: Ledger) -> dict[str, Estimate]:
    liars, movers = ledger.over("gamed"), ledger.over("movers")
    counts = ("movers", "improvers", "fakers", "gamed", "gamed_fp", "in_vain")
    sums = ("delta_tp", "delta_fp", "delta_utility", "effort")
    return {name: liars.count(name) for name in counts} | {name: movers.total(name) for name in sums}
