"""What to change: the search over threshold and feedback, and how any advice is confirmed on fresh seeds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.audit.calibrated import total
from gameable.batch.audit.trials import Changes, Trials
from gameable.batch.intervals import Estimate

MORE_NOISE = (0.1, 0.3)  # shares of the features' span, added to the audited value
SHIFTS = (-0.1, -0.05, 0.0, 0.05, 0.1, 0.2, 0.4)
_MOST_DOUBLINGS = 6
_LEVERS = ("feedback_noise", "threshold_shift")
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
    changes: Changes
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


def search_table(trials: Trials, *, allow_misleading: bool) -> pd.DataFrame:
    """Each candidate's gain over the audited policy; `gain_before` is that if nobody responded."""
    p = trials.setup.parameters
    noises = {
        0.0,
        p.feedback_noise,
        *(trials.steps(MORE_NOISE, p.feedback_noise) if allow_misleading else ()),
    }
    if trials.is_drawn("feedback_noise"):  # what was estimated of people is no lever
        noises = {p.feedback_noise}
    rows = [row for noise in sorted(noises) for row in _thresholds(trials, noise)]
    return pd.DataFrame(rows)


def _thresholds(trials: Trials, noise: float) -> list[dict[str, float]]:
    """The grid of shifts, carried on while the best is at an edge, and then made finer around the best."""
    p, current = trials.setup.parameters, trials.ledger({})
    rows: dict[float, dict[str, float]] = {}

    def attempt(step: float) -> None:
        policy = {"feedback_noise": noise, "threshold_shift": trials.steps((step,), p.threshold_shift)[0]}
        change = trials.ledger(policy) - current
        rows[step] = (
            policy
            | total(change.institution_utility, trials.people).columns("gain")
            | total(change.welfare, trials.people).columns("welfare_change")
            | total(change.institution_utility_before, trials.people).columns("gain_before")
        )

    def best(measure: str) -> float:
        return max(rows, key=lambda step: (rows[step][measure], -abs(step)))

    # With limited places the cutoff follows from their number, and a shift changes nothing.
    for step in (0.0,) if p.capacity else SHIFTS:
        attempt(step)
    for measure in ("gain", "gain_before"):
        for _ in range(_MOST_DOUBLINGS):
            if (step := best(measure)) and step in (min(rows), max(rows)):
                attempt(2 * step)
    steps, middle = sorted(rows), best("gain")
    if rows[middle]["gain_low"] > 0:
        place = steps.index(middle)
        for beside in {*steps[max(place - 1, 0) : place + 2]} - {middle}:
            attempt((middle + beside) / 2)
    return [rows[step] for step in sorted(rows)]


def as_good_as_best(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The rows whose `measure` is a clear gain, within about a standard error of the best."""
    clear = table[table[f"{measure}_low"] > 0]
    if clear.empty:
        return clear
    best = Estimate.read(clear.loc[clear[measure].idxmax()], measure)
    return clear[clear[measure] >= best.value - (best.value - best.low) / 2]


def chosen_policy(search: pd.DataFrame, trials: Trials) -> Changes | None:
    """The simplest among equals: one that misleads nobody, changes the fewest things, and moves least."""
    p, near = trials.setup.parameters, as_good_as_best(search, "gain")
    policies = [
        {name: float(row[name]) for name in _LEVERS if row[name] != getattr(p, name)}
        for _, row in near.iterrows()
    ]

    def complexity(policy: Changes) -> tuple[float, ...]:
        noise, shift = (policy.get(name, getattr(p, name)) - getattr(p, name) for name in _LEVERS)
        return max(noise, 0), len(policy), abs(shift)

    return min(policies, key=complexity, default=None)


def policy_option(search: pd.DataFrame, trials: Trials) -> Option | None:
    """The chosen policy on fresh seeds, with the repair of the cutoff set apart."""
    if not (policy := chosen_policy(search, trials)):
        return None
    option, change = confirmed(trials, "policy", policy)
    repairs = search[search.gain_before_low > 0]
    if repairs.empty or "threshold_shift" not in policy:
        return replace(option, against_gaming=option.gain)
    shift = float(repairs.threshold_shift[repairs.gain_before.idxmax()])
    fresh = trials.draws is not None  # so that both parts are of the same draws
    repaired = trials.ledger({"threshold_shift": shift}, fresh=fresh)
    repair = (repaired - trials.ledger({}, fresh=fresh)).institution_utility_before
    rest = change.institution_utility - repair
    return replace(option, repair=total(repair, trials.people), against_gaming=total(rest, trials.people))


def confirmed(trials: Trials, kind: str, changes: Changes) -> tuple[Option, pd.DataFrame]:
    """The option, and the change in each person's ledger."""
    current, audited = trials.ledger({}, fresh=True), trials.audited.ledger
    change = trials.ledger(changes, fresh=True) - current
    effects = {name: total(change[name], trials.people) for name in _COMPARED}
    # Other seeds, or a sample, start from other counts than the audited ones that a reader sees.
    for name in ("gamed", "in_vain"):
        if effects[name].value < 0:
            effects[name] = effects[name].times(audited[name].mean() / current[name].mean())
    effects |= {name: effects[name].at_least(-audited[name].sum()) for name in (*_COUNTS, "effort", "loss")}
    names = trials.setup.source.groups
    members = change.accepted.groupby(current.group.round().astype(int)) if names else ()
    return Option(kind, changes, effects, {names[code]: total(each, 1) for code, each in members}), change


def break_even(gain: Estimate, rate: float, ledger: pd.DataFrame, people: int) -> float:
    """The price of one check at which checking this `rate` of those who pass uses up the `gain`."""
    checks = rate * ledger.passed.mean() * people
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
