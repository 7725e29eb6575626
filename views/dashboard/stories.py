"""One person's round in words: what they believed, chose and paid, and how it ended."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Index
from gameable.core.beliefs.belief import Belief, tolerance
from gameable.core.beliefs.bias import REGIONS
from gameable.core.moves.switches import AS_IS
from gameable.core.people.consequences import affected_features
from gameable.core.people.population import People
from gameable.model.history import STAGES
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
    one = _Person(run, person)
    who = [ROLE_TITLES[one.row["role"]]]
    if "group" in one.row:
        who.append(f"group {label(one.row['group'])}")
    if one.has_trait("honesty", one.parameters.honest_share):
        who.append("never fakes")
    if (arrived := np.broadcast_to(run.watched.arrived, run.record.people.count)[person]) > 1:
        who.insert(0, f"A newcomer in round {arrived}")
    paid = f"{number(one.row['cost'])}, for a payoff of {number(one.row['payoff'])}."
    parts = [("Believed", one.belief()), ("Chose", one.choice()), ("Paid", paid), ("Result", one.result())]
    return {"person": person, "who": ", ".join(who), "parts": parts, "features": one.features()}


class _Person:
    """One person's part in a round."""

    def __init__(self, run: Snapshot, index: int) -> None:
        record, people, schema = run.record, run.record.people, run.setup.source.schema
        self.record, self.index, self.schema = record, index, schema
        self.row, self.report = run.people.iloc[index], people.reported[0, index]
        self.parameters = record.parameters.for_group(self.row.get("group"))
        self.knew_of_acceptance = self.row["accepted_before"] and self.parameters.know_decision
        self.told, self.believed = self._own(record.message.account), self._own(record.response.beliefs)
        # How much score each of their figures offers, by what they were told; 0 if they cannot change it.
        open_to_them = schema.space.with_derived(schema.space.movable)
        reach = np.abs(self.told.weights) * schema.spread / schema.unit * open_to_them
        if people.arrivals.missing is not None:
            reach = np.where(people.arrivals.missing[0, index], 0, reach)
        self.useful = [schema.names[each] for each in np.flatnonzero(reach)]
        # The figure that their story is about: the one that they counted on most, or else the weightiest.
        self.lever: int | None = None
        if self.useful and not self.knew_of_acceptance:
            gained = self.believed.weights * (self.report - record.first.people.real[0, index]) * (reach > 0)
            self.lever = int(gained.argmax() if (gained > 0).any() else reach.argmax())

    def has_trait(self, trait: str, share: float) -> bool | None:
        """Whether their draw puts them within a `share` of people; None if nobody has drawn."""
        draws = self.record.people.traits.get(trait)
        return None if draws is None else bool(draws[0, self.index] < share)

    def belief(self) -> str:
        explanation, offers = self.parameters.explanation, self.record.message.offers
        if self.knew_of_acceptance:
            return "They knew that they were accepted already."
        if explanation == "none":
            return "They were told nothing of the rule, so they had nothing to aim at."
        sentences = [] if self.lever is None else [self._aim(self.lever)]
        if offers and offers.gains is not None and (gains := offers.gains[0, self.index]).any():
            names = listed(map(label, self.schema.space.switches[int(gains.argmax())].names))
            sentences.append(f"That another answer for {names} would raise their score.")
        if explanation == "reasons" and self.useful:
            names = listed(map(label, self.useful))
            sentences.append(f"Of the figures that they could change, their reasons named {names}.")
        if sentences:
            return " ".join(sentences)
        if self.row["accepted_before"]:
            return "That they were accepted already."
        if explanation == "reasons":
            return "None of the reasons that they were given was something that they could change."
        if explanation == "peers" and not self.told.weights.any():
            return "They could learn no rule from the others whom they saw."
        return "That nothing they could change would help."

    def choice(self) -> str:
        if self.has_trait("responsiveness", self.parameters.responsive_share) is False:
            return "To stay as they were: they are among those who never respond."
        row, response = self.row, self.record.response
        improved, faked = response.improved[0, self.index], response.faked[0, self.index]
        real_share = np.clip(improved / (improved + faked or 1), 0.01, 0.99)
        sentence = _CHOICES[row["action"]].format(real=real_share)
        moved = row["action"] != "stayed"
        if not moved and any(map(self._misstates, self.schema.features)):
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

    def result(self) -> str:
        row = self.row
        first, last = ("accepted" if row[name] else "rejected" for name in ("accepted_before", "accepted"))
        decision = f"{last} both times" if first == last else f"{first}, then {last}"
        now = "now " if row["qualified"] != row["qualified_before"] else ""
        outcome = "qualified" if row["qualified"] else "not qualified"
        drawn = "" if row.get("outcome_known", True) else ", by a draw: the table has no outcome for them"
        text = f"{decision.capitalize()}{self._why()}. They are {now}{outcome}{drawn}."
        if self.parameters.lottery:
            text += " Each decision's threshold was drawn by lot."
        for name in affected_features(self.schema) if row["accepted"] else ():
            text += f" The loan then takes their {label(name)} to {self._cell('after', name)}."
        return text

    def features(self) -> list[list[str]]:
        """The one that their story is about, and the most changed: at first, really, and as reported."""
        schema, start = self.schema, self.record.people.arrivals.start[0, self.index]
        change = np.abs(self.report - start) * schema.unit / schema.spread
        order = np.argsort(-change, kind="stable")
        names = list(filter(self._misstates, schema.categories))
        names += [schema.names[each] for each in order if change[each] or self._misstates(schema.names[each])]
        names = names or [schema.names[each] for each in np.argsort(~schema.space.movable, kind="stable")]
        if self.lever is not None:
            names.insert(0, schema.names[self.lever])
        return [
            [label(name), *(self._cell(stage, name) for stage in STAGES)]
            for name in list(dict.fromkeys(names))[:_LISTED_FEATURES]
        ]

    def _aim(self, lever: int) -> str:
        """What they thought that they needed, and how that compares with the rule."""
        record, p, believed, told = self.record, self.parameters, self.believed, self.told
        name, switches = label(self.schema.names[lever]), record.people.switches
        switched = switches is not None and (switches[0, self.index] != AS_IS).any()
        short, truly = (
            record.message.lacking(each, record.first.people, Index(0, self.index))
            for each in (believed, told)
        )
        if short <= tolerance(believed, self.schema):
            right = self.row["accepted_before"] or self._is_knocked_out(record.first.people)
            sentence = f"That they were past the line{'' if right else ', which they were not'}."
        elif record.message.account.bins is not None:
            # A card's weights say nothing of where a bin ends.
            thought, true = number(float(short)), number(float(truly))
            verdict = ", which was right" if thought == true else f"; they really lacked {true}"
            sentence = f"That they lacked {thought} points{'' if p.capacity else verdict}."
        elif believed.directed:
            sentence = f"That a nearby accepted profile showed the way in, mostly through {name}."
        elif switched or not believed.weights[lever]:
            sentence = "That their score fell short."  # with a false category, no one figure says by how much
        else:
            sentence = self._needed(lever)
        if self.row["role"] == "perceiver" and len(self.schema.names) > 1 and record.message.shows_weights:
            given, due = (abs(each.weights[lever]) / np.abs(each.weights).sum() for each in (believed, told))
            sentence += f" They gave {name} {given:.0%} of the weight, where it has {due:.0%}."
        return sentence

    def _needed(self, lever: int) -> str:
        """What one figure had to be, beside the others as finally reported, so it agrees with the result."""
        people, linear, schema = self.record.people, self.record.rule.linear, self.schema
        name, value = schema.names[lever], people.values(people.reported)[0, self.index, lever]
        low, high = schema.features[name].bounds

        def demand(weight: float, gap: float) -> str:
            bound = value + gap / weight * schema.unit[lever]
            if not low <= bound <= high and not np.isclose(bound, value):
                return "could not get them in" if gap > 0 else "could be anything"
            return f"had to {'reach' if weight > 0 else 'fall to'} {number(bound)}"

        thought = demand(self.believed.weights[lever], float(self.believed.shortfall(self.report)))
        opening = f"That {label(name)} {thought}"
        if len(schema.features) > 1:
            opening += ", given their other figures"
        if linear is None:
            return f"{opening}. That was a guess at a rule that is not a straight line."
        weight, gap = self._own(linear.explain(people)).weights[lever], -self._score()
        if not weight:
            return f"{opening}; it really does not count."
        truth, really = demand(weight, gap), "in the end it" if self.parameters.capacity else "it really"
        # Rounding must not make a miss look like a hit.
        missed = gap > tolerance(self.believed, schema) and not self.row["accepted"]
        if missed and truth.endswith(f" {number(value)}"):
            return f"{opening}; {really} had to go a hair past what they report."
        return f"{opening}, which was right." if truth == thought else f"{opening}; {really} {truth}."

    def _why(self) -> str:
        """What decided, where it was not simply their own score."""
        people = self.record.people
        if self.row["caught"]:
            return ": the fake was caught"
        if self.row["accepted"]:
            return " on a false report" if self.row["gamed"] else ""
        if self._is_knocked_out(people):
            return ": a knock-out rule applies"
        if self.parameters.capacity and not self.parameters.lottery:
            if abs(self._score()) < _TIED:
                return ": they lost the draw for the last places"
            if self.record.first.rule.accepts(people, people.reported)[0, self.index]:
                return ": others moved, and the cutoff rose"
        return ""

    def _score(self) -> float:
        people = self.record.people
        return float(self.record.rule.score_of(people, people.reported)[0, self.index])

    def _is_knocked_out(self, people: People) -> bool:
        return bool(np.broadcast_to(people.reports_knocked_out, (1, people.count))[0, self.index])

    def _own(self, belief: Belief) -> Belief:
        """Theirs, of a belief that may be one for all."""
        weights, threshold = (
            each[0, min(self.index, each.shape[1] - 1)] for each in (belief.weights, belief.threshold)
        )
        return Belief(weights, threshold, belief.directed)

    def _misstates(self, name: Any) -> bool:
        return str(self.row[f"real_{name}"]) != str(self.row[f"reported_{name}"])

    def _cell(self, stage: str, name: Any) -> str:
        if stage == "reported" and self.schema.features[name].hidden:
            return "hidden"
        if pd.isna(value := self.row[f"{stage}_{name}"]):
            return "blank"
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        return number(float(value)) if is_number else label(value)
