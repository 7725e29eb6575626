"""The audited rule under other feedback, other people and other costs."""

from collections.abc import Callable
from functools import partial
from itertools import product

import pandas as pd

from gameable.batch.auditing.trials import Changes, Trials
from gameable.batch.intervals import count, total
from gameable.core.costs import Costs
from gameable.core.parameters import Parameters

MAP_NOISES = (0.0, 0.05, 0.1, 0.2, 0.4)  # shares of the features' span
MAP_DETECTIONS = (0.0, 0.25, 0.5, 0.75, 1.0)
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
COST_CASES = 2 + len(_SCALED)


def map_table(trials: Trials) -> pd.DataFrame:
    """A row for each pair of feedback noise and detection, the audited pair among them."""
    p = trials.setup.parameters
    noises = _through(trials.steps(MAP_NOISES), p.feedback_noise)
    rows = []
    for noise, detection in product(noises, _through(list(MAP_DETECTIONS), p.detection)):
        cell = {"feedback_noise": noise, "detection": detection}
        rows.append(cell | _effects(trials.ledger(cell), trials.people))
    return pd.DataFrame(rows)


def behaviours_table(trials: Trials) -> pd.DataFrame:
    """A row for each kind of people, and one for the audited mix if it is none of them."""
    variants, rows = trials.setup.parameters.variants(), []
    mixes = [{name: getattr(each, name) for name in BEHAVIOURS["rational"]} for each in variants]
    audited = next((name for name, mix in BEHAVIOURS.items() if mixes == [mix] * len(mixes)), "as_audited")
    for name, mix in BEHAVIOURS.items():
        if mix or name == audited:
            changes = {} if name == audited else trials.for_each_group(lambda _, mix=mix: mix)  # type: ignore[misc]
            effects = _effects(trials.ledger(changes), trials.people)
            rows.append({"behaviour": name, "audited": name == audited} | effects)
    return pd.DataFrame(rows)


def costs_table(trials: Trials, policy: Changes | None) -> pd.DataFrame:
    """Each cost halved and doubled, and people who aim past the line; with the `policy`'s gain in each."""
    cases: list[tuple[str, float, Callable[[Parameters], Changes]]] = [
        ("as_audited", 1.0, lambda _: {}),
        *((name, factor, partial(_scaled, name, factor)) for name, factor in _SCALED),
        ("margin", float("nan"), lambda p: {"margin": p.margin + SAFETY_MARGIN * trials.span}),
    ]
    rows = []
    for name, factor, changes_of in cases:
        changes = trials.for_each_group(changes_of)
        ledger = trials.ledger(changes)
        row = {"parameter": name, "factor": factor} | _effects(ledger, trials.people)
        if policy:
            gain = trials.ledger({**changes, **policy}).institution_utility - ledger.institution_utility
            row |= total(gain, trials.people).columns("policy_gain")
        rows.append(row)
    return pd.DataFrame(rows)


def _scaled(name: str, factor: float, parameters: Parameters) -> Changes:
    """One cost times `factor`. The others are pinned, as by default they follow `improve_cost`."""
    costs = Costs.of(parameters)
    pinned = {"fake_cost": costs.fake_cost, "penalty": costs.penalty, name: factor * getattr(costs, name)}
    return {each: min(cost, _DEAREST) for each, cost in pinned.items()}


def _through(values: list[float], audited: float) -> list[float]:
    """The `values`, with the audited one in place of the nearest."""
    nearest = min(values, key=lambda each: abs(each - audited))
    return sorted({audited if each == nearest else each for each in values})


def _effects(ledger: pd.DataFrame, people: int) -> dict[str, float]:
    effects: dict[str, float] = {}
    for name in ("movers", "improvers", "fakers", "gamed", "gamed_fp", "in_vain"):
        effects |= count(ledger[name], people).columns(name)
    for name in ("delta_tp", "delta_fp", "delta_utility", "effort"):
        effects |= total(ledger[name], people).columns(name)
    return effects
