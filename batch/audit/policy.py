"""What to change: the search over threshold and feedback, and how any advice is confirmed on fresh seeds."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.audit.trials import Trials
from gameable.batch.compare.comparison import Comparison, Policy, departures
from gameable.batch.compare.ledger import Ledger
from gameable.batch.compare.search import PolicySearch, Row, stepped
from gameable.batch.intervals import Estimate

MORE_NOISE = (0.1, 0.3)  # shares of the features' span, added to the audited value
_LEVERS = ["feedback_noise", "threshold_shift"]
_COUNTS = ("tp", "fp", "fn", "gamed", "accepted", "accepted_before", "in_vain")
_COMPARED = (
    *("institution_utility", "institution_utility_before", "utility_not_causal"),
    *_COUNTS,
    *("effort", "welfare", "loss"),
)


@dataclass(frozen=True, eq=False)
class Option:
    """A change of policy, and its effect on fresh seeds: each metric with it, less the same without."""

    kind: str  # `policy` or `verify`
    changes: Policy
    effects: dict[str, Estimate]
    acceptance_by_group: dict[Any, Estimate]  # the change in each group's acceptance rate
    verified: tuple[Any, ...] = ()
    # A policy's gain in two parts: what the best cutoff would gain if nobody responded, and the rest.
    repair: Estimate | None = None
    against_gaming: Estimate | None = None
    unpriced_rate: float = 0.0  # checks per application that have no stated price, and are not in `gain`
    break_even_price: float = np.nan  # of one of those

    @property
    def gain(self) -> Estimate:
        return self.effects["institution_utility"]


def gain_first(row: Row) -> tuple[float, ...]:
    """The merit of a policy, as `optimize` has it by default: utility, and then people's welfare."""
    return row["gain"], row["welfare_change"]


def advised_policy(trials: Trials, *, allow_misleading: bool) -> tuple[pd.DataFrame, Option | None]:
    """Each candidate's gain over the audited policy, and the best one if its gain is clear.

    `gain_before` is the gain if nobody responded.
    """
    setup, audited = trials.setup, trials.setup.parameters.feedback_noise
    noises = [audited]
    if not (trials.draws and "feedback_noise" in trials.draws.table):  # what was measured is no lever
        noises += [0.0, *(stepped(setup, share, audited) for share in MORE_NOISE if allow_misleading)]
    search = PolicySearch(setup, _LEVERS, partial(map, partial(_judged, trials.search)), gain_first)
    best = search.best_threshold([{"feedback_noise": each} for each in noises])
    repair = replace(search, merit=lambda row: (row["gain_before"],)).best_threshold([{}], halvings=0)
    table = pd.DataFrame(search.rows(search.tried)).sort_values(_LEVERS, ignore_index=True)
    chosen, repaired = search.rows([best, repair])
    if not chosen["gain_low"] > 0:
        return table, None
    option, ledger = confirmed(trials, "policy", departures(setup, best))
    if not repaired["gain_before_low"] > 0 or "threshold_shift" not in option.changes:
        return table, replace(option, against_gaming=option.gain)
    comparison = trials.fresh if trials.draws else trials.search  # so that both parts are of the same draws
    first_day = comparison.change(repair)["institution_utility_before"]
    rest = (ledger - trials.fresh.current)["institution_utility"] - first_day
    return table, replace(option, repair=ledger.total(first_day), against_gaming=ledger.total(rest))


def _judged(comparison: Comparison, policy: Policy) -> Row:
    change = comparison.change(policy)
    return {
        **policy,
        **change.total("institution_utility").columns("gain"),
        **change.total("welfare").columns("welfare_change"),
        **change.total("institution_utility_before").columns("gain_before"),
    }


def confirmed(trials: Trials, kind: str, policy: Policy) -> tuple[Option, Ledger]:
    """The policy as an option, and its ledger on fresh seeds."""
    ledger, current, audited = trials.fresh.ledger(policy), trials.fresh.current, trials.audited.ledger
    change = ledger - current
    effects = {name: change.total(name) for name in _COMPARED}
    # Other seeds, or a sample, start from other counts than the audited ones that a reader sees.
    for name in ("gamed", "in_vain"):
        if effects[name].value < 0:
            effects[name] = effects[name].times(audited.total(name).value / current.total(name).value)
    effects |= {
        name: effects[name].within(-audited.total(name).value) for name in (*_COUNTS, "effort", "loss")
    }
    names = trials.setup.source.groups
    rates = {
        names[code]: each.total("accepted").times(1 / each.applicants) for code, each in change.by_group()
    }
    return Option(kind, policy, effects, rates), ledger


def break_even_price(gain: Estimate, rate: float, ledger: Ledger) -> float:
    """The price of one check at which checking this `rate` of those who pass uses up the `gain`."""
    checks = rate * ledger.total("passed").value
    return max(gain.value, 0.0) / checks if checks else np.nan


def options_table(options: list[Option]) -> pd.DataFrame:
    rows = []
    for option in options:
        settings = "; ".join(f"{name}={value}" for name, value in option.changes.items())
        row: dict[str, Any] = {"option": option.kind, "settings": settings}
        for name, effect in option.effects.items():
            row |= effect.columns(f"{name}_change")
        if option.against_gaming is not None:
            row |= (option.repair or Estimate(0.0, 0.0, 0.0)).columns("cutoff_repair")
            row |= option.against_gaming.columns("against_gaming")
        rows.append(row | {"break_even_price": option.break_even_price})
    return pd.DataFrame(rows)
