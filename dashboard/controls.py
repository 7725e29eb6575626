"""What a tab simulates, and the sidebar's controls over it, derived from the parameters' declarations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np

from gameable.core.cache import Cache
from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT, DEFAULTS, MAX_PEOPLE, Parameters
from gameable.core.validation import choices, idle_reason
from gameable.dashboard import limits
from gameable.dashboard.limits import checked_number, whole_number
from gameable.model.presets import PRESETS
from gameable.model.scenario import Setup, prepare

OWN_SCENARIO, UPLOAD = "scenario", "upload"
_OWN_WATCH = "See who gets in on a false report, and what detection or a stricter threshold changes."

SECTIONS = {"Institution": ("policy",), "People": ("table", "behaviour"), "Time": ("time",)}
# The rest of a section is behind "More".
_PROMINENT = (
    *("feedback_noise", "detection", "threshold_shift", "anticipate"),
    *("n_people", "imitator_share", "imitation", "perceiver_share", "prelec_gamma"),
    *("rounds", "retrain_every"),
)
# These are prominent in a scenario that sets them.
_TELLING = ("budget", "explanation", "capacity", "lottery", "caution", "cost_spread", "accepted_leave")
_SWITCHES = ("know_decision", "enforce", "selective_labels", "accepted_leave")
_DISTANCES = (
    "feedback_noise",
    "threshold_shift",
    "margin",
    "budget",
    "detection_scale",
    "caution",
    "lottery",
)
_UNSET = {"budget": "none", "capacity": "no limit", "fake_cost": "from k", "penalty": "from k"}
_CROWDS = (10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000, 20_000, 50_000, 100_000)
_OWN = "your own"

CONTROLS = tuple(name for name, about in ABOUT.items() if about.usual or choices(name) or name in _SWITCHES)


@dataclass(frozen=True, eq=False)
class Scenario:
    """A starting point, the visitor's changes to it, and a seed."""

    key: str  # a preset's name, `OWN_SCENARIO` or `UPLOAD`
    title: str
    base: Setup
    seed: int = 0
    changes: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of_preset(cls, name: str, seed: int = 0) -> Self:
        return cls(name, PRESETS[name].title, prepare(name), seed)

    @property
    def watch(self) -> str:
        preset = self.base.parameters.preset
        return PRESETS[preset].watch if preset else _OWN_WATCH

    @property
    def table_name(self) -> str | None:
        """Of an uploaded file."""
        return self.title if self.key == UPLOAD else None

    @property
    def last_round(self) -> int:
        return max(limits.ROUNDS, self.base.parameters.rounds)

    @cached_property
    def setup(self) -> Setup:
        """Open-ended, as nobody knows yet how many rounds will be played."""
        return self.base.varied({**self.changes, "rounds": self.last_round})

    def changed(self, changes: Mapping[str, Any]) -> Self:
        return replace(self, changes={**self.changes, **changes})

    def changed_openly(self, name: str, value: Any) -> Self:
        """With one change, and without the earlier ones whose controls are hidden before or after it."""
        before = self.setup.parameters
        after = before.model_copy(update={name: value})
        shown = {
            key: old for key, old in self.changes.items() if applies(key, before) and applies(key, after)
        }
        return replace(self, changes={**shown, name: value})

    def is_like(self, other: Self) -> bool:
        return self.base is other.base and (self.seed, self.changes) == (other.seed, other.changes)

    def detached(self) -> Self:
        """A copy with a cache of its own, for another tab or thread."""
        return replace(self, base=replace(self.base, cache=Cache()))

    def ending_at(self, rounds: int) -> Setup:
        """The scenario that gives the numbers shown after `rounds`, for another thread to run."""
        return self.detached().base.varied({**self.changes, "rounds": rounds})


def opening_scenario(
    name: str | None = None, settings: Mapping[str, Any] | None = None, seed: int | None = None
) -> Scenario:
    """The scenario for what was named when the server was started."""
    setup = prepare(name, settings)
    preset, chosen_seed = setup.parameters.preset, setup.chosen_seed(seed)
    if preset and set(setup.settings) <= {"preset"}:
        return Scenario(preset, PRESETS[preset].title, setup, chosen_seed)
    return Scenario(OWN_SCENARIO, Path(name).name if name else "Your scenario", setup, chosen_seed)


def sections(scenario: Scenario) -> list[dict[str, Any]]:
    """Each section's title and the controls that apply. The browser fills in the rounds played."""
    controls = [
        _control(name, value, scenario) for name, value in {"rounds": None, **in_force(scenario)}.items()
    ]
    return [
        {"title": title, "controls": [each for each in controls if ABOUT[each["name"]].kind in parts]}
        for title, parts in SECTIONS.items()
    ]


def in_force(scenario: Scenario) -> dict[str, Any]:
    """The value of each control that applies, apart from the rounds."""
    p = scenario.setup.parameters
    return {name: getattr(p, name) for name in CONTROLS if name != "rounds" and applies(name, p)}


def applies(name: str, p: Parameters) -> bool:
    if name == "perceiver_share" and p.perceiver_share > 0:
        return True  # even where bias changes nothing, it takes people from the other roles
    if name == "retrain_every" and not (isinstance(p.learner, str) or hasattr(p.learner, "fit")):
        return False
    # Retraining is what this control turns on.
    return idle_reason(name, p.model_copy(update={name: 1}) if name == "retrain_every" else p) is None


def checked_value(name: Any, value: Any) -> Any:
    """Only a number, a switch or a listed word gets through: other text could name a file on the server."""
    if name not in CONTROLS:
        raise InputError("There is no such control.")
    title = ABOUT[name].title
    if words := choices(name):
        if value == "none" and name == "network":
            return None
        if value in words:
            return value
        raise InputError(f"{title} must be one of {', '.join(words)}.")
    if name in _SWITCHES:
        return bool(value)
    if value is None and name in _UNSET:
        return None
    number = checked_number(value, title)
    if name == "n_people" and number > MAX_PEOPLE:
        raise InputError(f"The dashboard runs at most {limits.PEOPLE:,} people. {limits.BEYOND}")
    if not is_whole(name):
        return number
    bounds = Parameters.model_fields[name].metadata
    least = next((each.ge for each in bounds if hasattr(each, "ge")), 0)
    most = next((each.le for each in bounds if hasattr(each, "le")), 2**53)
    return whole_number(number, title, least, most)


def is_whole(name: str) -> bool:
    annotation = Parameters.model_fields[name].annotation
    return int in (annotation, *get_args(annotation))


def usual_range(name: str, scenario: Scenario) -> tuple[float, float, float]:
    """From, to and step: the declared ones, at the scale of this scenario."""
    if name == "capacity":
        people = int(scenario.setup.parameters.n_people or 1)
        return 1, people, max(1, people // 100)
    low, high, step = ABOUT[name].usual or (0, 1, 1)
    schema, start = scenario.base.source.schema, getattr(scenario.base.parameters, name) or 0
    scale = _round_below(float(np.median(schema.spread / schema.unit))) if name in _DISTANCES else 1
    if abs(start) > high * scale and name != "n_people":
        scale = 2 * _round_below(2 * abs(start) / high)
    return low * scale, high * scale, step * scale


def _control(name: str, value: Any, scenario: Scenario) -> dict[str, Any]:
    about = ABOUT[name]
    symbol, _, subscript = about.symbol.partition("_")
    control = {
        "name": name,
        "title": about.title,
        "symbol": symbol,
        "subscript": subscript,
        "help": about.help.replace("`", ""),
        "prominent": _is_prominent(name, scenario),
        "changed": name in scenario.changes,
        "value": value,
    }
    if name in _SWITCHES:
        return control | {"kind": "switch"}
    if choices(name):
        return control | {"kind": "choice", **_choice(name, value)}
    return control | {"kind": "slider", "stops": _stops(name, scenario), "unset": _UNSET.get(name, "")}


def _is_prominent(name: str, scenario: Scenario) -> bool:
    if name == "improve_cost":
        return bool(scenario.base.source.schema.space.improvable.any())
    if name in ("reasons", "peers"):
        name = "explanation"
    return name in _PROMINENT or (
        name in _TELLING and getattr(scenario.base.parameters, name) != DEFAULTS[name]
    )


def _choice(name: str, value: Any) -> dict[str, Any]:
    options = ["none", *choices(name)] if name == "network" else list(choices(name))
    if not isinstance(value, str | None):
        return {"value": _OWN, "options": [_OWN, *options]}
    return {"value": value or "none", "options": options}


def _stops(name: str, scenario: Scenario) -> list[float]:
    if name == "n_people":
        source, start = scenario.base.source, int(scenario.base.parameters.n_people or 0)
        most = limits.PEOPLE if source.table is None else min(source.size, limits.PEOPLE)
        least = scenario.base.parameters.capacity or 0
        return sorted({start, *(count for count in _CROWDS if least <= count <= most)})
    low, high, step = usual_range(name, scenario)
    if name == "capacity":
        return sorted({low, high, *np.arange(step, high, step).tolist()})
    return np.linspace(low, high, round((high - low) / step) + 1).round(12).tolist()


def _round_below(size: float) -> float:
    """The nearest 1, 2 or 5 times a power of ten that is not above `size`."""
    power = 10.0 ** math.floor(math.log10(size * 1.001))
    return max(step for step in (1, 2, 5) if step * power <= size * 1.001) * power
