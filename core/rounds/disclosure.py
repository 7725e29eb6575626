"""What people are told of the rule. To add a kind of explanation, list it in `_DISCLOSURES`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gameable.core.arrays import Index, Matrix, PerFeature, PerPerson
from gameable.core.beliefs.belief import Belief
from gameable.core.beliefs.peers import learned_from_peers
from gameable.core.moves.position import Position
from gameable.core.moves.switches import Offers
from gameable.core.parameters import Parameters
from gameable.core.people.population import People
from gameable.core.people.schema import Schema
from gameable.core.rounds.lies import EarlierLies, earlier_lies, offers_to
from gameable.core.rules.rule import Rule
from gameable.core.streams import Streams


@dataclass(frozen=True, eq=False)
class Message:
    """What each person is told, before any noise or bias of their own."""

    account: Belief
    shows_weights: bool = False  # only weights can be misjudged
    frozen: PerFeature | None = None  # the features that are not spoken of
    offers: Offers | None = None
    earlier_lies: EarlierLies | None = None  # None where the weights say what they are worth

    def lacking(self, belief: Belief, people: People, index: Index) -> PerPerson:
        """The score that some people believe their reports to lack, with any lies that still stand."""
        lies = self.earlier_lies
        if lies is None:
            return belief.shortfall(index.vectors(people.reported))
        return belief.shortfall(index.vectors(lies.features)) - index.values(lies.other_gain)

    def position(self, people: People, index: Index) -> Position:
        """Where some people stand, and what they know that they can do from there."""
        return people.position._replace(frozen=self.frozen, offers=self.offers).select(index.vectors)


class FirstDecision(NamedTuple):
    """A decision that is to be explained."""

    rule: Rule
    people: People
    accepted: PerPerson
    parameters: Parameters
    streams: Streams
    round: int
    neighbours: Any

    @property
    def may_act(self) -> PerPerson:
        return ~self.accepted | (not all(each.know_decision for each in self.parameters.variants()))

    @property
    def disclosed(self) -> Matrix:
        """Which inputs may be spoken of, in one row for everyone."""
        return np.array([[each.disclose for each in self.people.source.schema.features.values()]])


def disclose(first: FirstDecision) -> Message:
    return _DISCLOSURES[first.parameters.explanation](first)


def whole_truth(rule: Rule, people: People, needed: PerPerson) -> Message:
    """All that there is to know of the way in, for the `needed` people."""
    everything = np.ones((1, len(people.source.schema.features)), dtype=bool)
    return _about(everything, rule, people, needed, lambda frozen: rule.boundary(people, needed))


def _weights(first: FirstDecision) -> Message:
    return replace(_explained(first, first.disclosed), shows_weights=True)


def _counterfactual(first: FirstDecision) -> Message:
    rule, people = first.rule, first.people
    everyone = np.ones((1, people.count), dtype=bool)
    return _about(first.disclosed, rule, people, first.may_act, partial(rule.boundary, people, everyone))


def _reasons(first: FirstDecision) -> Message:
    """The inputs that cost a person most. They are taken to find out how far to go on those."""
    contributions = first.rule.contributions(first.people, first.may_act) * first.disclosed
    places = np.argsort(np.argsort(contributions, axis=-1, kind="stable"), axis=-1)
    against = contributions < -1e-9 * np.abs(contributions).max(axis=-1, keepdims=True)
    return _explained(first, (places < first.parameters.reasons) & against)


def _nothing(first: FirstDecision) -> Message:
    return _untold(first, Belief(np.zeros((1, 1, first.people.real.shape[-1])), np.zeros((1, 1))))


def _peers(first: FirstDecision) -> Message:
    people, count = first.people, first.parameters.peers
    random = first.streams.generator("peers", first.round)
    seen = _usable(first.disclosed, people.source.schema)[0]
    return _untold(
        first, learned_from_peers(people, first.accepted[0], seen, count, first.neighbours, random)
    )


_DISCLOSURES: dict[str, Callable[[FirstDecision], Message]] = {
    "weights": _weights,
    "counterfactual": _counterfactual,
    "reasons": _reasons,
    "none": _nothing,
    "peers": _peers,
}


def _untold(first: FirstDecision, belief: Belief) -> Message:
    """The lender says nothing of the score, but people still know the knock-outs."""
    if not first.people.source.schema.space.knockouts:
        return Message(belief)
    nothing = np.zeros_like(first.disclosed)
    return Message(belief, offers=offers_to(first.people, first.rule, belief, first.may_act[0], nothing))


def _explained(first: FirstDecision, named: Matrix) -> Message:
    rule, people = first.rule, first.people

    def account(frozen: PerFeature | None) -> Belief:
        return rule.explain(people) if frozen is None else rule.explain_without(people, frozen)

    return _about(named, rule, people, first.may_act, account)


def _about(
    named: Matrix,
    rule: Rule,
    people: People,
    needed: PerPerson,
    account: Callable[[PerFeature | None], Belief],
) -> Message:
    """A message on the `named` inputs alone: a row of them for each person, or one for all."""
    schema = people.source.schema
    shape = 1, people.count, len(schema.names)
    frozen = None if named.all() else np.broadcast_to(~_usable(named, schema), shape)
    told = account(frozen)
    return Message(
        told, False, frozen, offers_to(people, rule, told, needed[0], named), earlier_lies(people, rule, told)
    )


def _usable(named: Matrix, schema: Schema) -> Matrix:
    """The numeric features that the `named` inputs point to. To name a derived one is to name its parents."""
    inputs = list(schema.features)
    usable = named[:, [inputs.index(name) for name in schema.names]]
    if (formulas := schema.space.formulas) is not None:
        disclosed = np.array([schema.features[name].disclose for name in schema.names])
        families = {formulas.places[name]: list(formulas.ancestors(name)) for name in formulas.by_name}
        for place, ancestors in families.items():
            usable[:, ancestors] |= usable[:, [place]] & disclosed[ancestors]
        for place, ancestors in families.items():
            usable[:, place] |= usable[:, ancestors].any(axis=-1) & disclosed[place]
    return usable
