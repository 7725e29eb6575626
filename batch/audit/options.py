"""A proposed change: what it does on its first day, in the stress case, and as far as the evidence goes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.audit.trials import Trials
from gameable.batch.compare.comparison import Policy, departures, with_changes
from gameable.batch.compare.ledger import Ledger
from gameable.batch.compare.search import check_lever
from gameable.batch.intervals import Estimate
from gameable.core.arrays import ratio
from gameable.core.rules.rule import Cutoff
from gameable.data.tables.checks import SMALL_GROUP
from gameable.model.scenario import Setup

_COUNTS = ("tp", "fp", "fn", "gamed", "accepted", "accepted_before", "in_vain", "effort", "loss")
_SUMS = ("institution_utility", "institution_utility_before", "utility_not_causal", "welfare")
# The best of ten cutoffs flatters itself, so its gain must clear a 99% interval, which is this much wider.
_CLEARLY = 1.3


class FirstDay(NamedTuple):
    """Today's applications under a policy, with nobody responding."""

    approval: float
    bad_rate: float
    impact_ratio: float  # the lowest, among groups that are large enough to compare
    margin: float
    gain: Estimate


def first_day(ledger: Ledger, current: Ledger) -> FirstDay:
    groups = (each for _, each in ledger.by_group() if each.rows >= SMALL_GROUP)
    rates = [each.rate("accepted_before").value for each in groups]
    return FirstDay(
        ledger.rate("accepted_before").value,
        ledger.rate("fp_before", "accepted_before").value,
        min(rates) / max(rates) if len(rates) > 1 and max(rates) else np.nan,
        ledger.total("institution_utility_before").value,
        (ledger - current).total("institution_utility_before"),
    )


def blended(today: Estimate, stressed: Estimate, responding: float) -> Estimate:
    """A gain if only a part of the simulated response happens. Each responder adds the same on average."""
    return Estimate(*((1 - responding) * np.array(today) + responding * np.array(stressed)).tolist())


class Checks(NamedTuple):
    """What added checks would do in the stress case if they deterred nobody."""

    caught: float
    gain: float  # net of the stated prices
    break_even_share: float
    unpriced_rate: float  # checks per approval that have no stated price


@dataclass(frozen=True, eq=False)
class Option:
    """A change to the parameters in `changes`. Its `gain` counts only on the response that is in evidence."""

    kind: str  # `cutoff`, `policy`, `verify`, `verify_all` or `blank`
    changes: Policy
    fields: tuple[Any, ...]  # that it checks, or declines a blank in
    today: FirstDay
    effects: dict[str, Estimate]  # in the stress case, on fresh seeds: each metric with it, less without
    gain: Estimate
    break_even_share: float  # of people responding; 0 if it pays from the first day, infinite if never
    cutoff: Cutoff | None = None
    checks: Checks | None = None
    break_even_price: float = np.nan  # of a check that has no stated price, in the stress case

    @property
    def stressed(self) -> Estimate:
        return self.effects["institution_utility"]


def option_of(trials: Trials, kind: str, policy: Policy, responding: float, fields: Any = ()) -> Option:
    """`responding` is the part of the simulated response that is in evidence."""
    policy, audited = departures(trials.setup, policy), trials.audited
    today, ledger = first_day(trials.today.ledger(policy), audited.judged), trials.fresh.ledger(policy)
    change = ledger - trials.fresh.current
    effects = {name: change.total(name) for name in (*_SUMS, *_COUNTS)}
    # Other seeds, or a sample, start from other counts than the audited ones, which cannot fall below 0.
    effects |= {name: effects[name].within(-audited.judged.total(name).value) for name in _COUNTS}
    stressed, shift = effects["institution_utility"], policy.get("threshold_shift")
    checks = _checks(trials, policy, today) if added_checks(trials.setup, policy) else None
    return Option(
        kind,
        policy,
        tuple(fields),
        today,
        effects,
        blended(today.gain, stressed, responding),
        _break_even_share(today.gain.value, stressed.value, trials.setup.parameters.responsive_share),
        None if shift is None else audited.cutoff_at(shift),
        checks,
        break_even_price(stressed, checks.unpriced_rate if checks else 0.0, ledger),
    )


def _break_even_share(today: float, stressed: float, simulated_share: float) -> float:
    if np.isnan(today + stressed):
        return np.nan
    if today > 0 or (today == 0 and stressed >= 0):
        return 0.0
    share = simulated_share * today / (today - stressed) if stressed > today else np.inf
    return share if share <= 1 else np.inf


def _checks(trials: Trials, policy: Policy, today: FirstDay) -> Checks:
    audited, judged = trials.audited, trials.audited.judged
    old, new = (each.source.schema.space for each in (trials.setup, with_changes(trials.setup, policy)))
    lie, counted = audited.result.model.history.latest.people.lie, audited.unseen
    missed = np.broadcast_to(ratio(new.unchecked(lie), old.unchecked(lie), 1.0), (1, audited.ledger.rows))
    caught = judged["accepted"] * (1 - (missed if counted is None else missed[:, counted]))
    worth = judged["institution_utility"] + old.check_price * judged["passed"]
    gain = judged.total(-caught * worth - (new.check_price - old.check_price) * judged["passed"])
    added = added_checks(trials.setup, policy)
    unpriced = sum(rise for name, rise in added.items() if not old.features[name].check_cost)
    share = _break_even_share(today.gain.value, gain.value, trials.setup.parameters.responsive_share)
    return Checks(judged.total(caught).value, gain.value, share, unpriced)


def added_checks(setup: Setup, plan: Policy) -> dict[Any, float]:
    """By how much the plan raises each field's rate of checks."""
    features = setup.source.schema.features.items()
    return {
        name: plan[lever] - each.check_rate for name, each in features if (lever := check_lever(name)) in plan
    }


def break_even_price(gain: Estimate, rate: float, ledger: Ledger) -> float:
    """The price of one check at which checking this `rate` of those who pass uses up the `gain`."""
    checks = rate * ledger.total("passed").value
    return max(gain.value, 0.0) / checks if checks else np.nan


def recommended(options: list[Option], responding: float) -> Option | None:
    """The greatest clear gain. Checks must also have a price, and pay it without deterring anyone."""

    def pays(option: Option) -> bool:
        checks, gain = option.checks, option.gain
        if checks and (
            checks.unpriced_rate or (1 - responding) * option.today.gain.value + responding * checks.gain <= 0
        ):
            return False
        return gain.value > _CLEARLY * (gain.value - gain.low)

    return max(filter(pays, options), key=lambda each: each.gain.value, default=None)


def options_table(options: list[Option]) -> pd.DataFrame:
    """`cutoff_repair` is what the best cutoff for today's applications gains, if that is clear."""
    none, unknown = Estimate(0.0, 0.0, 0.0), Estimate(np.nan, np.nan, np.nan)
    repair = max(
        (each.today.gain for each in options if each.today.gain.sign > 0 and not each.fields), default=none
    )
    rows = []
    for option in options:
        today, checks = option.today, option.checks or Checks(np.nan, np.nan, np.nan, np.nan)
        own = unknown if option.fields else repair if "threshold_shift" in option.changes else none
        rows.append(
            {
                "option": option.kind,
                "settings": "; ".join(f"{name}={value}" for name, value in option.changes.items()),
                "approval_today": today.approval,
                "bad_rate_today": today.bad_rate,
                "impact_ratio_today": today.impact_ratio,
                "margin_today": today.margin,
                **today.gain.columns("gain_today"),
                "break_even_share": option.break_even_share,
                **option.gain.columns("gain"),
                **own.columns("cutoff_repair"),
                **Estimate(*(each - own.value for each in option.stressed)).columns("against_gaming"),
                "caught": checks.caught,
                "from_catching": checks.gain,
                "from_deterrence": option.stressed.value - checks.gain,
                "break_even_price": option.break_even_price,
            }
        )
        for name, effect in option.effects.items():
            rows[-1] |= effect.columns(f"{name}_change")
    return pd.DataFrame(rows)
