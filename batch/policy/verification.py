"""Which fields to check, and how often. Fakers avoid a checked field, so plans are judged whole."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gameable.core.arrays import Column
from gameable.model.scenario import Setup

Plan = dict[str, float]

RATES = (0.0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 1.0)
_PASSES = 2
_FINALISTS = 4


def priced_fields(setup: Setup) -> list[Any]:
    """The inputs that can be faked and whose checks have a price."""
    schema = setup.source.schema
    return [name for name in schema.space.fakeable_inputs if schema.features[name].check_cost]


def most_plans(fields: Sequence[Any]) -> int:
    return 1 + len(RATES) * (1 + _PASSES * len(fields))


def best_plans(setup: Setup, merits: Callable[[list[Plan]], Column]) -> list[Plan]:
    """The current plan, no checks at all, and the best found by improving one field's rate at a time.

    The search starts from the best common rate, since checking one field alone may only move the fakes.
    """
    features = setup.source.schema.features
    current = {f"features.{name}.check_rate": features[name].check_rate for name in priced_fields(setup)}
    tried: dict[tuple[float, ...], float] = {}

    def best_after(plans: list[Plan]) -> list[Plan]:
        new = list(dict.fromkeys(rates for plan in plans if (rates := tuple(plan.values())) not in tried))
        if new:
            found = merits([dict(zip(current, rates, strict=True)) for rates in new])
            tried.update(zip(new, np.nan_to_num(found, nan=-np.inf), strict=True))
        # Of equals, the plan with the fewest checks.
        ranked = sorted(tried, key=lambda rates: (-tried[rates], sum(rates)))
        return [dict(zip(current, rates, strict=True)) for rates in ranked]

    ranked = best_after([current, *(dict.fromkeys(current, rate) for rate in RATES)])
    for _ in range(_PASSES):
        for lever in current:
            ranked = best_after([ranked[0] | {lever: rate} for rate in RATES])
    finalists = [current, dict.fromkeys(current, 0.0), *ranked[:_FINALISTS]]
    return list({tuple(plan.values()): plan for plan in finalists}.values())
