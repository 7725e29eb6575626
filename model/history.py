"""What a model keeps of its rounds: the latest record whole, and a few rows for each earlier one."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from gameable.agents.individuals import Individual
from gameable.agents.roles import AgentMix
from gameable.core.counting import effective_size, mean
from gameable.core.errors import InputError
from gameable.core.people.frames import people_frame
from gameable.core.privacy import withheld
from gameable.core.rounds.metrics import Measures, Metrics, PersonOutcomes, measure
from gameable.core.rounds.record import NO_REGION, Round
from gameable.model.convergence import FIXED, Course, RuleTrail, judge
from gameable.model.scenario import Setup

ACTIONS = ("stayed", "improved", "faked", "both")
STAGES = ("start", "real", "reported")
PEOPLE_COLUMNS = {
    "person": "The person's number, from 0, in the input's order",
    "row": "Their row of the table, from 0; only where people are a sample or there is turnover",
    "role": "`first_mover`, `imitator` or `perceiver`",
    "agent": "The name of their class; only with `agent_classes`",
    "group": "Their group; only where there are groups",
    "outcome_known": "Whether the table records their outcome; if not, it was drawn. Only with `data`",
    "weight": "How many applicants they stand for; only with `sample_weight`",
    "start_<feature>": "The feature when they arrived",
    "real_<feature>": "The real feature at the end",
    "reported_<feature>": "The feature as the Institution sees it at the end",
    "after_<feature>": "The real feature that they take into the next round; only with consequences",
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
_DECISIONS = ("accepted_before", "qualified_before", "accepted", "qualified")


class History:
    """Its tables are made on request, and kept until the next round."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._latest: tuple[Round, Measures] | None = None
        # Rows of tables, by round.
        self._metrics: dict[int, dict[str, Any]] = {}
        self._rules: dict[int, dict[str, Any]] = {}
        self._groups: dict[tuple[int, int], dict[str, Any]] = {}
        self._group_sizes: dict[tuple[int, int], int] = {}  # in rows, whatever they weigh
        self._people: dict[int, pd.DataFrame] = {}  # only with `track_people`
        self.trail: RuleTrail | None = None  # from the second round on

    def add(self, record: Round) -> None:
        measures, number, source = measure(record), record.number, record.people.source
        self._metrics[number] = {"round": number, **_numbers(measures.overall)}
        for code, (group, metrics) in enumerate(zip(source.groups, measures.groups, strict=True)):
            self._groups[number, code] = {"round": number, "group": group, **_numbers(metrics)}
            self._group_sizes[number, code] = int(np.sum(record.people.arrivals.group == code))
        rule = {"round": number, "trained": record.trained_in == number, "change": self._change(record)}
        self._rules[number] = rule | record.rule.threshold_and_weights(source)
        self._latest = record, measures
        for table in ("metrics", "all_groups", "rules", "people", "plain_people"):
            vars(self).pop(table, None)
        if record.parameters.track_people:
            self._people[number] = self.people

    @property
    def latest(self) -> Round:
        return self._played[0]

    @property
    def measures(self) -> Measures:
        """Those of the latest round."""
        return self._played[1]

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return pd.DataFrame(self._metrics.values())

    @cached_property
    def all_groups(self) -> pd.DataFrame:
        return pd.DataFrame(self._groups.values())

    @property
    def groups(self) -> pd.DataFrame:
        """As they may be shown or written. A preset's people are made up, so none of theirs are withheld."""
        groups, sizes = self.all_groups, np.array([*self._group_sizes.values()])
        if groups.empty or self._setup.source.table is None:
            return groups
        return withheld(groups, sizes, groups.columns.drop(["round", "group", "people"]))

    @cached_property
    def rules(self) -> pd.DataFrame:
        return pd.DataFrame(self._rules.values())

    @cached_property
    def people(self) -> pd.DataFrame:
        return _people_table(self.latest, self.measures.outcomes, self._setup.mix)

    @cached_property
    def plain_people(self) -> dict[Any, list[Any]]:
        """The columns of `people` as lists, for the DataCollector's agent reporters."""
        return self.people.to_dict("list")

    @property
    def people_by_round(self) -> pd.DataFrame:
        if not self._people:
            raise InputError("People's earlier rounds are kept only with track_people=True.")
        return pd.concat(self._people, names=["round"]).reset_index("round").reset_index(drop=True)

    @property
    def course(self) -> Course:
        p = self.latest.parameters if self._latest else self._setup.parameters
        if p.capacity and not p.retrains:
            return Course("fixed", "The score is not retrained. Only its cutoff moves, to fill the places.")
        if self.trail is None:
            return FIXED
        people, accepted = self.latest.people, self.latest.final.accepted
        turnover = p.turnover or p.accepted_leave * mean(accepted, people.weight).item()
        trained_on = effective_size(people.outcome_known, people.weight).item() * (1 - p.holdout)
        # A fitted boundary's standard error is about 0.4 of this root, and more with a weak signal.
        error = 1.5 * (len(self._setup.source.schema.features) / max(trained_on, 1)) ** 0.5
        return judge(self.trail.track, every=p.retrain_every or 1, turnover=turnover, sampling_error=error)

    @property
    def _played(self) -> tuple[Round, Measures]:
        if self._latest is None:
            raise InputError("No round has been played yet. Call step() or run_model() first.")
        return self._latest

    def _change(self, record: Round) -> float:
        """How far the rule is from the first."""
        if self._latest is None:
            return 0.0
        self.trail = self.trail or RuleTrail(self.latest.people, self.latest.rule)
        # A user's Institution may replace its rule without a fit.
        if record.trained_in == record.number or record.rule is not self.latest.rule:
            self.trail.add(record.rule)
        return self.trail.change


def _numbers(metrics: Metrics) -> dict[str, float]:
    return {name: value.item() for name, value in metrics.items()}


def stock_reporters(setup: Setup) -> tuple[dict[str, Any], dict[str, Any]]:
    """The DataCollector's model reporters, which are the metrics, and its agent reporters."""
    features = [f"{stage}_{name}" for stage in STAGES for name in setup.source.schema.features]
    if taken := next((name for name in setup.mix.states if name in (*PEOPLE_COLUMNS, *features)), None):
        raise InputError(f"`people` already has a column {taken!r}. Give the state another name.")
    outcomes = *_DECISIONS, "action", "caught", "gamed", "cost", "payoff"
    return (
        {name: partial(_metric, name) for name in ("round", *setup.metric_names)},
        {name: partial(_cell, name) for name in ("person", "role", *features, *outcomes, *setup.mix.states)},
    )


def _metric(name: str, model: Any) -> float:
    return model.round if name == "round" else model.history.measures.overall[name].item()


def _cell(name: str, agent: Any) -> Any:
    return agent.model.history.plain_people[name][agent.person] if isinstance(agent, Individual) else None


def _people_table(record: Round, outcomes: PersonOutcomes, mix: AgentMix) -> pd.DataFrame:
    people, parameters = record.people, record.parameters
    classes, kinds, source = mix.classes, record.kinds[0], people.source
    columns: dict[str, Any] = {"person": np.arange(people.count)}
    if people.arrivals.rows is not None and (parameters.renews or people.count < source.size):
        columns["row"] = people.arrivals.rows[0]
    columns["role"] = _named([each.role for each in classes], kinds)
    if mix.own:
        columns["agent"] = _named([each.__name__ for each in classes], kinds)
    if people.arrivals.group is not None:
        columns["group"] = _named(list(source.groups), people.arrivals.group[0])
    if source.table is not None:
        columns["outcome_known"] = people.outcome_known[0]
    if people.weight is not None:
        columns["weight"] = people.weight[0]
    stages = dict(zip(STAGES, (people.arrivals.start, people.real, people.reported), strict=True))
    frames = {stage: people_frame(people, features) for stage, features in stages.items()}
    if record.consequences is not None:
        frames["after"] = people_frame(record.people_after, record.people_after.real)
    columns |= {f"{stage}_{name}": column for stage, each in frames.items() for name, column in each.items()}
    columns |= {name: getattr(outcomes, name)[0] for name in _DECISIONS}
    columns["action"] = _named(list(ACTIONS), outcomes.improves[0] + 2 * outcomes.fakes[0])
    columns |= {"caught": outcomes.caught[0], "gamed": outcomes.gamed[0]}
    columns |= {"cost": record.payoffs.cost[0], "payoff": outcomes.payoff[0]}
    if parameters.has_role("perceiver") and record.rule.linear is not None:
        regions = record.regions()[0]
        columns["region"] = pd.arrays.IntegerArray(regions.astype(np.int8), regions == NO_REGION)
    for name in mix.states:
        columns[name] = _state_column(record, name)
    # A copy, as the arrays are shared with other runs.
    return pd.DataFrame(columns, copy=True)


def _state_column(record: Round, name: str) -> pd.Series:
    """Empty for the people of a class that does not declare the state."""
    everyone, values = np.arange(record.people.count), {}
    for index, states in record.states:
        if name in states and isinstance(index.people, int):
            values[index.people] = states[name]
        elif name in states:
            people = everyone if index.people is None else everyone[index.people]
            values.update(zip(people.tolist(), states[name].ravel().tolist(), strict=True))
    return pd.Series([values.get(person) for person in range(record.people.count)])


def _named(names: list[Any], codes: np.ndarray) -> pd.Series:
    if len({type(name) for name in names}) > 1:
        names = [str(name) for name in names]  # Parquet holds one type per column
    return pd.Series(names).take(codes).reset_index(drop=True)
