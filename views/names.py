"""Plain titles for metrics and parameters, and numbers as people read them."""

import math
from numbers import Real

from gameable.core.parameters import ABOUT
from gameable.views.style import label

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


def number(value: float, *, signed: bool = False) -> str:
    """Whole numbers in full, others to about three figures, and a dash for what is undefined."""
    value, sign = float(value), "+" if signed and value else ""
    if math.isnan(value):
        return "-"
    if abs(value) < 1e15 and (value.is_integer() or abs(value) >= 100):
        return f"{value + 0.0:{sign},.0f}"
    return f"{value:{sign}.3g}"


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{share:.1%}"


def counted(count: float, one: str, many: str = "") -> str:
    """Such as "1 person" or "1,200 people"."""
    return f"{number(count)} {one if count == 1 else many or f'{one}s'}"


def value_title(value: object) -> str:
    """A parameter's value, for a tick or a legend."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Real):
        return f"{value:.6g}"
    return label(value if isinstance(value, str | list | dict) else type(value).__name__)
