"""Layering a user's settings over a preset's, and reading dotted names such as `groups.B.budget`."""

from collections.abc import Mapping
from typing import Any

from gameable.core.errors import InputError, near_name_hint
from gameable.core.validation import check_name, validated
from gameable.data.columns import value_key
from gameable.model.presets import DEFAULT_PRESET, PRESETS

_DOTTED = "groups.GROUP.PARAMETER, features.COLUMN.SETTING or weights.COLUMN"


def layered(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`changes` over `settings`. A new learner replaces an earlier scorecard, and the other way round."""
    replaced = {name for name in settings if name.partition(".")[0] in changes}
    if "learner" in changes and "weights" not in changes:
        replaced |= {"weights", "threshold"}
    if changes.get("weights") is not None:
        replaced.add("learner")
    return {**{name: value for name, value in settings.items() if name not in replaced}, **changes}


def preset_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """What holds unless these `settings` say otherwise."""
    name = validated({"preset": settings["preset"]}).preset if "preset" in settings else None
    if name is not None and name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. {near_name_hint(name, PRESETS)}")
    if settings.get("data") is not None:
        if name not in (None, DEFAULT_PRESET):
            raise InputError(f"The preset {name} has people of its own. Give either it or `data`.")
        return {"preset": None, "standardize": True}
    name = name or DEFAULT_PRESET
    usual = {"preset": name, "standardize": False, **PRESETS[name].settings}
    if "perceiver_share" in usual and "imitator_share" in settings:
        imitators = validated({"imitator_share": settings["imitator_share"]}).imitator_share
        usual["perceiver_share"] = min(usual["perceiver_share"], 1 - imitators)
    return usual


def undotted(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The settings with dotted names folded in, and apart from them the amendments to features."""
    plain = {name: value for name, value in settings.items() if "." not in name}
    features: dict[str, dict[str, Any]] = {}
    for name in (name for name in settings if "." in name):
        parameter, _, rest = name.partition(".")
        owner, _, key = rest.rpartition(".")
        check_name(parameter)
        table = plain.get(parameter) or {}
        if parameter == "features" and owner:
            features.setdefault(owner, {})[key] = settings[name]
        elif parameter == "groups" and owner and isinstance(table, Mapping):
            owner = _spelt_as_in(table, owner)
            earlier = table.get(owner, {})
            overrides = {**earlier, key: settings[name]} if isinstance(earlier, Mapping) else earlier
            plain["groups"] = {**table, owner: overrides}
        elif parameter == "weights" and rest and isinstance(table, Mapping):
            plain["weights"] = {**table, _spelt_as_in(table, rest): settings[name]}
        else:
            raise InputError(f"Cannot set {name!r}. A dotted name amends a table, as {_DOTTED}.")
    return plain, features


def _spelt_as_in(table: Mapping[Any, Any], key: str) -> Any:
    return key if key in table else next((each for each in table if value_key(each) == value_key(key)), key)
