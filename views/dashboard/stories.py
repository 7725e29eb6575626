"""One person's round in words: what they believed, chose and paid, and how it ended."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Index, PerFeature, PerPerson, Vector
from gameable.core.beliefs.belief import Belief, tolerance
from gameable.core.beliefs.bias import REGIONS
from gameable.core.moves.switches import AS_IS
from gameable.core.people.population import People
from gameable.core.rounds.record import Round
from gameable.core.rules.card.rule import PointsRule
from gameable.views.dashboard.scene import drawn_people
from gameable.views.dashboard.snapshot import Snapshot
from gameable.views.style import label
from gameable.views.text import ROLE_TITLES, listed, number

_MOVING_REGIONS = (2, 3, 4, 5)
_LISTED_FEATURES = 4
_TIED = 1e-8  # a score this near the last place is level with it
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
    record = run.record
    if _has_trait(record, person, row, "honesty", "honest_share"):
        who.append("never fakes")
    if (arrived := np.broadcast_to(run.watched.arrived, record.people.count)[person]) > 1:
        who.insert(0, f"A newcomer in round {arrived}")
    lever = _lever(record, person, row)
    parts = {
        "Believed": _belief(record, person, row, lever),
        "Chose": _choice(record, person, row),
        "Paid": f"{number(row['cost'])}, for a payoff of {number(row['payoff'])}.",
        "Result": _result(record, person, row),
    }
    return {
        "person": person,
        "who": ", ".join(who),
        "parts": list(parts.items()),
        "features": _features(record, person, row, lever),
    }


def _knew_of_acceptance(record: Round, row: Any) -> bool:
    return bool(row["accepted_before"] and record.parameters.for_group(row.get("group")).know_decision)


def _reach(record: Round, person: int) -> Vector:
    """How much score each of their figures offers, by what they were told; 0 if they cannot change it."""
    schema, told = record.people.source.schema, _own(record.message.account, person)
    reach = np.abs(told.weights) * schema.spread / schema.unit * schema.space.movable
    missing = record.people.arrivals.missing
    return reach if missing is None else np.where(missing[0, person], 0, reach)


def _lever(record: Round, person: int, row: Any) -> int | None:
    """The figure that their story is about: the one that they counted on most, or else the weightiest."""
    reach = _reach(record, person)
    if not reach.any() or _knew_of_acceptance(record, row):
        return None
    change = record.people.reported[0, person] - record.first.people.real[0, person]
    gained = _own(record.response.beliefs, person).weights * change * (reach > 0)
    return int(gained.argmax() if (gained > 0).any() else reach.argmax())


def _belief(record: Round, person: int, row: Any, lever: int | None) -> str:
    p, schema = record.parameters, record.people.source.schema
    if _knew_of_acceptance(record, row):
        return "They knew that they were accepted already."
    if p.explanation == "none":
        return "They were told nothing of the rule, so they had nothing to aim at."
    told, gains = _own(record.message.account, person), record.message.offers and record.message.offers.gains
    sentences = [] if lever is None else [_aim(record, person, row, lever)]
    if gains is not None and gains[0, person].any():
        name = schema.space.switches[int(gains[0, person].argmax())].names
        sentences.append(f"That another answer for {listed(map(label, name))} would raise their score.")
    if not sentences:
        return "That they were accepted already." if row["accepted_before"] else _no_way(p.explanation, told)
    if p.explanation == "reasons" and lever is not None:
        named = listed(label(schema.names[each]) for each in np.flatnonzero(_reach(record, person)))
        sentences.append(f"Of the figures that they could change, their reasons named {named}.")
    return " ".join(sentences)


def _no_way(explanation: str, told: Belief) -> str:
    if explanation == "reasons":
        return "None of the reasons that they were given was something that they could change."
    if explanation == "peers" and not told.weights.any():
        return "They could learn no rule from the others whom they saw."
    return "That nothing they could change would help."


def _aim(record: Round, person: int, row: Any, lever: int) -> str:
    """What they thought that they needed, and how that compares with the rule."""
    p, people = record.parameters, record.first.people
    believed, told = _own(record.response.beliefs, person), _own(record.message.account, person)
    schema = people.source.schema
    name, several = label(schema.names[lever]), len(schema.names) > 1
    short, truly = (record.message.lacking(each, people, Index(0, person)) for each in (believed, told))
    switched = record.people.switches is not None and (record.people.switches[0, person] != AS_IS).any()
    if short <= tolerance(believed, schema):
        wrong = not (row["accepted_before"] or _knocked_out(people, person))
        sentence = f"That they were past the line{', which they were not' * wrong}."
    elif isinstance(record.rule.for_group(row.get("group")), PointsRule) and p.explanation != "peers":
        # Its weights say nothing of where a bin ends.
        thought, true = (number(float(each)) for each in (short, truly))
        verdict = ", which was right" if thought == true else f"; they really lacked {true}"
        sentence = f"That they lacked {thought} points{'' if p.capacity else verdict}."
    elif believed.directed:
        sentence = f"That a nearby accepted profile showed the way in, mostly through {name}."
    elif switched or not believed.weights[lever]:
        sentence = "That their score fell short."  # with a false category, no one figure says by how much
    else:
        sentence = _needed(record, person, row, lever)
    if row["role"] == "perceiver" and several and record.message.shows_weights:
        given, due = (abs(each.weights[lever]) / np.abs(each.weights).sum() for each in (believed, told))
        sentence += f" They gave {name} {given:.0%} of the weight, where it has {due:.0%}."
    return sentence


def _needed(record: Round, person: int, row: Any, lever: int) -> str:
    """What one figure had to be, with the others as they end up reported. So it agrees with the result."""
    people, linear, p = record.people, record.rule.linear, record.parameters
    schema, report = people.source.schema, people.reported[0, person]
    name, value = schema.names[lever], people.values(people.reported)[0, person, lever]
    low, high = schema.features[name].bounds

    def demand(weight: float, gap: float) -> str:
        bound = value + gap / weight * schema.unit[lever]
        if not low <= bound <= high and not np.isclose(bound, value):
            return "could not get them in" if gap > 0 else "could be anything"
        return f"had to {'reach' if weight > 0 else 'fall to'} {number(bound)}"

    believed = _own(record.response.beliefs, person)
    thought = demand(believed.weights[lever], float(believed.shortfall(report)))
    opening = f"That {label(name)} {thought}{', given their other figures' * (len(schema.features) > 1)}"
    if linear is None:
        return f"{opening}. That was a guess at a rule that is not a straight line."
    weight = _own(linear.explain(people), person).weights[lever]
    if not weight:
        return f"{opening}; it really does not count."
    gap = -float(record.rule.score_of(people, people.reported)[0, person])
    truth, really = demand(weight, gap), "in the end it" if p.capacity else "it really"
    # Rounding must not make a miss look like a hit.
    if gap > tolerance(believed, schema) and not row["accepted"] and truth.endswith(f" {number(value)}"):
        return f"{opening}; {really} had to go a hair past what they report."
    return f"{opening}, which was right." if truth == thought else f"{opening}; {really} {truth}."


def _knocked_out(people: People, person: int) -> bool:
    return bool(np.broadcast_to(people.reports_knocked_out, (1, people.count))[0, person])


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


def _result(record: Round, person: int, row: Any) -> str:
    first, last = ("accepted" if row[name] else "rejected" for name in ("accepted_before", "accepted"))
    decision = f"{last.capitalize()} both times" if first == last else f"{first.capitalize()}, then {last}"
    outcome = "qualified" if row["qualified"] else "not qualified"
    outcome = f"They are {'now ' if row['qualified'] != row['qualified_before'] else ''}{outcome}"
    drawn = "" if row.get("outcome_known", True) else ", by a draw: the table has no outcome for them"
    lottery = " Each decision's threshold was drawn by lot." * bool(record.parameters.lottery)
    after = [
        f" The loan then takes their {label(name)} to {_cell(row[f'after_{name}'])}."
        for name, each in record.people.source.schema.features.items()
        if each.has_consequences and row["accepted"]
    ]
    return f"{decision}{_why(record, person, row)}. {outcome}{drawn}.{lottery}{''.join(after)}"


def _why(record: Round, person: int, row: Any) -> str:
    """What decided, where it was not simply their own score."""
    people, p = record.people, record.parameters
    if row["caught"]:
        return ": the fake was caught"
    if row["accepted"]:
        return " on a false report" * bool(row["gamed"])
    if _knocked_out(people, person):
        return ": a knock-out rule applies"
    if p.capacity and not p.lottery:
        if abs(record.rule.score_of(people, people.reported)[0, person]) < _TIED:
            return ": they lost the draw for the last places"
        if record.first.rule.accepts(people, people.reported)[0, person]:
            return ": others moved, and the cutoff rose"
    return ""


def _features(record: Round, person: int, row: Any, lever: int | None) -> list[list[str]]:
    """The one that their story is about, and the most changed: on arrival, really now, and as reported."""
    people, schema = record.people, record.people.source.schema
    change = (
        np.abs(people.reported[0, person] - people.arrivals.start[0, person]) * schema.unit / schema.spread
    )
    order = np.argsort(-change, kind="stable")
    lies = [name for name in schema.categories if _differs(row, name)]
    changed = [schema.names[each] for each in order if change[each] or _differs(row, schema.names[each])]
    told_of = [] if lever is None else [schema.names[lever]]
    names = list(dict.fromkeys([*told_of, *lies, *changed]))
    if not (lies or changed):
        others = (schema.names[each] for each in np.argsort(~schema.space.movable, kind="stable"))
        names = list(dict.fromkeys([*told_of, *others]))
    return [
        [
            label(name),
            *(_cell(row[f"{stage}_{name}"]) for stage in ("start", "real")),
            "hidden" if schema.features[name].hidden else _cell(row[f"reported_{name}"]),
        ]
        for name in names[:_LISTED_FEATURES]
    ]
