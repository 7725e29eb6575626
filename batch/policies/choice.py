"""Choosing among policies whose metrics are known. Each table has a row per cell of a grid."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.policies.requirements import Requirement
from gameable.batch.sweeping.cells import Cells
from gameable.core.arrays import Array
from gameable.core.errors import InputError
from gameable.model.setup import Setup


class Goal(NamedTuple):
    metric: str
    maximized: bool = True

    def merit(self, values: Array) -> Array:
        """`values`, signed so that more is better."""
        return values if self.maximized else -values


def best_policy(policies: pd.DataFrame, goal: Goal, cells: Cells, setup: Setup) -> int | None:
    """A tie goes to the Institution's utility, then to people's welfare, then to the fewest changes."""
    merit = goal.merit(policies[goal.metric].to_numpy(dtype=float))
    eligible = np.flatnonzero(policies.meets_requirements & ~np.isnan(merit))
    if not eligible.size:
        return None
    unchanged = sum(
        np.array([_is_current(axis.name, value, setup) for value in axis.values])[codes]
        for axis, codes in zip(cells.axes, cells.codes.T, strict=True)
    )
    keys = np.array([unchanged, policies.welfare, policies.institution_utility, merit], dtype=float)
    return int(eligible[np.lexsort(-keys[:, eligible])[0]])


def front_of(policies: pd.DataFrame, among: Array) -> Array:
    """Which policies no other one `among` them beats on utility or welfare without losing on the other."""
    points = policies[["institution_utility", "welfare"]].to_numpy(dtype=float)[among]
    distinct, which = np.unique(-points, axis=0, return_inverse=True)
    most_welfare_yet = np.maximum.accumulate(np.append(-np.inf, -distinct[:, 1]))[:-1]
    on_front = np.zeros(len(policies), dtype=bool)
    on_front[among] = (-distinct[:, 1] > most_welfare_yet)[which.reshape(-1)]
    return on_front


def nearest_miss(policies: pd.DataFrame, requirements: Sequence[Requirement]) -> int | None:
    """The policy with the least excess in all, each measured against its metric's range over the policies."""
    total = pd.Series(0.0, index=policies.index)
    for requirement in requirements:
        values = policies[requirement.metric]
        total += requirement.excess(values).clip(lower=0) / (values.max() - values.min() or 1.0)
    return int(total.idxmin()) if requirements and total.notna().any() else None


def edges(policies: pd.DataFrame, best: int, goal: Goal, cells: Cells, setup: Setup) -> dict[str, str]:
    found, winner, merit = {}, cells.settings(best), policies[goal.metric].to_numpy()
    for place, axis in enumerate(cells.axes):
        if len(axis.values) < 2 or not set(map(type, axis.values)) <= {int, float}:
            continue
        alike = (np.delete(cells.codes == cells.codes[best], place, axis=1)).all(axis=1)
        if (merit[alike] == merit[best]).all():
            continue
        value, low, high = winner[axis.name], min(axis.values), max(axis.values)
        nudge = 1 if isinstance(value, int) else (high - low) / 1000
        for end, beyond, word in ((low, low - nudge, "lowest"), (high, high + nudge, "highest")):
            if value == end and _is_valid({**winner, axis.name: beyond}, setup):
                found[axis.name] = word
    return found


def _is_current(name: str, value: Any, setup: Setup) -> bool:
    current = getattr(setup.parameters, name, None)
    return value == current if isinstance(current, str | int | float) else value is current


def _is_valid(changes: dict[str, Any], setup: Setup) -> bool:
    try:
        setup.varied(changes)
    except InputError:
        return False
    return True
