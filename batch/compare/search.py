"""The search over policies that the audit and `optimize` share: the threshold, and which fields to check."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gameable.agents.anticipation.thresholds import search_shifts
from gameable.batch.compare.comparison import Policy, departures, present_value
from gameable.core.moves.costs import Costs
from gameable.model.scenario import Setup

Row = Mapping[str, Any]  # what a policy was found to bring
Merit = Callable[[Row], tuple[float, ...]]  # more is better, and later entries break ties

# Shifts are shares of the features' span, from the present shift. Of equals, the first is chosen.
SHIFTS = (0.0, -0.1, 0.1, 0.2, 0.4)
_STRIDE = 0.2
HALVINGS = 4

_PRICED_RATES = (0.0, 0.25, 0.5, 1.0)  # shares of the rate that deters every lie
_PLAN_SIZES = (3, None)


@dataclass(frozen=True, eq=False)
class PolicySearch:
    """Judges each policy once. A lever that a policy leaves out keeps its present value."""

    setup: Setup
    levers: Sequence[str]
    judge: Callable[[list[Policy]], Iterable[Row]]
    merit: Merit
    _rows: dict[tuple[float, ...], Row] = field(default_factory=dict)

    @property
    def tried(self) -> list[Policy]:
        return [dict(zip(self.levers, values, strict=True)) for values in self._rows]

    def rows(self, policies: Iterable[Policy]) -> list[Row]:
        present = {lever: present_value(self.setup, lever) for lever in self.levers}
        asked = [tuple({**present, **policy}.values()) for policy in policies]
        if new := [values for values in dict.fromkeys(asked) if values not in self._rows]:
            found = self.judge([dict(zip(self.levers, values, strict=True)) for values in new])
            self._rows.update(zip(new, found, strict=True))
        return [self._rows[values] for values in asked]

    def row(self, policy: Policy) -> Row:
        return self.rows([policy])[0]

    def ranked(self, policies: Iterable[Policy]) -> list[Policy]:
        """The best first."""
        policies = list(policies)
        return [policies[place] for place in ranking(self.setup, policies, self.rows(policies), self.merit)]

    def best(self, policies: Iterable[Policy]) -> Policy:
        return self.ranked(policies)[0]

    def best_threshold(self, others: Sequence[Policy], halvings: int = HALVINGS) -> Policy:
        """Tries each of the `others` at a few thresholds, and searches on from the best of them."""
        p = self.setup.parameters
        if p.capacity:  # the number of places sets the threshold
            return self.best(others)

        def shifted(policy: Policy, share: float) -> Policy:
            return {**policy, "threshold_shift": stepped(self.setup, share, p.threshold_shift)}

        best = self.best(shifted(other, share) for other in others for share in SHIFTS)
        tried = search_shifts(
            lambda share: self.row(shifted(best, share)), self.merit, _STRIDE, halvings, first=SHIFTS
        )
        shift = self.best(shifted(best, share) for share in tried)["threshold_shift"]
        return self.best({**other, "threshold_shift": shift} for other in others)

    def each_checked_alone(self, fields: Sequence[Any]) -> dict[Any, float]:
        """Each field's best rate above its present one, the most rewarding field first."""
        features = self.setup.source.schema.features
        plans = [
            (name, rate)
            for name in fields
            for rate in _rates(self.setup, name)
            if rate > features[name].check_rate
        ]
        policies = [checking({name: rate}) for name, rate in plans]
        best: dict[Any, float] = {}
        for place in ranking(self.setup, policies, self.rows(policies), self.merit):
            best.setdefault(*plans[place])
        return best

    def best_checks(self, fields: Sequence[Any]) -> list[Policy]:
        """The plans tried, the best first. Fakers turn to unchecked fields, so plans are judged whole."""
        alone = list(self.each_checked_alone(fields).items())
        rates = {name: _rates(self.setup, name) for name in fields}
        together = [
            *(dict(alone[:size]) for size in _PLAN_SIZES),
            *(dict(zip(rates, each, strict=True)) for each in zip(*rates.values(), strict=True)),
        ]
        self.rows([{}, *map(checking, together)])
        for name in fields:
            if self.setup.source.schema.features[name].check_cost:
                best = self.best(self.tried)
                self.rows({**best, **checking({name: rate})} for rate in rates[name])
        return self.ranked(self.tried)


def ranking(setup: Setup, policies: Sequence[Policy], rows: Sequence[Row], merit: Merit) -> list[int]:
    """The policies' places, the best first. A tie goes to the fewest changes, and then to the earliest."""
    merits = [
        (*merit(row), -len(departures(setup, policy))) for policy, row in zip(policies, rows, strict=True)
    ]
    return sorted(range(len(merits)), key=merits.__getitem__, reverse=True)


def checking(rates: Mapping[Any, float]) -> Policy:
    """The policy of checking these fields at these rates."""
    return {check_lever(name): rate for name, rate in rates.items()}


def check_lever(name: Any) -> str:
    return f"features.{name}.check_rate"


def stepped(setup: Setup, share: float, start: float = 0.0) -> float:
    """`start` plus a share of the span: the spread of the features that move, as a round number."""
    schema = setup.source.schema
    moves, spreads = schema.space.movable, schema.spread / schema.unit
    span = float(f"{np.median(spreads[moves] if moves.any() else spreads):.1g}")
    return float(f"{start + share * span:.6g}") if share else start


def _rates(setup: Setup, name: Any) -> list[float]:
    """A rate for each of `_PRICED_RATES`, in whole percentages. A free check is only tried in full."""
    feature = setup.source.schema.features[name]
    costs = map(Costs.from_parameters, setup.parameters.variants())
    risk = max(float(each.benefit / ((each.benefit + each.penalty) or 1)) for each in costs)
    deterring = min(risk / feature.catch_rate, 1) if feature.catch_rate else 0.0
    rates = [math.ceil(100 * share * deterring) / 100 for share in _PRICED_RATES]
    return rates if feature.check_cost else [max(rates[-1], feature.check_rate)] * len(rates)
