"""An audit's tables: the audited run itself, and its rule under other feedback, people and costs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.audit.audited import AuditedRun
from gameable.batch.audit.policy import Option, break_even_price
from gameable.batch.compare.comparison import Behaviour, Comparison, everyone
from gameable.batch.compare.draws import Changes
from gameable.batch.compare.ledger import Ledger
from gameable.batch.compare.search import stepped
from gameable.batch.intervals import Estimate, across_draws, change_in_share, ratio_of_shares
from gameable.core import counting
from gameable.core.arrays import Column, ratio
from gameable.core.moves.costs import Costs
from gameable.core.parameters import Parameters
from gameable.core.people.frames import people_frame
from gameable.core.privacy import withheld
from gameable.data.tables.checks import SMALL_GROUP

FOUR_FIFTHS = 0.8  # an `impact_ratio` below it is a customary sign of adverse impact
_UNKNOWN = Estimate(np.nan, np.nan, np.nan)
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


def outcomes_table(ledger: Ledger, unseen: Column | None) -> pd.DataFrame:
    """The decisions before and after people respond, and the paired change."""
    pairs = {name: (ledger[f"{name}_before"], ledger[name]) for name in (*_DECISIONS, "institution_utility")}
    first, last = pairs["institution_utility"]
    pairs["utility_not_causal"] = first, ledger["utility_not_causal"]
    if unseen is not None:
        pairs["holdout_utility"] = first * unseen, last * unseen
    pairs["loss"] = ledger["loss_before"], ledger["loss"]
    estimates = {}
    for name, (before, after) in pairs.items():
        level = ledger.count if name in _DECISIONS else ledger.total
        floor = -np.inf if "utility" in name else -level(before).value
        estimates[name] = level(before), level(after), ledger.total(after - before).within(floor)
    bad_before, bad = ((ledger[f"fp{when}"][0], ledger[f"accepted{when}"][0]) for when in ("_before", ""))
    change = change_in_share(bad_before, bad, ledger.weight)
    estimates["bad_rate"] = ledger.rate("fp_before", "accepted_before"), ledger.rate("fp", "accepted"), change
    return pd.DataFrame(
        {"measure": name} | before.columns("before") | after.columns("after") | change.columns("change")
        for name, (before, after, change) in estimates.items()
    )


def responses_table(ledger: Ledger) -> pd.DataFrame:
    """How many people did what, and how the gamed and the false positives overlap."""
    return pd.DataFrame([{"measure": name} | ledger.count(name).columns("people") for name in _RESPONSES])


def groups_table(ledger: Ledger, if_honest: Ledger | None, names: tuple[Any, ...]) -> pd.DataFrame:
    """Rates within each group that anyone is in. `if_honest` is the ledger of a run in which nobody fakes.

    `impact_ratio` is the acceptance rate over the highest of any group with enough `rows` to compare.
    `recourse_rate` is the share of the rejected who get in where nobody fakes.
    """
    honest, rows = dict(if_honest.by_group()) if if_honest else {}, []
    for code, members in ledger.by_group():
        row = {"group": names[code], "people": members.applicants, "rows": members.rows}
        row |= {"gamed": members.count("gamed").value} | members.rate("gamed").columns("gamed_rate")
        for when in ("_before", ""):
            tp, fp, fn, tn = (members[f"{name}{when}"] for name in ("tp", "fp", "fn", "tn"))
            row |= members.rate(tp + fp).columns(f"acceptance_rate{when}")
            row |= members.rate(tp, tp + fn).columns(f"tpr{when}")
            row |= members.rate(fp, fp + tn).columns(f"fpr{when}")
        row["mover_rate"] = members.rate("movers").value
        row["effort"] = members.total("effort").value / members.applicants
        own = honest.get(code)
        recourse = own.rate("honest", 1 - own["accepted_before"]) if own else _UNKNOWN
        rows.append(row | recourse.columns("recourse_rate"))
    large = [row for row in rows if row["rows"] >= SMALL_GROUP]
    for when in ("_before", ""):
        rate = f"acceptance_rate{when}"
        best = max(large, key=itemgetter(rate), default=_UNKNOWN.columns(rate))
        for row in rows:
            impact = ratio_of_shares(Estimate.read(row, rate), Estimate.read(best, rate))
            row |= (Estimate(1, 1, 1) if row is best and best[rate] else impact).columns(
                f"impact_ratio{when}"
            )
    table = pd.DataFrame(rows)
    return withheld(table, table.rows, table.columns.drop(["group", "people", "rows"])) if rows else table


def worst_first(groups: pd.DataFrame) -> pd.DataFrame:
    """The `groups_table` by the lower of the two impact ratios, with those too small to compare last."""
    ratios = groups[["impact_ratio_before", "impact_ratio"]].min(axis=1)
    return groups.iloc[np.lexsort((ratios, groups.rows < SMALL_GROUP))]


def widened_table(table: pd.DataFrame, by_draw: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The same values, with intervals that also cover the tables `by_draw`, which have the same rows."""
    table = table.copy()
    for name in [name for name in table.columns if f"{name}_low" in table]:
        columns = [name, f"{name}_low", f"{name}_high"]
        drawn = np.stack([each[columns].to_numpy(float) for each in by_draw], axis=1)
        own = table[columns].to_numpy(float)
        wider = np.array([across_draws(Estimate(*row), each) for row, each in zip(own, drawn, strict=True)])
        # Counts and rates cannot pass zero. Sums of money and changes can.
        signed = name in ("before", "after", "change") or "utility" in name or name.startswith("delta")
        table[columns[1]] = wider[:, 1] if signed else np.maximum(wider[:, 1], np.minimum(own[:, 1], 0))
        table[columns[2]] = np.minimum(wider[:, 2], 1) if "_rate" in name else wider[:, 2]
    return table


def features_table(audited: AuditedRun) -> pd.DataFrame:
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
    rows, squares, weight = [], [], audited.ledger.weight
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
                "fakers": counting.total((fake != 0) | lied, weight).item(),
                "median_real": _median(now, fake != 0, weight),
                "median_fake": _median(fake, fake != 0, weight),
                "improvers": counting.total(improvement != 0, weight).item(),
                "median_improvement": _median(improvement, improvement != 0, weight),
                "switchers": counting.total(lied, weight).item(),
                "switched_to": favourite,
            }
        )
    columns = ["feature", "fakers", "median_real", "median_fake", "improvers", "median_improvement"]
    table = pd.DataFrame(rows, columns=[*columns, "switchers", "switched_to"])
    parts = np.reshape(squares, (len(rows), people.count))
    whole = parts.sum(axis=0)
    shares = counting.mean(ratio(parts, whole, 0.0), weight, whole > 0)
    table.insert(1, "faking_share", np.nan_to_num(shares))
    return table.sort_values(["faking_share", "improvers"], ascending=False, kind="stable", ignore_index=True)


def reach_table(audited: AuditedRun) -> pd.DataFrame:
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


def _median(values: Column, among: Column, weight: Column | None) -> float:
    """A value that occurs, so that whole steps stay whole and opposite moves do not cancel."""
    counts = among if weight is None else among * weight
    return float(np.quantile(values, 0.5, method="inverted_cdf", weights=counts)) if counts.any() else np.nan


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
        row = told | {"audited": explanation == audited} | _effects(ledger)
        row |= ledger.count("honest").columns("honest") | honest.count("honest").columns("recourse")
        for name in ("institution_utility", "loss"):
            row |= ledger.total(name).columns(name)
        rows.append(row | ledger.rate("fp", "accepted").columns("bad_rate"))
    return pd.DataFrame(rows)


def map_table(comparison: Comparison) -> pd.DataFrame:
    """A row for each pair of feedback noise and detection, the audited pair and exact feedback among them."""
    p = comparison.setup.parameters
    noises = sorted({*(stepped(comparison.setup, share) for share in MAP_NOISES), p.feedback_noise})
    pairs = product(noises, sorted({*MAP_DETECTIONS, p.detection}))
    cells = ({"feedback_noise": noise, "detection": detection} for noise, detection in pairs)
    return pd.DataFrame([cell | _effects(comparison.ledger(cell)) for cell in cells])


def behaviours_table(comparison: Comparison) -> pd.DataFrame:
    """A row for each kind of people, and one for the audited mix if it is none of them."""
    variants, rows = comparison.setup.parameters.variants(), []
    mixes = [{name: getattr(each, name) for name in BEHAVIOURS["rational"]} for each in variants]
    audited = next((name for name, mix in BEHAVIOURS.items() if mixes == [mix] * len(mixes)), "as_audited")
    for name, mix in BEHAVIOURS.items():
        if mix or name == audited:
            ledger = comparison.ledger({}, None if name == audited else everyone(**mix))
            rows.append({"behaviour": name, "audited": name == audited} | _effects(ledger))
    return pd.DataFrame(rows)


def costs_table(comparison: Comparison, advice: Mapping[str, Option]) -> pd.DataFrame:
    """Each cost halved and doubled, people who aim past the line, and exact feedback.

    Every piece of `advice` is tried in each, and its gain goes under its name.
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
        row = {"parameter": name, "factor": factor} | _effects(ledger)
        for kind, option in advice.items():
            advised = comparison.ledger(option.changes, behaviour)
            gain = ledger.total(advised["institution_utility"] - ledger["institution_utility"])
            row |= gain.columns(f"{kind}_gain")
            if option.unpriced_rate:
                row[f"{kind}_break_even_price"] = break_even_price(gain, option.unpriced_rate, advised)
        rows.append(row)
    return pd.DataFrame(rows)


def _scaled(name: str, factor: float, parameters: Parameters) -> Changes:
    """One cost times `factor`. The others are pinned, as by default they follow `improve_cost`."""
    costs = Costs.of(parameters)
    pinned = {"fake_cost": costs.fake_cost, "penalty": costs.penalty, name: factor * getattr(costs, name)}
    return {each: min(cost, _DEAREST) for each, cost in pinned.items()}


def _effects(ledger: Ledger) -> dict[str, float]:
    effects: dict[str, float] = {}
    for name in ("movers", "improvers", "fakers", "gamed", "gamed_fp", "in_vain"):
        effects |= ledger.count(name).columns(name)
    for name in ("delta_tp", "delta_fp", "delta_utility", "effort"):
        effects |= ledger.total(name).columns(name)
    return effects
