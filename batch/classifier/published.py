"""A `StrategicClassifier`'s rule put before the people of a table, so that they can respond to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gameable.batch.classifier.inputs import LABEL, WEIGHT, numbers
from gameable.core.arrays import Column
from gameable.core.people.frames import with_columns
from gameable.data.tables.columns import is_numeric
from gameable.model.scenario import Setup, prepare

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
    numeric = [name for name, each in scenario["features"].items() if not each.get("categorical")]
    converted = {name: numbers(table[name]) for name in numeric if not is_numeric(table[name])}
    own = {"data": with_columns(table, converted), "label": LABEL, "favorable": True}
    own |= Published(margin).settings
    weighted = {"sample_weight": WEIGHT} if WEIGHT in table else {}
    setup = prepare(None, {**_FORMER_DEFAULTS, **scenario, **own, **weighted, "groups": None})
    present = {name: each for name, each in (scenario["groups"] or {}).items() if name in setup.source.groups}
    return setup.varied({"groups": present} if present else {})
