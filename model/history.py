"""What is kept of each round beside its metrics: the groups' figures and the rule."""

from typing import Any

from gameable.agents.crowd import Crowd
from gameable.model.measures import Measures


class History:
    def __init__(self) -> None:
        self.groups: list[dict[str, Any]] = []
        self.rules: list[dict[str, Any]] = []

    def record(self, crowd: Crowd, measures: Measures) -> None:
        for group, metrics in zip(crowd.people.source.groups, measures.groups, strict=True):
            numbers = {name: value.item() for name, value in metrics.items()}
            self.groups.append({"round": crowd.round, "group": group, **numbers})
        self.rules.append(_rule_row(crowd))


def _rule_row(crowd: Crowd) -> dict[str, Any]:
    institution, schema = crowd.institution, crowd.people.source.schema
    row: dict[str, Any] = {"round": crowd.round, "trained": institution.trained_in == crowd.round}
    if (linear := institution.rule.linear) is not None:
        weights, row["threshold"] = linear.scorecard(schema)
        row |= {f"weight_{name}": weight for name, weight in zip(schema.names, weights.tolist(), strict=True)}
    return row
