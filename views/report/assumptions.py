"""What an audit was given, for its last section: the table, its columns and the settings."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gameable.batch.audit import Audit
from gameable.core.costs import Costs
from gameable.core.features import Feature
from gameable.core.frames import numeric_values
from gameable.core.learners import WILD
from gameable.core.parameters import ABOUT, Parameters
from gameable.core.validation import idle_reason
from gameable.model.presets import PRESETS
from gameable.views.names import CHANGE_TITLES, listed, value_title
from gameable.views.report.formats import quoted

# These are described in sentences or tables of their own.
_TOLD_ELSEWHERE = (
    *("preset", "n_people", "data", "label", "favorable", "group", "features", "groups", "weights"),
    *("threshold", "learner", "track_people"),
)


class Column(NamedTuple):
    name: Any
    can_be: str
    reason: str
    missing: int
    wild: int


class Setting(NamedTuple):
    name: str
    value: str
    default: bool
    meaning: str


def subject(audit: Audit) -> str:
    """What was audited. Only a file's name is given, as the page is handed on."""
    p = audit.result.parameters
    if p.data is None:
        return f"The preset {p.preset}: {PRESETS[str(p.preset)].title}"
    return Path(p.data).name if isinstance(p.data, str | Path) else "Your table"


def columns(audit: Audit) -> list[Column]:
    """Each input, with how many of its cells in the whole table are missing or wild."""
    setup, rows = audit.result.model.setup, []
    schema, table = setup.source.schema, setup.source.table
    reasons = setup.origin.inference.reasons if setup.origin.inference else {}
    values = np.empty((0, len(schema.names))) if table is None else numeric_values(table, schema.features)
    gaps = dict(zip(schema.names, np.isnan(values).sum(axis=0).tolist(), strict=True))
    far = (np.abs(values - schema.median) > WILD * schema.spread).sum(axis=0).tolist()
    for name, feature in schema.features.items():
        if feature.categorical:
            missing, wild = 0 if table is None else int(table[name].isna().sum()), 0
        else:
            missing, wild = gaps[name], far[schema.names.index(name)]
        can_be = CHANGE_TITLES["none" if feature.categorical else feature.change]
        rows.append(Column(name, can_be, reasons.get(name) or _stated(feature), missing, wild))
    return rows


def left_out(audit: Audit) -> dict[Any, str]:
    origin, p = audit.result.model.setup.origin, audit.result.parameters
    if origin.table is None or origin.inference is None:
        return {}
    known: dict[Any, str] = {p.group: "It is the group.", p.label: "It is the label."}
    known |= origin.inference.left_out
    unused = (name for name in origin.table.frame.columns if name not in origin.source.schema.features)
    return {name: known.get(name, "The scenario does not list it.") for name in unused}


def settings(audit: Audit) -> list[Setting]:
    """Each parameter that has an effect, and then each group's own."""
    p, rows = audit.result.parameters, []
    costs = Costs.of(p)
    for name, about in ABOUT.items():
        value = getattr(p, name)
        usual = p.data is not None if name == "standardize" else Parameters.model_fields[name].default
        default = value == usual if isinstance(value, str | int | float) else value is usual
        value = getattr(costs, name) if name in ("fake_cost", "penalty") else value
        if (
            name not in _TOLD_ELSEWHERE
            and not idle_reason(name, p)
            and (value is not None or name == "budget")
        ):
            meaning = about.help.replace("`", "")
            rows.append(Setting(name, value_title(value), default, meaning))
    for group, overrides in (p.groups or {}).items():
        for name, value in overrides.items():
            meaning = f"For group {quoted(group)} alone."
            rows.append(Setting(f"groups.{group}.{name}", value_title(value), False, meaning))
    return rows


def _stated(feature: Feature) -> str:
    limits = [
        "a category" * feature.categorical,
        "whole numbers" * feature.integer,
        f"only {feature.direction}" * (feature.direction != "any"),
        "" if feature.min is None else f"at least {feature.min:,.10g}",
        "" if feature.max is None else f"at most {feature.max:,.10g}",
        f"{listed(feature.missing_codes, 'or')} means no value" if feature.missing_codes else "",
    ]
    return f"As the scenario says{': ' * any(limits)}{', '.join(filter(None, limits))}."
