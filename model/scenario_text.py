"""A setup as the text of a scenario file."""

from collections.abc import Mapping
from typing import Any

from gameable.core.features import Feature
from gameable.core.parameters import ABOUT
from gameable.data import toml_text
from gameable.data.tagged_values import tagged
from gameable.model.presets import PRESETS
from gameable.model.settings import preset_settings
from gameable.model.setup import Setup

# These may truly be the word "none", so they are unset by being left out.
_NAMES = ("preset", "data", "label", "favorable", "group", "favorable_class")
_SECTION_TITLES = {
    "population": "Who applies",
    "people": "How people respond",
    "institution": "The Institution",
    "time": "Time",
}


def resolved_settings(setup: Setup) -> dict[str, Any]:
    """Every parameter that has a value, so that a change of defaults cannot change a replay."""
    usual = preset_settings(setup.settings)
    settings = {
        name: value for name, value in setup.parameters if value is not None or usual.get(name) is not None
    }
    if setup.source.table is not None and setup.parameters.n_people == setup.source.size:
        del settings["n_people"]
    settings["features"] = {name: _stated(setup, name) for name in setup.source.schema.features}
    return settings


def settings_lines(settings: Mapping[str, Any]) -> list[str]:
    """The settings that fit on a line, by section. In TOML they must come before every table."""
    lines = []
    for section, title in _SECTION_TITLES.items():
        own = [
            toml_text.assignment(name, value)
            for name, value in settings.items()
            if ABOUT[name.partition(".")[0]].section == section
            and not isinstance(value, Mapping)
            and not (value is None and name in _NAMES)
        ]
        lines += ["", f"# {title}", *own] if own else []
    return lines


def tables_lines(settings: Mapping[str, Any], setup: Setup) -> list[str]:
    """The weights, groups and features, with what was inferred about each column as comments."""
    lines = []
    if isinstance(weights := settings.get("weights"), Mapping):
        lines += ["", *toml_text.table(("weights",), weights)]
    if isinstance(groups := settings.get("groups"), Mapping):
        for group, overrides in groups.items():
            name = {} if isinstance(group, str) or setup.source.table is not None else {"name": tagged(group)}
            lines += ["", *toml_text.table(("groups", group), {})]
            lines += [toml_text.assignment(*pair) for pair in {**name, **overrides}.items()]
    if isinstance(features := settings.get("features"), Mapping):
        inference = setup.origin.inference
        for column, feature in features.items():
            reason = inference.reasons.get(column, "") if inference else ""
            lines += ["", *toml_text.comment(reason), *toml_text.table(("features", column), _entry(feature))]
        if inference and inference.left_out:
            lines += ["", "# Columns that are not inputs"]
            for column, why in inference.left_out.items():
                lines += toml_text.comment(f"- {column!r}: {why}")
    return lines


def _entry(feature: Any) -> Mapping[str, Any]:
    if isinstance(feature, Feature):
        return feature.model_dump(exclude_unset=True)
    return {"change": feature} if isinstance(feature, str) else feature


def _stated(setup: Setup, name: Any) -> dict[str, Any]:
    """What sets a feature apart from the preset's, or from a plain one, and always its `change`."""
    feature, preset = setup.source.schema.features[name], setup.parameters.preset
    plain, base = Feature(), Feature() if preset is None else PRESETS[preset].population.features[name]
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value
        for key, value in feature
        if key == "change" or value != getattr(plain, key) or value != getattr(base, key)
    }
