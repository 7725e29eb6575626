"""Requirements on a policy, such as `tpr_gap<=0.05`, and the metrics that they may name."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from gameable.core.arrays import Array
from gameable.core.errors import InputError, near_name_hint
from gameable.core.metrics import GAP_METRICS, HOLDOUT_METRICS
from gameable.model.measures import metric_names
from gameable.model.setup import Setup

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

    def excess(self, values: Array) -> Array:
        """How far `values` are on the wrong side of the bound; negative on the right side."""
        return values - self.bound if self.comparison.startswith("<") else self.bound - values

    def met_by(self, values: Array) -> Array:
        """An undefined value meets nothing."""
        slack = _ROUNDING * abs(self.bound)
        excess = self.excess(np.asarray(values, dtype=float))
        return excess <= slack if self.comparison.endswith("=") else excess < -slack


def requirements_of(given: str | Iterable[str] | None, setup: Setup) -> tuple[Requirement, ...]:
    texts = [] if given is None else given if isinstance(given, list | tuple) else [given]
    requirements = tuple(dict.fromkeys(Requirement.parse(text) for text in texts))
    for requirement in requirements:
        checked_metric(requirement.metric, setup)
    return requirements


def tidy_metric(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def checked_metric(name: object, setup: Setup) -> str:
    """The metric's own spelling, if this scenario reports it."""
    metric, reported = tidy_metric(str(name)), metric_names(setup)
    if metric in reported:
        return metric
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
