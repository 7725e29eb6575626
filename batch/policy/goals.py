"""Goals and requirements, and choosing among policies by them."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from gameable.batch.compare.search import Row
from gameable.core.arrays import Column
from gameable.core.errors import InputError, near_name_hint
from gameable.core.rounds.metrics import GAP_METRICS, HOLDOUT_METRICS
from gameable.model.scenario import Setup

_LONGEST = 200
_SPELLINGS = {"≤": "<=", "≥": ">=", "=<": "<=", "=>": ">=", "−": "-"}
_MIRRORED = {"<=": ">=", ">=": "<=", "<": ">", ">": "<"}
_FORM = "Write METRIC<=VALUE or METRIC>=VALUE, as in 'tpr_gap<=0.05'."
_ROUNDING = 1e-12  # a mean of twentieths may come out a hair above 0.05


@dataclass(frozen=True)
class Requirement:
    """A bound on a metric's mean."""

    metric: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: object) -> Self:
        if not isinstance(text, str) or len(text) > _LONGEST:
            raise InputError(f"Cannot read the requirement {text!r:.80}. {_FORM}")
        tidy = text.strip().strip("'\"")
        for spelling, usual in _SPELLINGS.items():
            tidy = tidy.replace(spelling, usual)
        parts = [part.strip() for part in re.split(r"([<>]=?)", tidy)]
        if len(parts) != 3:
            raise InputError(f"Cannot read the requirement {text!r:.80}. {_advice(tidy, len(parts))}")
        metric, comparison, bound = parts
        if _number(metric) is not None:
            metric, comparison, bound = bound, _MIRRORED[comparison], metric
        if not re.fullmatch(r"[A-Za-z][\w-]*", metric, re.ASCII):
            raise InputError(f"The requirement {text!r:.80} does not name one metric. {_FORM}")
        if (value := _number(bound)) is None:
            raise InputError(
                f"In the requirement {text!r:.80}, {bound!r:.40} is not a finite number. "
                "Write a plain one, such as 0.05 for 5%."
            )
        return cls(tidy_metric(metric), comparison, value)

    def __str__(self) -> str:
        return f"{self.metric}{self.comparison}{self.bound!r}".removesuffix(".0")

    def excess(self, values: Column) -> Column:
        """How far `values` are on the wrong side of the bound; negative on the right side."""
        return values - self.bound if self.comparison.startswith("<") else self.bound - values

    def met_by(self, values: Column) -> Column:
        """An undefined value meets nothing."""
        slack = _ROUNDING * abs(self.bound)
        excess = self.excess(np.asarray(values, dtype=float))
        return excess <= slack if self.comparison.endswith("=") else excess < -slack


def requirements_of(given: str | Iterable[str] | None, setup: Setup) -> tuple[Requirement, ...]:
    texts = [] if given is None else given if isinstance(given, list | tuple) else [given]
    requirements = tuple(dict.fromkeys(Requirement.parse(text) for text in texts))
    return tuple(replace(each, metric=checked_metric(each.metric, setup)) for each in requirements)


def tidy_metric(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def checked_metric(name: object, setup: Setup) -> str:
    """The metric's own spelling, if this scenario reports it."""
    metric, reported = tidy_metric(str(name)), {tidy_metric(each): each for each in setup.metric_names}
    if metric in reported:
        return reported[metric]
    if metric in GAP_METRICS:
        raise InputError(
            f"{metric} compares groups, and this scenario has none. "
            "Set `group` to a column of your table, or try the preset `lending`."
        )
    if metric in HOLDOUT_METRICS:
        raise InputError(
            f"{metric} needs people who are kept out of training. Set holdout=0.3, for instance."
        )
    hint = near_name_hint(metric, [*reported, *GAP_METRICS, *HOLDOUT_METRICS], listed=40)
    raise InputError(f"There is no metric {name!r:.80}. {hint}")


def _number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _advice(text: str, parts: int) -> str:
    if parts > 3:
        return f"Give each bound as a requirement of its own. {_FORM}"
    if "=" in text:
        return f"A mean is seldom exactly equal to anything. {_FORM}"
    return f"{_FORM} In a shell it needs the quotes."


class Goal(NamedTuple):
    """The metric to make large, or small."""

    metric: str
    maximized: bool = True

    def merit(self, values: Column) -> Column:
        """`values`, signed so that more is better."""
        return values if self.maximized else -values


def chosen_goal(maximize: str | None, minimize: str | None, setup: Setup) -> Goal:
    if minimize is None:
        return Goal(checked_metric("institution_utility" if maximize is None else maximize, setup))
    if maximize is not None:
        raise InputError(
            "A search has one goal. Keep maximize or minimize, and make the other a requirement."
        )
    return Goal(checked_metric(minimize, setup), maximized=False)


def merit_of(goal: Goal, requirements: Sequence[Requirement], row: Row) -> tuple[float, ...]:
    """A tie on the goal goes to the Institution's utility, and then to people's welfare.

    Of two policies that miss the requirements the nearer is better, which leads a search towards them.
    """
    merits: tuple[Any, ...] = 1, goal.merit(row[goal.metric]), row["institution_utility"], row["welfare"]
    if not row["meets_requirements"]:
        excess = (
            np.maximum(each.excess(row[each.metric]), 0) / (abs(each.bound) or 1) for each in requirements
        )
        merits = 0, -sum(excess), 0, 0
    return tuple(-math.inf if math.isnan(each) else float(each) for each in merits)


def front_of(policies: pd.DataFrame, among: Column) -> Column:
    """Which policies no other one `among` them beats on utility or welfare without losing on the other."""
    points = policies[["institution_utility", "welfare"]].to_numpy(dtype=float)[among]
    distinct, which = np.unique(-points, axis=0, return_inverse=True)
    most_welfare_yet = np.maximum.accumulate(np.append(-np.inf, -distinct[:, 1]))[:-1]
    on_front = np.zeros(len(policies), dtype=bool)
    on_front[among] = (-distinct[:, 1] > most_welfare_yet)[which.reshape(-1)]
    return on_front
