"""An audit's tables: the audited run itself, and its rule under other feedback, people and costs."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.audit.calibrated import count, total
from gameable.batch.audit.ledger import Played
from gameable.batch.audit.policy import Option, break_even
from gameable.batch.audit.trials import Case, Changes, Trials
from gameable.batch.intervals import Estimate, change_in_share, ratio_of_shares, share
from gameable.core.moves.costs import Costs
from gameable.core.parameters import Parameters
from gameable.core.people.frames import people_frame
from gameable.data.tables.checks import SMALL_GROUP

FOUR_FIFTHS = 0.8  # an `impact_ratio` below it is a customary sign of adverse impact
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
    "honest",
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
    for name in [*names, "loss"]:
        before, after = ledger.get(f"{name}_before", ledger.institution_utility_before), ledger[name]
        level = count if name in _DECISIONS else total
        change = total(after - before, people)
        rows.append(
            {"measure": name}
            | level(before, people).columns("before")
            | level(after, people).columns("after")
            | (change if "utility" in name else change.at_least(-before.sum())).columns("change")
        )
    first, last = (ledger.fp_before, ledger.accepted_before), (ledger.fp, ledger.accepted)
    rows.append(
        {"measure": "bad_rate"}
        | share(*map(pd.Series.sum, first)).columns("before")
        | share(*map(pd.Series.sum, last)).columns("after")
        | change_in_share(first, last).columns("change")
    )
    return pd.DataFrame(rows)


def responses_table(ledger: pd.DataFrame) -> pd.DataFrame:
    """How many people did what, and how the gamed and the false positives overlap."""
    return pd.DataFrame(
        [{"measure": name} | count(ledger[name], len(ledger)).columns("people") for name in _RESPONSES]
    )


def groups_table(audited: Played, if_honest: pd.DataFrame | None) -> pd.DataFrame:
    """Rates within each group that anyone is in. `if_honest` is the ledger of a run in which nobody fakes.

    `impact_ratio` is the acceptance rate over the highest of any group that is large enough to compare.
    `recourse_rate` is the share of the rejected who get in where nobody fakes.
    """
    names, rows = audited.result.model.setup.source.groups, []
    for code, members in audited.ledger.groupby("group") if names else ():
        size, sums = len(members), members.sum()
        row = {"group": names[int(code)], "people": size, "gamed": int(sums.gamed)}
        row |= share(sums.gamed, size).columns("gamed_rate")
        for when in ("_before", ""):
            tp, fp, fn, tn = (sums[f"{name}{when}"] for name in ("tp", "fp", "fn", "tn"))
            row |= share(tp + fp, size).columns(f"acceptance_rate{when}")
            row |= share(tp, tp + fn).columns(f"tpr{when}") | share(fp, fp + tn).columns(f"fpr{when}")
        row |= {"mover_rate": sums.movers / size, "effort": sums.effort / size}
        honest = members[:0] if if_honest is None else if_honest[if_honest.group.round() == code]
        rejected = len(honest) - honest.accepted_before.sum()
        rows.append(row | share(honest.honest.sum(), rejected).columns("recourse_rate"))
    large = [row for row in rows if row["people"] >= SMALL_GROUP]
    for when in ("_before", ""):
        rate = f"acceptance_rate{when}"
        best = max(large, key=itemgetter(rate), default={rate: 0, "people": 0})
        for row in rows:
            counts = row[rate] * row["people"], row["people"], best[rate] * best["people"], best["people"]
            impact = Estimate(1.0, 1.0, 1.0) if row is best and best[rate] else ratio_of_shares(*counts)
            row |= impact.columns(f"impact_ratio{when}")
    return pd.DataFrame(rows)


def worst_first(groups: pd.DataFrame) -> pd.DataFrame:
    """The `groups_table` by the lower of the two impact ratios, with those too small to compare last."""
    ratios = groups[["impact_ratio_before", "impact_ratio"]].min(axis=1)
    return groups.iloc[np.lexsort((ratios, groups.people < SMALL_GROUP))]


def features_table(audited: Played) -> pd.DataFrame:
    """The moves on each feature that can move, in the user's units, the most faked first.

    `faking_share` is the feature's part of the squared length of a fake, averaged over the fakers. `fakers`
    takes in the `switchers`, who give another category or fill or leave a blank, most often `switched_to`.
    """
    people = audited.result.model.history.latest.people
    schema, space = people.source.schema, people.source.schema.space
    start, real, reported = (
        people.values(each)[0] for each in (people.arrivals.start, people.real, people.reported)
    )
    switched = {
        name: each[0] + np.zeros(people.count) for name, each in space.replaced_inputs(people.lie).items()
    }
    lengths, nobody = space.scaled(people.fake)[0], np.zeros(people.count)
    told = people_frame(people, people.reported) if switched else None
    rows, squares = [], []
    for name in schema.features:
        place = schema.names.index(name) if name in schema.names else None
        moves = place is not None and space.movable[place]
        if not (moves or name in switched):
            continue
        lied = switched.get(name, nobody) > 0
        was, now, said = (each[:, place] if moves else nobody for each in (start, real, reported))
        fake, improvement = np.nan_to_num(said - now) * ~lied, np.nan_to_num(now - was)
        length = lengths[:, place] if moves else 0.0
        squares.append(np.where(lied, switched.get(name, 0.0), length) ** 2)
        favourite = None
        if told is not None and lied.any():
            favourite = told[name][lied].value_counts(dropna=False).index[0]
        rows.append(
            {
                "feature": name,
                "fakers": np.count_nonzero((fake != 0) | lied),
                "median_real": _median(now[fake != 0]),
                "median_fake": _median(fake[fake != 0]),
                "improvers": np.count_nonzero(improvement),
                "median_improvement": _median(improvement[improvement != 0]),
                "switchers": np.count_nonzero(lied),
                "switched_to": favourite,
            }
        )
    columns = ["feature", "fakers", "median_real", "median_fake", "improvers", "median_improvement"]
    table = pd.DataFrame(rows, columns=[*columns, "switchers", "switched_to"])
    parts = np.reshape(squares, (len(rows), people.count))
    parts = parts[:, parts.any(axis=0)]
    table.insert(1, "faking_share", (parts / parts.sum(axis=0)).sum(axis=1) / max(parts.shape[1], 1))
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
    space = schema.space
    fake_unit = schema.unit / (1.0 if space.fake_scale is None else space.fake_scale)
    table = pd.DataFrame(
        {
            "feature": pd.Series(schema.names, dtype=object),
            "median": schema.median,
            "unit": schema.unit,
            "longest_improvement": np.where(space.improvable, improvement * schema.unit, np.nan),
            "longest_fake": np.where(space.fakeable, fake * fake_unit, np.nan),
            "fake_detected_half_the_time": np.where(space.fakeable, even_odds * fake_unit, np.nan),
        }
    )
    return table[space.movable].reset_index(drop=True)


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
COST_CASES = 3 + len(_SCALED)
DISCLOSURES = ("none", "reasons", "weights", "counterfactual")


def nobody_fakes(trials: Trials) -> Changes:
    return trials.for_each_group(lambda _: {"honest_share": 1.0})


def disclosure_table(trials: Trials, if_honest: pd.DataFrame) -> pd.DataFrame:
    """A row for each explanation. `if_honest` is the ledger of the audited one where nobody fakes.

    Of the rejected, `honest` get in on their real features, and `recourse` would if nobody faked.
    """
    audited, people, rows = trials.setup.parameters.explanation, trials.people, []
    for explanation in dict.fromkeys((*DISCLOSURES, audited)):
        told = {"explanation": explanation}
        ledger = trials.whole(told)
        honest = if_honest if explanation == audited else trials.whole({**told, **nobody_fakes(trials)})
        row = told | {"audited": explanation == audited} | _effects(ledger, people)
        row |= count(ledger.honest, people).columns("honest") | count(honest.honest, people).columns(
            "recourse"
        )
        for name in ("institution_utility", "loss"):
            row |= total(ledger[name], people).columns(name)
        rows.append(row | share(ledger.fp.sum(), ledger.accepted.sum()).columns("bad_rate"))
    return pd.DataFrame(rows)


def map_table(trials: Trials) -> pd.DataFrame:
    """A row for each pair of feedback noise and detection, the audited pair and exact feedback among them."""
    p = trials.setup.parameters
    noises = sorted({*trials.steps(MAP_NOISES), p.feedback_noise})
    rows = []
    for noise, detection in product(noises, sorted({*MAP_DETECTIONS, p.detection})):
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
            case = None if name == audited else lambda _, mix=mix: mix
            effects = _effects(trials.ledger({}, case=case), trials.people)
            rows.append({"behaviour": name, "audited": name == audited} | effects)
    return pd.DataFrame(rows)


def costs_table(trials: Trials, advice: Mapping[str, Option]) -> pd.DataFrame:
    """Each cost halved and doubled, people who aim past the line, and exact feedback.

    Every piece of `advice` is tried in each, and its gain goes under its name.
    """
    cases: list[tuple[str, float, Case]] = [
        ("as_audited", 1.0, lambda _: {}),
        *((name, factor, partial(_scaled, name, factor)) for name, factor in _SCALED),
        ("margin", float("nan"), lambda p: {"margin": p.margin + SAFETY_MARGIN * trials.span}),
    ]
    if any(each.feedback_noise for each in trials.setup.parameters.variants()):
        cases.append(("feedback_noise", 0.0, lambda _: {"feedback_noise": 0.0}))
    rows = []
    for name, factor, changes_of in cases:
        ledger = trials.ledger({}, case=changes_of)
        row = {"parameter": name, "factor": factor} | _effects(ledger, trials.people)
        for kind, option in advice.items():
            advised = trials.ledger(option.changes, case=changes_of)
            gain = total(advised.institution_utility - ledger.institution_utility, trials.people)
            row |= gain.columns(f"{kind}_gain")
            if option.unpriced_rate:
                row[f"{kind}_break_even_price"] = break_even(
                    gain, option.unpriced_rate, advised, trials.people
                )
        rows.append(row)
    return pd.DataFrame(rows)


def _scaled(name: str, factor: float, parameters: Parameters) -> Changes:
    """One cost times `factor`. The others are pinned, as by default they follow `improve_cost`."""
    costs = Costs.of(parameters)
    pinned = {"fake_cost": costs.fake_cost, "penalty": costs.penalty, name: factor * getattr(costs, name)}
    return {each: min(cost, _DEAREST) for each, cost in pinned.items()}


def _effects(ledger: pd.DataFrame, people: int) -> dict[str, float]:
    effects: dict[str, float] = {}
    for name in ("movers", "improvers", "fakers", "gamed", "gamed_fp", "in_vain"):
        effects |= count(ledger[name], people).columns(name)
    for name in ("delta_tp", "delta_fp", "delta_utility", "effort"):
        effects |= total(ledger[name], people).columns(name)
    return effects
