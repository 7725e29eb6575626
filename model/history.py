"""What is kept of each round beside its metrics: the groups' figures and the rule."""

from typing import Any

from gameable.agents.crowd import Crowd
from gameable.core.rules import Rule
from gameable.model.measures import Measures
from gameable.model.rule_trail import RuleTrail


class History:
    def __init__(self) -> None:
        self.groups: list[dict[str, Any]] = []
        self.rules: list[dict[str, Any]] = []
        self.trail: RuleTrail | None = None  # only with several rounds
        self._rule: Rule | None = None
        self._change = 0.0

    def record(self, crowd: Crowd, measures: Measures) -> None:
        for group, metrics in zip(crowd.people.source.groups, measures.groups, strict=True):
            numbers = {name: value.item() for name, value in metrics.items()}
            self.groups.append({"round": crowd.round, "group": group, **numbers})
        row = {"round": crowd.round, "trained": crowd.institution.trained_in == crowd.round}
        if crowd.parameters.rounds > 1:
            self._follow(crowd, trained=bool(row["trained"]))
        self.rules.append({**row, "change": self._change, **_scorecard(crowd)})

    def _follow(self, crowd: Crowd, *, trained: bool) -> None:
        self.trail = self.trail or RuleTrail(crowd.people)
        # A user's Institution may replace its rule without a fit.
        if trained or crowd.institution.rule is not self._rule:
            self._rule = crowd.institution.rule
            self.trail.add(self._rule)
            self._change = self.trail.change


def _scorecard(crowd: Crowd) -> dict[str, float]:
    schema, linear = crowd.people.source.schema, crowd.institution.rule.linear
    if linear is None:
        return {}
    weights, threshold = linear.scorecard(schema)
    named = zip(schema.names, weights.tolist(), strict=True)
    return {"threshold": threshold, **{f"weight_{name}": weight for name, weight in named}}
