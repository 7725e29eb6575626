"""Everyone's story in one table, in the user's own units."""

from typing import Any

import numpy as np
import pandas as pd

from gameable.agents.accounts import NO_REGION, paid, regions_of
from gameable.agents.crowd import Crowd
from gameable.core.frames import people_frame
from gameable.core.metrics import Facts
from gameable.model.setup import Setup

ACTIONS = ("stayed", "improved", "faked", "both")
STAGES = ("start", "real", "reported")
PEOPLE_COLUMNS = {
    "person": "The person's number, from 0, in the input's order",
    "row": "Their row of the table, from 0; only where people are a sample or there is turnover",
    "role": "`first_mover`, `imitator` or `perceiver`",
    "agent": "The name of their class; only with `agent_classes`",
    "group": "Their group; only where there are groups",
    "start_<feature>": "The feature when they arrived",
    "real_<feature>": "The real feature at the end",
    "reported_<feature>": "The feature as the Institution sees it at the end",
    "accepted_before": "The last round's first decision",
    "qualified_before": "Their outcome before the last round's moves",
    "accepted": "The final decision",
    "qualified": "Their final outcome",
    "action": "In the last round: `stayed`, `improved`, `faked` or `both`",
    "caught": "Whether their fake was caught in the last round",
    "gamed": "Whether they are accepted but would be rejected on their real features",
    "cost": "The effort and any penalty that they paid in the last round",
    "payoff": "The benefit, if accepted, less `cost`",
    "region": "A perceiver's region, 0 to 6, and empty for others; only with perceivers under a linear rule",
}
_FACTS = ("accepted_before", "qualified_before", "accepted", "qualified")


def reported_columns(setup: Setup) -> list[str]:
    """The columns that the DataCollector's agent reporters give."""
    features = [f"{stage}_{name}" for stage in STAGES for name in setup.source.schema.features]
    return ["person", "role", *features, *_FACTS, "action", "caught", "gamed", "cost", "payoff"]


def people_table(crowd: Crowd, facts: Facts) -> pd.DataFrame:
    people, parameters = crowd.people, crowd.parameters
    classes, kinds, source = crowd.cast.classes, crowd.kinds[0], people.source
    columns: dict[str, Any] = {"person": np.arange(people.count)}
    if people.arrivals.rows is not None and (parameters.turnover or people.count < source.size):
        columns["row"] = people.arrivals.rows[0]
    columns["role"] = _named([each.role for each in classes], kinds)
    if crowd.cast.own:
        columns["agent"] = _named([each.__name__ for each in classes], kinds)
    if people.arrivals.group is not None:
        columns["group"] = _named(list(source.groups), people.arrivals.group[0])
    for stage, features in zip(STAGES, (people.arrivals.start, people.real, people.reported), strict=True):
        columns |= {f"{stage}_{name}": column for name, column in people_frame(people, features).items()}
    columns |= {name: getattr(facts, name)[0] for name in _FACTS}
    columns["action"] = _named(list(ACTIONS), facts.improves[0] + 2 * facts.fakes[0])
    columns |= {"caught": facts.caught[0], "gamed": facts.gamed[0]}
    columns |= {"cost": crowd.by_sector(paid)[0], "payoff": facts.payoff[0]}
    if parameters.has_role("perceiver") and crowd.institution.rule.linear is not None:
        regions = regions_of(crowd)[0]
        columns["region"] = pd.arrays.IntegerArray(regions.astype(np.int8), regions == NO_REGION)
    # A copy, as the arrays are shared with other runs.
    return pd.DataFrame(columns, copy=True)


def _named(names: list[Any], codes: np.ndarray) -> pd.Series:
    if len({type(name) for name in names}) > 1:
        names = [str(name) for name in names]  # Parquet holds one type per column
    return pd.Series(names).take(codes).reset_index(drop=True)
