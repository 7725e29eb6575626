"""How every view writes a name, a number or a list."""

import math
from collections.abc import Iterable
from html import escape
from numbers import Real

from gameable.core.parameters import ABOUT
from gameable.views.style import label

NOTHING = "-"  # in place of a number that is undefined
ROLE_TITLES = {"first_mover": "First mover", "imitator": "Imitator", "perceiver": "Misjudges the weights"}
CHANGE_TITLES = {"both": "Improve or fake", "improve": "Improve only", "fake": "Fake only", "none": "Fixed"}
_METRIC_TITLES = {
    "tp": "True positives",
    "fp": "False positives",
    "tn": "True negatives",
    "fn": "False negatives",
    "institution_utility": "Institution's utility",
    "holdout_utility": "Utility on held-out people",
    "delta_tp": "Change in true positives",
    "delta_fp": "Change in false positives",
    "movers": "People who move",
    "improvers": "People who improve",
    "fakers": "People who fake",
    "caught": "Fakers caught",
    "gamed": "Accepted by faking",
    "gamed_fp": "False positives by faking",
    "welfare": "People's welfare",
    "shut_out": "Qualified with no way in",
    "checks_cost": "Cost of checks",
    "tpr": "True positive rate",
    "fpr": "False positive rate",
    "tpr_gap": "Gap in true positive rate",
    "fpr_gap": "Gap in false positive rate",
    "acceptance_gap": "Gap in acceptance rate",
    "burden_gap": "Gap in social burden",
}


def metric_title(name: str) -> str:
    """A metric without a title of its own is called by its name."""
    if name.endswith("_before"):
        return f"{metric_title(name.removesuffix('_before'))} before"
    return _METRIC_TITLES.get(name, name.replace("_", " ").capitalize())


def parameter_title(name: str, *, symbol: bool = True) -> str:
    """Such as "Detection φ", or "Budget B, group A" for a dotted name."""
    table, dotted, rest = name.partition(".")
    owner, _, key = rest.rpartition(".")
    if not dotted:
        about = ABOUT.get(name)
        return label(name) if about is None else f"{about.title} {about.symbol if symbol else ''}".strip()
    if table == "groups":
        return f"{parameter_title(key, symbol=symbol)}, group {label(owner)}"
    return f"Weight of {label(rest)}" if table == "weights" else f"{label(owner)}: {key}"


def number(value: float, *, signed: bool = False, places: int | None = None) -> str:
    """To so many decimal `places`, or else whole numbers in full and others to about three figures."""
    if math.isnan(value):
        return NOTHING
    value = float(value) if places is None else round(float(value), places)
    sign = "+" if signed and value else ""
    if places is not None or (abs(value) < 1e15 and (value.is_integer() or abs(value) >= 100)):
        return f"{value + 0.0:{sign},.{places or 0}f}"
    return f"{value:{sign}.3g}"


def percent(share: float) -> str:
    """Never rounded to none or all unless it is so."""
    if math.isnan(share):
        return NOTHING
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def listed(items: Iterable[object], joint: str = "and") -> str:
    """Such as "a, b and c"."""
    *first, last = map(str, items)
    return f"{', '.join(first)} {joint} {last}" if first else last


def value_title(value: object) -> str:
    """A parameter's value, for a tick or a legend."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Real):
        return f"{value:.6g}"
    return label(value if isinstance(value, str | list | dict) else type(value).__name__)


def framed(page: str) -> str:
    """A report for a notebook: in a frame, so that its style does not spread."""
    return f'<iframe sandbox srcdoc="{escape(page)}" style="width:100%;height:48rem"></iframe>'
