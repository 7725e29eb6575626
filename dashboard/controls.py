"""The sidebar's controls over a scenario, derived from the parameters' declarations."""

import math
from typing import Any, get_args

import numpy as np

from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT, DEFAULTS, Parameters
from gameable.core.validation import choices, idle_reason, validated
from gameable.dashboard import limits
from gameable.dashboard.limits import checked_number, whole_number
from gameable.dashboard.scenario import Scenario
from gameable.dashboard.wording import CONTROLS, OF_EXPOSURE, OF_THE_TABLE, SWITCHES, worded

SECTIONS = {"Institution": ("policy",), "People": ("table", "behaviour"), "Time": ("time",)}
# The rest of a section is behind "More".
_PROMINENT = (
    *("feedback_noise", "detection", "threshold_shift", "anticipate"),
    *("n_people", "imitator_share", "imitation", "perceiver_share", "prelec_gamma"),
    *("rounds", "retrain_every"),
)
# These are prominent in a scenario that sets them.
_TELLING = ("budget", "explanation", "capacity", "lottery", "caution", "cost_spread", "accepted_leave")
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


def with_setting(scenario: Scenario, name: Any, value: Any) -> Scenario:
    """The scenario with one control set. A setting that would make it unplayable is refused."""
    value = checked_value(name, value)
    validated({name: value})
    changed = scenario.changed({name: value})
    if changed.fault and not scenario.fault:
        # A setting that cannot be seen must not stand in the way.
        before = scenario.parameters
        after = before.model_copy(update={name: value})
        hidden = [each for each in scenario.changes if not (applies(each, before) and applies(each, after))]
        changed = restored(scenario, hidden).changed({name: value})
        if changed.fault:
            raise changed.fault
    return changed


def own_changes(scenario: Scenario) -> list[str]:
    """What "Undo my changes" takes back. A table's rule and money belong to Your data too, and stay."""
    return [name for name in scenario.changes if scenario.table is None or name not in OF_THE_TABLE]


def restored(scenario: Scenario, names: list[str]) -> Scenario:
    start = {name: scenario.start[name] for name in names if name in scenario.start}
    return scenario.changed(start, unset=[name for name in names if name not in start])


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
    p = scenario.parameters
    names = (name for name in CONTROLS if name != "rounds" and applies(name, p))
    still = nobody_can_move(scenario)
    return {name: getattr(p, name) for name in names if not (still and scenario.setup.idle_reason(name))}


def nobody_can_move(scenario: Scenario) -> bool:
    return scenario.is_complete and not scenario.setup.source.schema.space.can_change


def applies(name: str, p: Parameters) -> bool:
    if name == "perceiver_share" and p.perceiver_share > 0:
        return True  # even where bias changes nothing, it takes people from the other roles
    if name == "retrain_every" and not p.made_by.can_refit:
        return False
    # Retraining is what this control turns on.
    return idle_reason(name, p.model_copy(update={name: 1}) if name == "retrain_every" else p) is None


def checked_value(name: Any, value: Any) -> Any:
    """Only a number, a switch or a listed word gets through: other text could name a file on the server."""
    if name not in (*CONTROLS, *OF_EXPOSURE):
        raise InputError("There is no such control.")
    title = ABOUT[name].title
    if choices(name):
        if value not in _words(name):
            raise InputError(f"{title} must be one of {', '.join(choices(name))}.")
        return value if value in choices(name) else None
    if name in SWITCHES:
        return bool(value)
    if value is None and name in (*_UNSET, "liar_share"):
        return None
    if name == "n_people":
        return whole_number(value, title, 1, limits.PEOPLE)
    if not is_whole(name):
        return checked_number(value, title)
    bounds = Parameters.model_fields[name].metadata
    least = next((each.ge for each in bounds if hasattr(each, "ge")), 0)
    most = next((each.le for each in bounds if hasattr(each, "le")), 2**53)
    return whole_number(value, title, least, most)


def is_whole(name: str) -> bool:
    annotation = Parameters.model_fields[name].annotation
    return int in (annotation, *get_args(annotation))


def usual_range(name: str, scenario: Scenario) -> tuple[float, float, float]:
    """From, to and step: the declared ones, at the scale of this scenario."""
    if name == "capacity":
        people = int(scenario.parameters.n_people or 1)
        return 1, people, max(1, people // 100)
    low, high, step = ABOUT[name].usual or (0, 1, 1)
    start, scale = getattr(scenario.opened, name) or 0, 1.0
    if name in _DISTANCES and scenario.is_complete:
        schema = scenario.setup.source.schema
        scale = _round_below(float(np.median(schema.spread / schema.unit)))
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
        "help": worded(about.help),
        "prominent": _is_prominent(name, scenario),
        "changed": name in scenario.changes,
        "value": value,
    }
    if name in SWITCHES:
        return control | {"kind": "switch"}
    if not choices(name):
        return control | {"kind": "slider", "stops": _stops(name, scenario), "unset": _UNSET.get(name, "")}
    if isinstance(value, str | None):
        return control | {"kind": "choice", "value": value or "none", "options": _words(name)}
    return control | {"kind": "choice", "value": _OWN, "options": [_OWN, *_words(name)]}


def _is_prominent(name: str, scenario: Scenario) -> bool:
    features = (scenario.parameters.features or {}).values()
    if name == "improve_cost":
        return not scenario.is_complete or bool(scenario.setup.source.schema.space.improvable.any())
    if name == "fake_cost":
        return any(each.follows for each in features)
    if name == "group_thresholds":
        return any(each.has_consequences for each in features)
    if name in ("reasons", "peers"):
        name = "explanation"
    return name in _PROMINENT or (name in _TELLING and getattr(scenario.opened, name) != DEFAULTS[name])


def _words(name: str) -> list[str]:
    return ["none", *choices(name)] if name == "network" else list(choices(name))


def _stops(name: str, scenario: Scenario) -> list[float]:
    if name == "n_people":
        start, table = int(scenario.opened.n_people or 0), scenario.table
        most = limits.PEOPLE if table is None else min(len(table.frame), limits.PEOPLE)
        least = scenario.opened.capacity or 0
        return sorted({min(start, most), *(count for count in _CROWDS if least <= count <= most)})
    low, high, step = usual_range(name, scenario)
    if name == "capacity":
        return sorted({low, high, *np.arange(step, high, step).tolist()})
    return np.linspace(low, high, round((high - low) / step) + 1).round(12).tolist()


def _round_below(size: float) -> float:
    """The nearest 1, 2 or 5 times a power of ten that is not above `size`."""
    power = 10.0 ** math.floor(math.log10(size * 1.001))
    return max(step for step in (1, 2, 5) if step * power <= size * 1.001) * power
