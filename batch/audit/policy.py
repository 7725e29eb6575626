"""What to change: the search over what costs the Institution nothing, and the worth of better checks.

Detection is free and never wrong in the model, so a search over it would always ask for more. It is
therefore held as it is, and priced on its own.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import pandas as pd

from gameable.batch.audit.trials import Changes, Trials
from gameable.batch.intervals import Estimate, total

MORE_NOISE = (0.0, 0.1, 0.3)  # shares of the features' span, added to the audited value
SHIFTS = (-0.1, -0.05, 0.0, 0.05, 0.1, 0.2, 0.4)
_MORE_DETECTION = 0.25
_VERIFIED = (1, 3)  # how many of the most faked features
MOST_OPTIONS = 2 + len(_VERIFIED)
_COMPARED = (
    *("institution_utility", "institution_utility_before", "utility_not_causal", "tp", "fp", "fn"),
    *("gamed", "accepted", "accepted_before", "in_vain", "effort", "welfare"),
)


@dataclass(frozen=True, eq=False)
class Option:
    """A change of policy, and its effect on fresh seeds: each metric with it, less the same without."""

    kind: str  # `policy`, `detection` or `verify`
    changes: Changes
    effects: dict[str, Estimate]
    acceptance_by_group: dict[Any, Estimate]  # the change in each group's acceptance rate
    verified: tuple[Any, ...] = ()

    @property
    def gain(self) -> Estimate:
        return self.effects["institution_utility"]


def search_table(trials: Trials) -> pd.DataFrame:
    """Each candidate's gain over the audited policy, for the Institution and for the applicants."""
    p, current, rows = trials.setup.parameters, trials.ledger({}), []
    noises = trials.steps(MORE_NOISE, p.feedback_noise)
    if p.feedback_noise > trials.steps(MORE_NOISE)[1]:
        noises = [0.0, *noises[:-1]]  # a vague Institution may do better by being clear
    for noise, shift in product(noises, trials.steps(SHIFTS, p.threshold_shift)):
        policy = {"feedback_noise": noise, "threshold_shift": shift}
        change = trials.ledger(policy) - current
        gain, welfare = (total(change[name], trials.people) for name in ("institution_utility", "welfare"))
        rows.append(policy | gain.columns("gain") | welfare.columns("welfare_change"))
    return pd.DataFrame(rows)


def chosen_policy(search: pd.DataFrame, trials: Trials) -> Changes | None:
    """Of the clear gains within about a standard error of the best, the kindest to applicants."""
    clear = search[search.gain_low > 0]
    if clear.empty:
        return None
    best = clear.loc[clear.gain.idxmax()]
    near = clear[clear.gain >= best.gain - (best.gain - best.gain_low) / 2]
    kindest, p = near.loc[near.welfare_change.idxmax()], trials.setup.parameters
    levers = ("feedback_noise", "threshold_shift")
    return {name: float(kindest[name]) for name in levers if kindest[name] != getattr(p, name)}


def confirmed_options(trials: Trials, policy: Changes | None, features: pd.DataFrame) -> list[Option]:
    """The chosen `policy`, if any, and where people fake, stronger detection and verified features."""
    p, faked = trials.setup.parameters, features.feature[features.fakers > 0].tolist()
    plans: list[tuple[str, Changes, tuple[Any, ...]]] = [("policy", policy, ())] if policy else []
    if faked and p.detection < 1:
        plans.append(("detection", {"detection": min(round(p.detection + _MORE_DETECTION, 6), 1.0)}, ()))
    stated = trials.setup.source.schema.features
    for names in dict.fromkeys(tuple(faked[:most]) for most in _VERIFIED if faked):
        honest = {name: "improve" if stated[name].change == "both" else "none" for name in names}
        plans.append(("verify", {f"features.{name}.change": each for name, each in honest.items()}, names))
    return [_confirmed(trials, *plan) for plan in plans]


def options_table(options: list[Option]) -> pd.DataFrame:
    rows = []
    for option in options:
        settings = "; ".join(f"{name}={value}" for name, value in option.changes.items())
        row: dict[str, Any] = {"option": option.kind, "settings": settings}
        for name, effect in option.effects.items():
            row |= effect.columns(f"{name}_change")
        rows.append(row)
    return pd.DataFrame(rows)


def _confirmed(trials: Trials, kind: str, changes: Changes, verified: tuple[Any, ...]) -> Option:
    current = trials.ledger({}, fresh=True)
    change = trials.ledger(changes, fresh=True) - current
    effects = {name: total(change[name], trials.people) for name in _COMPARED}
    names = trials.setup.source.groups
    members = change.accepted.groupby(current.group.round().astype(int)) if names else ()
    return Option(kind, changes, effects, {names[code]: total(each, 1) for code, each in members}, verified)
