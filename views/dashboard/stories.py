"""One person's round in words: what they believed, chose and paid, and how it ended."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Index, PerFeature, PerPerson, Vector
from gameable.core.beliefs.belief import Belief, tolerance
from gameable.core.beliefs.bias import REGIONS
from gameable.core.rounds.record import Round
from gameable.core.rules.card.rule import PointsRule
from gameable.views.dashboard.scene import drawn_people
from gameable.views.dashboard.snapshot import Snapshot
from gameable.views.style import label
from gameable.views.text import ROLE_TITLES, listed, number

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
    if _has_trait(run.record, person, row, "honesty", "honest_share"):
        who.append("never fakes")
    parts = {
        "Believed": _belief(run.record, person, row),
        "Chose": _choice(run.record, person, row),
        "Paid": f"{number(row['cost'])}, for a payoff of {number(row['payoff'])}.",
        "Result": _result(row)
        + " Each decision's threshold was drawn by lot." * bool(run.record.parameters.lottery),
    }
    return {
        "person": person,
        "who": ", ".join(who),
        "parts": list(parts.items()),
        "features": _features(run.record, person, row),
    }


def _belief(record: Round, person: int, row: Any) -> str:
    p, schema = record.parameters, record.people.source.schema
    if row["accepted_before"] and p.for_group(row.get("group")).know_decision:
        return "They knew that they were accepted already."
    if p.explanation == "none":
        return "They were told nothing of the rule, so they had nothing to aim at."
    told, gains = _own(record.message.account, person), record.message.offers and record.message.offers.gains
    reach = np.abs(told.weights) * schema.spread / schema.unit * schema.space.movable
    if (missing := record.people.arrivals.missing) is not None:
        reach = np.where(missing[0, person], 0, reach)
    sentences = [_aim(record, person, row, int(reach.argmax()))] if reach.any() else []
    if gains is not None and gains[0, person].any():
        name = schema.space.switches[int(gains[0, person].argmax())].names
        sentences.append(f"That another answer for {listed(map(label, name))} would raise their score.")
    if not sentences:
        return "That they were accepted already." if row["accepted_before"] else _no_way(p.explanation, told)
    if p.explanation == "reasons" and reach.any():
        named = listed(label(schema.names[each]) for each in np.flatnonzero(reach))
        sentences.append(f"Of the figures that they could change, their reasons named {named}.")
    return " ".join(sentences)


def _no_way(explanation: str, told: Belief) -> str:
    if explanation == "reasons":
        return "None of the reasons that they were given was something that they could change."
    if explanation == "peers" and not told.weights.any():
        return "They could learn no rule from the others whom they saw."
    return "That nothing they could change would help."


def _aim(record: Round, person: int, row: Any, lever: int) -> str:
    """What they thought that their weightiest feature had to be, and how that compares with the rule."""
    p, people, linear = record.parameters, record.first.people, record.rule.linear
    believed, told = _own(record.response.beliefs, person), _own(record.message.account, person)
    schema, report = people.source.schema, people.reported[0, person]
    name, several = label(schema.names[lever]), len(schema.names) > 1

    def needed(belief: Belief) -> str:
        if not belief.weights[lever]:
            return "no value"
        change = belief.shortfall(report) / belief.weights[lever] * schema.unit[lever]
        return number(people.values(people.reported)[0, person, lever] + change)

    short, truly = (record.message.lacking(each, people, Index(0, person)) for each in (believed, told))
    if short <= tolerance(believed, schema):
        sentence = f"That they were past the line{'' if row['accepted_before'] else ', which they were not'}."
    elif isinstance(record.rule, PointsRule) and p.explanation != "peers":
        # Its weights say nothing of where a bin ends.
        thought, true = (number(float(each)) for each in (short, truly))
        verdict = ", which was right" if thought == true else f"; they really lacked {true}"
        sentence = f"That they lacked {thought} points{'' if p.capacity else verdict}."
    elif believed.directed:
        sentence = f"That a nearby accepted profile showed the way in, mostly through {name}."
    else:
        sentence = f"That {name}{' alone' * several} had to reach {needed(believed)}"
        if linear is None:
            source = "what others got" if p.explanation == "peers" else "the explanation"
            same = needed(told) == needed(believed)
            sentence += f", as {source} implied." if same else f"; {source} implied {needed(told)}."
        elif (truth := needed(_own(linear.explain(people), person))) == needed(believed):
            sentence += ", which was right."
        else:
            sentence += f"; {'in the end it' if p.capacity else 'it really'} had to reach {truth}."
    if row["role"] == "perceiver" and several and record.message.shows_weights:
        given, due = (abs(each.weights[lever]) / np.abs(each.weights).sum() for each in (believed, told))
        sentence += f" They gave {name} {given:.0%} of the weight, where it has {due:.0%}."
    return sentence


def _has_trait(record: Round, person: int, row: Any, trait: str, share: str) -> bool | None:
    """Whether their draw puts them within a `share` of people; None if nobody has drawn."""
    draws = record.people.traits.get(trait)
    parameters = record.parameters.for_group(row.get("group"))
    return None if draws is None else bool(draws[0, person] < getattr(parameters, share))


def _own(belief: Belief, person: int) -> Belief:
    def theirs(values: PerPerson | PerFeature) -> Vector:
        return values[0, min(person, values.shape[1] - 1)]

    return Belief(theirs(belief.weights), theirs(belief.threshold), belief.directed)


def _choice(record: Round, person: int, row: Any) -> str:
    if _has_trait(record, person, row, "responsiveness", "responsive_share") is False:
        return "To stay as they were: they are among those who never respond."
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
    return str(row[f"real_{name}"]) != str(row[f"reported_{name}"])


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "blank"
    return number(float(value)) if isinstance(value, Real) and not isinstance(value, bool) else label(value)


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
    order = np.argsort(-change, kind="stable")
    lies = [name for name in schema.categories if _differs(row, name)]
    changed = [schema.names[each] for each in order if change[each] or _differs(row, schema.names[each])]
    names = [*lies, *changed] or [
        schema.names[each] for each in np.argsort(~schema.space.movable, kind="stable")
    ]
    return [
        [label(name), *(_cell(row[f"{stage}_{name}"]) for stage in ("start", "real", "reported"))]
        for name in names[:_LISTED_FEATURES]
    ]
