"""What a calibration estimates, and the values that it thinks possible before it has seen the later table."""

import math
import typing
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gameable.batch.calibration.earlier import Earlier
from gameable.core.arrays import Column
from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT, Parameters
from gameable.core.validation import check_name
from gameable.data.tables.columns import find_column
from gameable.model.scenario import Setup

MAX_PARAMETERS = 12
COSTS = ("fake_cost", "improve_cost", "cost_ratio")
_DISTANCES = ("feedback_noise", "margin", "caution", "lottery")
_WIDE = 4  # a positive range with ends this many times apart is searched by ratios


class Range(NamedTuple):
    """The ends of a parameter. Its values are equally likely along a line from 0 to 1: their `places`."""

    name: str
    low: float
    high: float

    @property
    def key(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def whole(self) -> bool:
        field = Parameters.model_fields.get(self.key)
        return field is not None and int in (field.annotation, *typing.get_args(field.annotation))

    def values(self, places: Column) -> Column:
        low, high = self.low, self.high
        if self.whole:
            return np.minimum(low + np.floor(places * (high - low + 1)), high).astype(int)
        if 0 < _WIDE * low <= high and not self.key.endswith(("_share", "_rate", "_spread")):
            return np.clip(low * (high / low) ** places, low, high)
        if low == 0 and self.key in _DISTANCES:  # small ones differ most in what they do
            return high * places**2
        return np.minimum(low + places * (high - low), high)


def can_fake_and_improve(setup: Setup) -> tuple[bool, bool]:
    space = setup.source.schema.space
    return bool(space.fakeable_inputs), bool(space.improvable.any())


def chosen_ranges(fit: Any, earlier: Earlier, *, settled: Collection[str], sees_truth: bool) -> list[Range]:
    """What is `settled` is not fitted unasked."""
    if fit is None:
        fit = [name for name in usual_names(earlier.setup, sees_truth=sees_truth) if name not in settled]
    if isinstance(fit, str):
        fit = [fit]
    if not isinstance(fit, Iterable):
        raise InputError(f"fit must be like {{'fake_cost': (1, 20)}}, or a list of names; not {fit!r:.60}.")
    given = dict(fit) if isinstance(fit, Mapping) else dict.fromkeys(fit)
    if not 0 < len(given) <= MAX_PARAMETERS:
        raise InputError(
            f"Fit from 1 to {MAX_PARAMETERS} parameters, not {len(given)}. Write --fit fake_cost=1:20, "
            "or fit={'fake_cost': (1, 20)} in Python."
        )
    ranges = [_range(str(name), ends, earlier) for name, ends in given.items()]
    for place in (0.0, 1.0):  # a range may be invalid only near an end, which a sample could miss
        earlier.setup.varied({each.name: each.values(np.array(place)).item() for each in ranges})
    return ranges


def usual_names(setup: Setup, *, sees_truth: bool) -> list[str]:
    fakes, improves = can_fake_and_improve(setup)
    priced = setup.parameters.cost is None
    wanted = {
        "fake_cost": fakes and priced,
        "improve_cost": improves and priced,
        "benefit": not priced,
        "cost_spread": True,
        "responsive_share": True,
        "honest_share": fakes and improves and sees_truth,
        "feedback_noise": True,
        "margin": True,
    }
    return [name for name, fitted in wanted.items() if fitted]


def _range(name: str, ends: Any, earlier: Earlier) -> Range:
    parameter = name.partition(".")[0]
    check_name(parameter)
    of_the_response = ABOUT[parameter].stage not in ("source", "arrival", "later")
    if not (of_the_response or "." in name or name == "threshold_shift"):
        raise InputError(f"{name} says nothing of how people respond to one rule, so it cannot be fitted.")
    if ends is None:
        return Range(name, *_usual_ends(name, earlier))
    pair = list(ends) if isinstance(ends, Iterable) and not isinstance(ends, str) else []
    numbers = all(isinstance(end, Real) and not isinstance(end, bool) and math.isfinite(end) for end in pair)
    if len(pair) != 2 or not numbers or pair[0] >= pair[1]:
        raise InputError(f"The range of {name} must be two numbers, the lower first; not {ends!r:.60}.")
    chosen = Range(name, float(pair[0]), float(pair[1]))
    if chosen.whole and any(end % 1 for end in pair):
        raise InputError(f"{name} takes whole numbers, so its range must too; not {ends!r:.60}.")
    return chosen


def _usual_ends(name: str, earlier: Earlier) -> tuple[float, float]:
    p, schema = earlier.setup.parameters, earlier.setup.source.schema
    table, _, rest = name.partition(".")
    owner, _, key = rest.rpartition(".") if rest else ("", "", name)
    if table == "features" and key in ("unit", "fake_unit"):
        unit = schema.unit[schema.names.index(find_column(schema.names, owner, "feature"))]
        return _rounded(unit / 5), _rounded(unit * 5)
    if key in ("fake_cost", "improve_cost") and p.benefit:
        # From a cost that nearly all of the rejected would pay, to one that hardly any would.
        near, far = np.quantile(earlier.gaps(to_move=True), [0.04, 0.9])
        return _rounded(p.benefit / (1.5 * far) ** p.cost_power), _rounded(p.benefit / near**p.cost_power)
    if key in _DISTANCES:
        return 0.0, _rounded(float(np.median(earlier.gaps(to_move=False))) / (1 if key == "margin" else 2))
    if key == "cost_spread":
        return 0.0, 1.5
    if table in ("features", "weights") or key not in ABOUT or (usual := ABOUT[key].usual) is None:
        raise InputError(f"{name} has no usual range. If it is a number, give one, as {name}=LOW:HIGH.")
    return float(usual[0]), float(usual[1])


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
