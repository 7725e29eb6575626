"""How people behave, as plain data that a `StrategicClassifier` keeps, and the runs in which they face it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from gameable.batch.calibration.draws import Draws
from gameable.batch.classifier.inputs import LABEL, WEIGHT, numeric_columns
from gameable.core.arrays import Column, plain
from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT
from gameable.core.people.frames import with_columns
from gameable.data.tables.columns import is_numeric
from gameable.model.presets import PRESETS
from gameable.model.scenario import Setup, layered, open_scenario, prepare, preset_settings

# The settings of a table that say how to read any table, and not which people are in it.
_HOW_COLUMNS_ARE_READ = ("features", "exclude", "missing_values", "group", "standardize", "outcome")
_TABLES = ("data", "test_data")
_FORMER_DEFAULTS = {"feedback_noise": 0.01}  # of a stored classifier whose scenario is silent


@dataclass(frozen=True, eq=False)
class Published:
    """The rule as a model that a run can ask, with True for accept."""

    decision_function: Callable[[pd.DataFrame], Column]
    classes_ = (False, True)

    def predict(self, table: pd.DataFrame) -> Column:
        return self.decision_function(table) > 0

    @property
    def settings(self) -> dict[str, Any]:
        return {"learner": self, "favorable_class": True}


def facing(
    margin: Callable[[pd.DataFrame], Column], scenario: Mapping[str, Any], table: pd.DataFrame
) -> Setup:
    """The people of `table` under a rule, in the units of effort of the `scenario` that it was fitted for."""
    numeric = numeric_columns(table, scenario["features"])
    converted = {name: cells for name, cells in numeric.items() if not is_numeric(table[name])}
    own = {"data": with_columns(table, converted), "label": LABEL, "favorable": True}
    own |= Published(margin).settings
    weighted = {"sample_weight": WEIGHT} if WEIGHT in table else {}
    setup = prepare(None, {**_FORMER_DEFAULTS, **scenario, **own, **weighted, "groups": None})
    present = {
        group: {name: each for name, each in own.items() if _is_behaviour(name)}
        for group, own in (scenario["groups"] or {}).items()
        if group in setup.source.groups
    }
    return setup.varied({"groups": present} if present else {})


def stated_settings(scenario: Any) -> dict[str, Any]:
    if isinstance(scenario, Mapping):
        return dict(scenario)
    if not isinstance(scenario, str | Path | None):
        raise InputError(
            "scenario must be a dict of parameters, a preset's name or a file, not a "
            f"{type(scenario).__name__}."
        )
    return open_scenario(scenario).settings


def behaviour_of(
    stated: dict[str, Any], frame: pd.DataFrame, *, named: bool
) -> tuple[list[Any], dict[str, Any]]:
    """The names of the columns, and the settings that apply to them."""
    columns = list(frame.columns) if named else [f"x{place}" for place in range(frame.shape[1])]
    if stated.get("preset") is not None and stated.get("data") is None:
        stated = _over_preset(stated, columns, named=named)
    features = stated.get("features")
    if isinstance(features, Mapping) and not named:
        places = {str(place): name for place, name in enumerate(columns)}
        by_place = any(str(name).isdigit() for name in features)
        features = {places.get(str(name), name): each for name, each in features.items()}
        if len(features) == len(columns) and not by_place and set(features) != set(columns):
            columns = list(features)  # a name for each column, in order
    settings = {name: each for name, each in stated.items() if _is_behaviour(name.partition(".")[0])}
    # The scenario's own table may have columns to report by, or of chances, that this one has not.
    for name in () if settings.get("groups") else ("group", "outcome"):
        if isinstance(settings.get(name), str) and settings[name] not in columns:
            del settings[name]
    return columns, {**settings, "features": features}


def _over_preset(stated: dict[str, Any], columns: list[Any], *, named: bool) -> dict[str, Any]:
    """A preset lends its behaviour, and its features too if the table has them."""
    usual = preset_settings(stated)
    own = plain_data(PRESETS[usual["preset"]].population.features)
    if usual.get("group") not in columns:
        usual.pop("group", None)
    if not (set(own) <= set(columns) if named else len(own) == len(columns)):
        del usual["standardize"]  # the preset's units are not this table's
        return layered(usual, stated)
    amended = plain_data(stated.get("features") or {})
    features = own | amended | {name: each | amended.get(name, {}) for name, each in own.items()}
    return {**layered(usual, stated), "features": features}


def _is_behaviour(name: str) -> bool:
    """A scenario's own people, rule and course of time are not. An unknown name stays, to be refused."""
    if (about := ABOUT.get(name)) is None or name in (*_HOW_COLUMNS_ARE_READ, "favorable_class"):
        return True
    return about.kind in ("policy", "behaviour") and not about.places_rule


def without_tables(scenario: Any) -> Any:
    """The scenario itself, unless it holds a table of applicants."""
    if not isinstance(scenario, Mapping):
        return scenario
    tables = [name for name in _TABLES if not isinstance(scenario.get(name), str | Path | None)]
    return {name: each for name, each in scenario.items() if name not in tables} if tables else scenario


def only_draws(calibration: Any) -> Any:
    """The result of `calibrate` holds the tables that it was fitted to, so only its draws are kept."""
    is_plain = isinstance(calibration, str | Path | Mapping | pd.DataFrame | None)
    return calibration if is_plain else Draws.read(calibration)


def draws_of(calibration: Any) -> Draws:
    if isinstance(calibration, Mapping):  # as it is stored
        table = pd.DataFrame({name: each for name, each in calibration.items() if name != "fixed"})
        calibration = Draws(table, fixed=calibration.get("fixed", {}))
    return Draws.read(calibration)


def settled(behaviour: Mapping[str, Any], setup: Setup) -> dict[str, Any]:
    """The behaviour with nothing left to infer from a table, so that it is the same for any other."""
    schema = setup.source.schema
    features = {name: each.model_dump(exclude_defaults=True) for name, each in schema.features.items()}
    for name, unit in zip(schema.names, schema.unit.tolist(), strict=True):
        features[name]["unit"] = unit
    p, resolved = setup.parameters, ("features", "groups", "exclude")
    rest = {name: each for name, each in behaviour.items() if name.partition(".")[0] not in resolved}
    return plain_data({**rest, "feedback_noise": p.feedback_noise, "features": features, "groups": p.groups})


def plain_data(value: Any) -> Any:
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_unset=True)
    if isinstance(value, Mapping):
        return {plain(name): plain_data(each) for name, each in value.items()}
    return str(value) if isinstance(value, Path) else plain(value)
