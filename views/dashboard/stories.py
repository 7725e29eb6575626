"""One person's round in words: what they believed, chose and paid, and how it ended."""

from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import PerFeature, PerPerson, Vector
from gameable.core.record import Round
from gameable.core.response.beliefs import REGIONS, Belief, tolerance
from gameable.views.dashboard.scene import drawn_people
from gameable.views.dashboard.session import Snapshot
from gameable.views.style import label
from gameable.views.text import ROLE_TITLES, number

_MOVING_REGIONS = (2, 3, 4, 5)
_LISTED_FEATURES = 4
_CHOICES = {
    "stayed": "To stay as they were.",
    "improved": "To improve for real.",
    "faked": "To fake their report.",
    "both": "To improve about {real:.0%} of the way and fake the rest.",
}


def examples(run: Snapshot) -> dict[str, int]:
    """For each kind of story that there is, a person in the picture who has it."""
    outcomes, drawn = run.measures.outcomes, drawn_people(run, None)
    kinds = {
        "gamed the rule": outcomes.gamed[0],
        "improved their way in": (outcomes.improves & outcomes.accepted & ~outcomes.gamed)[0],
        "tried and failed": ((outcomes.improves | outcomes.fakes) & ~outcomes.accepted)[0],
        "stayed out": ~(outcomes.improves | outcomes.fakes | outcomes.accepted)[0],
    }
    return {kind: int(drawn[chosen[drawn]][0]) for kind, chosen in kinds.items() if chosen[drawn].any()}


def story(run: Snapshot, person: int) -> dict[str, Any]:
    row = run.people.iloc[person]
    who = [ROLE_TITLES[row["role"]], *([f"group {label(row['group'])}"] if "group" in row else [])]
    parts = {
        "Believed": _belief(run.record, person, row),
        "Chose": _choice(run.record, person, row),
        "Paid": f"{number(row['cost'])}, for a payoff of {number(row['payoff'])}.",
        "Result": _result(row),
    }
    return {
        "person": person,
        "who": ", ".join(who),
        "parts": list(parts.items()),
        "features": _features(run.record, person, row),
    }


def _belief(record: Round, person: int, row: Any) -> str:
    if row["accepted_before"] and record.parameters.for_group(row.get("group")).know_decision:
        return "They knew that they were accepted already."
    believed, told = _own(record.response.beliefs, person), _own(record.message.account, person)
    schema, report = record.people.source.schema, record.first.people.reported[0, person]
    reach = np.abs(told.weights) * schema.spread / schema.unit * schema.limits.movable
    if row["accepted_before"] and not reach.any():
        return "That they were accepted already."
    if not reach.any():
        return "That nothing they could change would help."
    lever = int(reach.argmax())

    def needed(belief: Belief) -> str:
        with np.errstate(divide="ignore", invalid="ignore"):
            change = belief.shortfall(report) / belief.weights[lever] * schema.unit[lever]
        return number(record.first.people.values(record.first.people.reported)[0, person, lever] + change)

    name = label(schema.names[lever])
    if believed.shortfall(report) <= tolerance(believed, schema):
        sentence = f"That they were past the line{'' if row['accepted_before'] else ', which they were not'}."
    elif believed.directed:
        sentence = f"That a nearby accepted profile showed the way in, mostly through {name}."
    else:
        alone = " alone" if len(schema.names) > 1 else ""
        truth = "it really had to reach" if record.rule.linear else "the explanation implied"
        sentence = f"That {name}{alone} had to reach {needed(believed)}; {truth} {needed(told)}."
    if row["role"] == "perceiver" and len(schema.names) > 1 and not believed.directed:
        thought, true = (abs(each.weights[lever]) / np.abs(each.weights).sum() for each in (believed, told))
        sentence += f" They gave {name} {thought:.0%} of the weight, where it has {true:.0%}."
    return sentence


def _own(belief: Belief, person: int) -> Belief:
    def theirs(values: PerPerson | PerFeature) -> Vector:
        return values[0, min(person, values.shape[1] - 1)]

    return Belief(theirs(belief.weights), theirs(belief.threshold), belief.directed)


def _choice(record: Round, person: int, row: Any) -> str:
    improved, faked = record.response.improved[0, person], record.response.faked[0, person]
    sentence = _CHOICES[row["action"]].format(real=np.clip(improved / (improved + faked or 1), 0.01, 0.99))
    moved = row["action"] != "stayed"
    if not moved and any(_differs(row, name) for name in record.people.source.schema.features):
        sentence = "To keep the false report of an earlier round."
    if row["role"] == "imitator" and moved:
        sentence += " Their peers' plans pulled on their own."
    region = row.get("region")
    if isinstance(region, int | np.integer) and region:
        # A region takes no account of earlier moves or of noise.
        agrees = moved == (region in _MOVING_REGIONS)
        opening = "Region" if agrees else "Choosing afresh, on exact feedback, they would be in region"
        sentence += f" {opening} {region}: {REGIONS[int(region)]}."
    return sentence


def _differs(row: Any, name: Any) -> bool:
    return _cell(row[f"real_{name}"], exact=True) != _cell(row[f"reported_{name}"], exact=True)


def _cell(value: Any, *, exact: bool = False) -> str:
    if pd.isna(value):
        return "blank"
    return number(value) if isinstance(value, float | np.number) and not exact else label(value)


def _result(row: Any) -> str:
    first, last = ("accepted" if row[name] else "rejected" for name in ("accepted_before", "accepted"))
    decision = f"{last.capitalize()} both times" if first == last else f"{first.capitalize()}, then {last}"
    if row["caught"]:
        decision += ": the fake was caught"
    elif row["gamed"]:
        decision += " on a false report"
    outcome = "qualified" if row["qualified"] else "not qualified"
    return f"{decision}. They are {'now ' if row['qualified'] != row['qualified_before'] else ''}{outcome}."


def _features(record: Round, person: int, row: Any) -> list[list[str]]:
    """The most changed features: on arrival, really now, and as reported."""
    people, schema = record.people, record.people.source.schema
    change = (
        np.abs(people.reported[0, person] - people.arrivals.start[0, person]) * schema.unit / schema.spread
    )
    names = [schema.names[each] for each in np.argsort(-change, kind="stable")[:_LISTED_FEATURES]]
    return [
        [label(name), *(number(row[f"{stage}_{name}"]) for stage in ("start", "real", "reported"))]
        for name in names
    ]
