"""A proposed change: what it does on its first day, in the stress case, and as far as the evidence goes."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.audit.trials import Trials
from gameable.batch.compare.comparison import Policy, with_changes
from gameable.batch.compare.ledger import Ledger
from gameable.batch.compare.search import check_lever
from gameable.batch.intervals import UNKNOWN, ZERO, Estimate, tabulated
from gameable.core.arrays import ratio
from gameable.core.rules.rule import Cutoff
from gameable.data.tables.checks import SMALL_GROUP
from gameable.model.scenario import Setup

_COUNTS = ("tp", "fp", "fn", "gamed", "accepted", "accepted_before", "in_vain", "effort", "loss")
_SUMS = ("institution_utility", "institution_utility_before", "utility_not_causal", "welfare")
# The best of ten cutoffs flatters itself, so its gain must clear a 99% interval, which is this much wider.
_CLEARLY = 1.3


class Proposal(NamedTuple):
    kind: str  # `cutoff`, `policy`, `verify`, `verify_all` or `blank`
    changes: Policy
    fields: tuple[Any, ...] = ()  # that it checks, or declines a blank in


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
        ledger.bad_rate("_before").value,
        min(rates) / max(rates) if len(rates) > 1 and max(rates) else np.nan,
        ledger.over("accepted_before").total("institution_utility_before").value,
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
    too_few: bool = False  # are caught for their worth to be shown


@dataclass(frozen=True, eq=False)
class Option:
    """A `Proposal`, judged. Its `gain` counts only on the response that is in evidence."""

    kind: str
    changes: Policy
    fields: tuple[Any, ...]
    today: FirstDay
    effects: dict[str, Estimate]  # in the stress case, on fresh seeds: each metric with it, less without
    gain: Estimate
    break_even_share: float  # of people responding; 0 if it pays from the first day, infinite if never
    cutoff: Cutoff | None
    checks: Checks | None
    break_even_price: float  # of a check that has no stated price, in the stress case

    @property
    def stressed(self) -> Estimate:
        return self.effects["institution_utility"]

    @property
    def from_catching(self) -> float:
        """The part of the gain in the stress case that needs no deterrence, where that may be shown."""
        return self.checks.gain if self.checks and not self.checks.too_few else np.nan

    def obstacle(self, responding: float) -> Literal["unpriced", "deterrence", "unclear"] | None:
        """Why it cannot be recommended. Checks must have a price, and pay it without deterring anyone."""
        if self.checks and self.checks.unpriced_rate:
            return "unpriced"
        if self.checks and (1 - responding) * self.today.gain.value + responding * self.checks.gain <= 0:
            return "deterrence"
        return None if self.gain.value > _CLEARLY * (self.gain.value - self.gain.low) else "unclear"


def option_of(trials: Trials, proposal: Proposal, responding: float) -> Option:
    """`responding` is the part of the simulated response that is in evidence."""
    policy, audited = proposal.changes, trials.audited
    today, ledger = first_day(trials.today.ledger(policy), audited.judged), trials.fresh.ledger(policy)
    change = ledger - trials.fresh.current
    effects = {name: change.total(name) for name in _SUMS}
    # Other seeds, or a sample, start from other counts than the audited ones, which cannot fall below 0.
    effects |= {name: change.total(name).within(-audited.judged.total(name).value) for name in _COUNTS}
    stressed, shift = effects["institution_utility"], policy.get("threshold_shift")
    checks = _checks(trials, policy, today) if added_checks(trials.setup, policy) else None
    return Option(
        *proposal,
        today,
        effects,
        blended(today.gain, stressed, responding),
        _break_even_share(today.gain.value, stressed.value, trials.setup.parameters.responsive_share),
        None if shift is None else audited.cutoff_at(shift),
        checks,
        break_even_price(stressed.value, checks.unpriced_rate, ledger) if checks else np.nan,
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
    lie, counted = audited.last.people.lie, audited.unseen
    missed = np.broadcast_to(ratio(new.unchecked(lie), old.unchecked(lie), 1.0), (1, audited.ledger.rows))
    caught = judged["accepted"] * (1 - (missed if counted is None else missed[:, counted]))
    worth = judged["institution_utility"] + old.check_price * judged["passed"]
    gain = judged.total(-caught * worth - (new.check_price - old.check_price) * judged["passed"])
    added = added_checks(trials.setup, policy)
    unpriced = sum(rise for name, rise in added.items() if not old.features[name].check_cost)
    share = _break_even_share(today.gain.value, gain.value, trials.setup.parameters.responsive_share)
    return Checks(judged.total(caught).value, gain.value, share, unpriced, judged.too_few(caught))


def added_checks(setup: Setup, plan: Policy) -> dict[Any, float]:
    """By how much the plan raises each field's rate of checks."""
    features = setup.source.schema.features.items()
    return {
        name: plan[lever] - each.check_rate for name, each in features if (lever := check_lever(name)) in plan
    }


def break_even_price(gain: float, rate: float, ledger: Ledger) -> float:
    """The price of one check at which checking this `rate` of those who pass uses up the `gain`."""
    checks = rate * ledger.total("passed").value
    return max(gain, 0.0) / checks if checks else np.nan


def options_table(options: list[Option]) -> pd.DataFrame:
    """`cutoff_repair` is what the best cutoff for today's applications gains, if that is clear."""
    repairs = [each.today.gain for each in options if each.today.gain.sign > 0 and not each.fields]
    rows = []
    for option in options:
        repair = UNKNOWN if option.fields else ZERO
        if "threshold_shift" in option.changes:
            repair = max(repairs, default=ZERO)
        row = {
            "option": option.kind,
            "settings": "; ".join(f"{name}={value}" for name, value in option.changes.items()),
            **{f"{name}_today": figure for name, figure in option.today._asdict().items()},
            "break_even_share": option.break_even_share,
            "gain": option.gain,
            "cutoff_repair": repair,
            "against_gaming": Estimate(*(each - repair.value for each in option.stressed)),
            "caught": option.checks.caught if option.checks else np.nan,
            "from_catching": option.from_catching,
            "from_deterrence": option.stressed.value - option.from_catching,
            "break_even_price": option.break_even_price,
        }
        rows.append(row | {f"{name}_change": effect for name, effect in option.effects.items()})
    return tabulated(rows)
