"""An audit's tables: the audited run itself, and its rule under other feedback, people and costs."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.audit.ledger import Played
from gameable.batch.audit.trials import Changes, Trials
from gameable.batch.intervals import count, share, total
from gameable.core.parameters import Parameters
from gameable.core.response.costs import Costs

_DECISIONS = ("accepted", "tp", "fp", "fn", "tn")
_RESPONSES = (
    "movers",
    "improvers",
    "fakers",
    "in_vain",
    "caught",
    "gamed",
    "gamed_tp",
    "gamed_fp",
    "honest_fp",
)


def outcomes_table(ledger: pd.DataFrame) -> pd.DataFrame:
    """The decisions before and after people respond, and the paired change."""
    people, rows = len(ledger), []
    names = [*_DECISIONS, "institution_utility", "utility_not_causal"]
    if ledger.held_out.any():
        names.append("holdout_utility")
        ledger = ledger.assign(
            holdout_utility_before=ledger.institution_utility_before * ledger.held_out,
            holdout_utility=ledger.institution_utility * ledger.held_out,
        )
    for name in names:
        before, after = ledger.get(f"{name}_before", ledger.institution_utility_before), ledger[name]
        level = count if name in _DECISIONS else total
        rows.append(
            {"measure": name}
            | level(before, people).columns("before")
            | level(after, people).columns("after")
            | total(after - before, people).columns("change")
        )
    return pd.DataFrame(rows)


def responses_table(ledger: pd.DataFrame) -> pd.DataFrame:
    """How many people did what, and how the gamed and the false positives overlap."""
    return pd.DataFrame(
        [{"measure": name} | count(ledger[name], len(ledger)).columns("people") for name in _RESPONSES]
    )


def groups_table(audited: Played) -> pd.DataFrame:
    """Rates within each group; empty without groups. A group that nobody is in is left out."""
    names, rows = audited.result.model.setup.source.groups, []
    for code, members in audited.ledger.groupby("group") if names else ():
        size, sums = len(members), members.sum()
        row = {"group": names[int(code)], "people": size, "gamed": int(sums.gamed)}
        row |= share(sums.gamed, size).columns("gamed_rate")
        for when in ("_before", ""):
            tp, fp, fn, tn = (sums[f"{name}{when}"] for name in ("tp", "fp", "fn", "tn"))
            row |= share(tp + fp, size).columns(f"acceptance_rate{when}")
            row |= share(tp, tp + fn).columns(f"tpr{when}") | share(fp, fp + tn).columns(f"fpr{when}")
        rows.append(row | {"mover_rate": sums.movers / size, "effort": sums.effort / size})
    return pd.DataFrame(rows)


def features_table(audited: Played) -> pd.DataFrame:
    """The moves on each feature that can move, in the user's units, the most faked first.

    `faking_share` is the feature's part of the squared length of a fake, averaged over the fakers.
    """
    people = audited.result.model.history.latest.people
    schema = people.source.schema
    start, real, reported = (
        people.values(each)[0] for each in (people.arrivals.start, people.real, people.reported)
    )
    squares = people.fake[0][people.fake[0].any(axis=-1)] ** 2
    parts = (squares / squares.sum(axis=-1, keepdims=True)).sum(axis=0) / max(len(squares), 1)
    rows = []
    for place in np.flatnonzero(schema.limits.movable):
        fake = np.nan_to_num(reported[:, place] - real[:, place])
        improvement = np.nan_to_num(real[:, place] - start[:, place])
        rows.append(
            {
                "feature": schema.names[place],
                "faking_share": parts[place],
                "fakers": np.count_nonzero(fake),
                "median_real": _median(real[fake != 0, place]),
                "median_fake": _median(fake[fake != 0]),
                "improvers": np.count_nonzero(improvement),
                "median_improvement": _median(improvement[improvement != 0]),
            }
        )
    columns = ["feature", "faking_share", "fakers", "median_real", "median_fake", "improvers"]
    table = pd.DataFrame(rows, columns=[*columns, "median_improvement"])
    return table.sort_values(["faking_share", "improvers"], ascending=False, kind="stable", ignore_index=True)


def reach_table(audited: Played) -> pd.DataFrame:
    """The assumed costs in the user's units: how far someone would move one feature alone to be accepted."""
    result = audited.result
    schema, costs = result.model.setup.source.schema, Costs.of(result.parameters)

    def worthwhile(improved: float, faked: float) -> Any:
        # A budget on the score depends on the weights, so it is not a property of one feature.
        return (costs.loss(improved, faked) < costs.benefit) & costs.affordable(improved, faked, 0.0)

    improvement = _longest(lambda length: worthwhile(length, 0.0))
    fake = _longest(lambda length: worthwhile(0.0, length))
    even_odds = _longest(lambda length: costs.risk(length) < 0.5)
    limits = schema.limits
    table = pd.DataFrame(
        {
            "feature": pd.Series(schema.names, dtype=object),
            "median": schema.median,
            "unit": schema.unit,
            "longest_improvement": np.where(limits.improvable, improvement * schema.unit, np.nan),
            "longest_fake": np.where(limits.fakeable, fake * schema.unit, np.nan),
            "fake_detected_half_the_time": np.where(limits.fakeable, even_odds * schema.unit, np.nan),
        }
    )
    return table[limits.movable].reset_index(drop=True)


def _median(values: np.ndarray) -> float:
    """A value that occurs, so that whole steps stay whole and opposite moves do not cancel."""
    return float(np.quantile(values, 0.5, method="lower")) if values.size else np.nan


def _longest(allowed: Callable[[float], Any]) -> float:
    """The greatest length that is `allowed`, where all shorter ones are too."""
    low, high = 1e-30, 1e30
    if allowed(high) or not allowed(low):
        return np.inf if allowed(high) else 0.0
    for _ in range(60):
        middle = float(np.sqrt(low * high))
        low, high = (middle, high) if allowed(middle) else (low, middle)
    return low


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
