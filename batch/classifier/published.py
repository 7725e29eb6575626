"""A `StrategicClassifier`'s rule put before the people of a table, so that they can respond to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gameable.batch.classifier.inputs import numbers
from gameable.core.arrays import Column
from gameable.core.people.frames import with_columns
from gameable.core.people.population import People
from gameable.core.rules.black_box.rules import estimator_rule
from gameable.core.rules.training import Training
from gameable.data.tables.inference import is_numeric
from gameable.model.scenario import Setup, prepare

LABEL = "gameable outcome"


@dataclass(frozen=True, eq=False)
class Published:
    """The rule as a model that a run can ask, with True for accept."""

    decision_function: Callable[[pd.DataFrame], Column]
    classes_ = (False, True)

    def predict(self, table: pd.DataFrame) -> Column:
        return self.decision_function(table) > 0


def facing(rule: Published, scenario: Mapping[str, Any], table: pd.DataFrame, good: Column) -> Setup:
    """The people of `table` under this rule, in the units of effort of the `scenario` it was fitted for."""
    numeric = [name for name, each in scenario["features"].items() if not each.get("categorical")]
    table = with_columns(
        table, {name: numbers(table[name]) for name in numeric if not is_numeric(table[name])}
    )
    # A scorecard stands in for the rule, since a fit would need both outcomes.
    stand_in = {"weights": {numeric[0]: 1.0}, "threshold": 0.0, "label": LABEL, "favorable": True}
    settings = {name: value for name, value in scenario.items() if name != "favorable_class"}
    setup = prepare(None, {**settings, **stand_in, "groups": None, "data": table.assign(**{LABEL: good})})
    groups = settings["groups"] or {}
    if present := {name: own for name, own in groups.items() if name in setup.source.groups}:
        setup = setup.varied({"groups": present})
    people = People.arriving(setup.source, setup.source.draw(0, len(table)))
    parameters = setup.parameters.model_copy(update={"favorable_class": True})
    return setup.with_rule(estimator_rule(rule, Training(people), parameters))
