"""What people are told of the rule. To add a kind of explanation, list it in `_DISCLOSURES`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gameable.core.arrays import Column, Index, Matrix, PerFeature, PerPerson, dot, per_feature, ratio
from gameable.core.beliefs import Belief
from gameable.core.moves.move import Position
from gameable.core.moves.switches import AS_IS, Switch, within_limits
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases
from gameable.core.people.population import People
from gameable.core.people.schema import Schema
from gameable.core.rounds.peers import learned_from_peers
from gameable.core.rules.card.rule import PointsRule
from gameable.core.rules.rule import Rule
from gameable.core.solvers.caution import BestResponse
from gameable.core.streams import Streams

_CASES_AT_ONCE = 200_000


class Standing(NamedTuple):
    """Reports whose earlier lies are not worth weights·fake, put in the terms of weights."""

    features: PerFeature
    switched: PerPerson  # the score that switches add, which nobody misjudges


@dataclass(frozen=True, eq=False)
class Message:
    """What each person is told, before any noise or bias of their own."""

    account: Belief
    best_response: BestResponse = Belief.way_in  # as the rule supplies it
    linear: bool = True  # whether that is the best response to the account's weights
    shows_weights: bool = False  # only weights can be misjudged
    frozen: PerFeature | None = None  # the features that are not spoken of
    switch_gains: PerFeature | None = None  # as in `Position`
    switch_options: PerFeature | None = None
    standing: Standing | None = None

    def lacking(self, belief: Belief, people: People, index: Index) -> PerPerson:
        """The score that some people believe their reports to lack, with any lies that still stand."""
        if self.standing is None:
            return belief.shortfall(index.vectors(people.reported))
        return belief.shortfall(index.vectors(self.standing.features)) - index.values(self.standing.switched)

    def position(self, people: People, index: Index) -> Position:
        """Where some people stand, and what they know that they can do from there."""
        known = people.position._replace(
            frozen=self.frozen, switch_gains=self.switch_gains, switch_options=self.switch_options
        )
        return known.select(index.vectors)


class Occasion(NamedTuple):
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


def disclose(occasion: Occasion) -> Message:
    return _DISCLOSURES[occasion.parameters.explanation](occasion)


def whole_truth(rule: Rule, people: People, needed: PerPerson) -> Message:
    """All that there is to know of the way in, for the `needed` people."""
    everything = np.ones((1, len(people.source.schema.features)), dtype=bool)
    return _about(everything, rule, people, needed, lambda frozen: rule.boundary(people, needed))


def _weights(occasion: Occasion) -> Message:
    return replace(_explained(occasion, occasion.disclosed), shows_weights=True)


def _counterfactual(occasion: Occasion) -> Message:
    rule, people = occasion.rule, occasion.people
    everyone = np.ones((1, people.count), dtype=bool)
    return _about(
        occasion.disclosed,
        rule,
        people,
        occasion.may_act,
        lambda frozen: rule.boundary(people, everyone, frozen),
    )


def _reasons(occasion: Occasion) -> Message:
    """The inputs that cost a person most. They are taken to find out how far to go on those."""
    contributions = occasion.rule.contributions(occasion.people, occasion.may_act) * occasion.disclosed
    places = np.argsort(np.argsort(contributions, axis=-1, kind="stable"), axis=-1)
    against = contributions < -1e-9 * np.abs(contributions).max(axis=-1, keepdims=True)
    return _explained(occasion, (places < occasion.parameters.reasons) & against)


def _nothing(occasion: Occasion) -> Message:
    return Message(Belief(np.zeros((1, 1, occasion.people.real.shape[-1])), np.zeros((1, 1))))


def _peers(occasion: Occasion) -> Message:
    people, count = occasion.people, occasion.parameters.peers
    random = occasion.streams.generator("peers", occasion.round)
    seen = _usable(occasion.disclosed, people.source.schema)[0]
    return Message(learned_from_peers(people, occasion.accepted[0], seen, count, occasion.neighbours, random))


_DISCLOSURES: dict[str, Callable[[Occasion], Message]] = {
    "weights": _weights,
    "counterfactual": _counterfactual,
    "reasons": _reasons,
    "none": _nothing,
    "peers": _peers,
}


def _explained(occasion: Occasion, named: Matrix) -> Message:
    rule, people = occasion.rule, occasion.people

    def account(frozen: PerFeature | None) -> Belief:
        return rule.explain(people) if frozen is None else rule.explain_without(people, frozen)

    return _about(named, rule, people, occasion.may_act, account)


def _about(
    named: Matrix,
    rule: Rule,
    people: People,
    needed: PerPerson,
    account: Callable[[PerFeature | None], Belief],
) -> Message:
    """A message on the `named` inputs alone: a row of them for each person, or one for all."""
    schema = people.source.schema
    frozen = (
        None
        if named.all()
        else np.broadcast_to(~_usable(named, schema), (1, people.count, len(schema.names)))
    )
    linear, standing = rule.linear is not None, _standing(rule, people)
    message = Message(account(frozen), rule.best_response, linear, frozen=frozen, standing=standing)
    if not schema.limits.switches:
        return message
    gains, options = _best_options(rule, people, needed[0], named)
    if rule.linear is None:
        # The account has a scale of its own, so a switch counts as the share of the true gap that it closes.
        told, true = message.account.shortfall(people.real), -rule.lead(people, people.real)
        scale = np.where((told > 0) & (true > 0), ratio(told, true, 1.0), 1.0)
        gains = gains * per_feature(scale)[0]
        if standing is None and people.switches is not None:
            features = people.real + _unswitched(people.reported - people.real, people)
            message = replace(message, standing=Standing(features, scale * _gained_by_switches(rule, people)))
    return replace(message, switch_gains=gains[None], switch_options=options[None])


def _standing(rule: Rule, people: People) -> Standing | None:
    """Under a linear rule or a points table; None where the weights say what earlier lies are worth."""
    if isinstance(rule, PointsRule) and not people.honest:
        fake = rule.fake_as_weighed(people)
    elif rule.linear is not None and people.switches is not None:
        fake = people.reported - people.real
    else:
        return None
    fake = _unswitched(fake, people)
    gained = rule.lead(people, people.reported) - rule.lead(people, people.real)
    return Standing(people.real + fake, gained - dot(rule.explain(people).weights, fake))


def _unswitched(fake: PerFeature, people: People) -> PerFeature:
    """The `fake`, which is changed in place, without what it holds for fields that are switched."""
    if people.switches is not None:
        for place, switch in enumerate(people.source.schema.limits.switches):
            fake[..., list(switch.places)] *= people.switches[..., [place]] == AS_IS
    return fake


def _gained_by_switches(rule: Rule, people: People) -> PerPerson:
    """The sum of what each standing switch gains alone, which is how people reckoned when they chose them."""
    assert people.switches is not None
    cases, switches, gained = Cases.of(people, people.real), people.switches[0], np.zeros(people.count)
    for place in np.flatnonzero((switches != AS_IS).any(axis=0)):
        who = np.flatnonzero(switches[:, place] != AS_IS)
        asked, told = cases.take(who), np.where(np.arange(switches.shape[1]) == place, switches[who], AS_IS)
        gained[who] += rule.score(asked.changed(asked.values, told)) - rule.score(asked)
    return gained[None]


def _usable(named: Matrix, schema: Schema) -> Matrix:
    """The numeric features that the `named` inputs point to. To name a derived one is to name its parents."""
    inputs = list(schema.features)
    usable = named[:, [inputs.index(name) for name in schema.names]]
    if (formulas := schema.formulas) is not None:
        disclosed = np.array([schema.features[name].disclose for name in schema.names])
        families = {formulas.places[name]: list(formulas.ancestors(name)) for name in formulas.by_name}
        for place, ancestors in families.items():
            usable[:, ancestors] |= usable[:, [place]] & disclosed[ancestors]
        for place, ancestors in families.items():
            usable[:, place] |= usable[:, ancestors].any(axis=-1) & disclosed[place]
    return usable


def _best_options(rule: Rule, people: People, needed: Column, named: Matrix) -> tuple[Matrix, Matrix]:
    """For each person and switch, the greatest gain in score on offer and the option that brings it."""
    schema = people.source.schema
    switches, inputs = schema.limits.switches, list(schema.features)
    gains, options = np.zeros((people.count, len(switches))), np.full((people.count, len(switches)), AS_IS)
    if not needed.any():
        return gains, options
    cases, now = Cases.of(people, people.real), np.zeros(people.count)
    now[needed] = rule.score(cases.take(needed))
    for place, switch in enumerate(switches):
        who, what = _offers(
            switch, rule, cases, needed & named[:, [inputs.index(each) for each in switch.names]].any(axis=-1)
        )
        if not who.size:
            continue
        gained = np.zeros(len(who))
        for start in range(0, len(who), _CASES_AT_ONCE):
            part = slice(start, start + _CASES_AT_ONCE)
            told = np.where(np.arange(len(switches)) == place, per_feature(what[part]), AS_IS)
            asked = cases.take(who[part])
            gained[part] = rule.score(asked.changed(asked.values, told)) - now[who[part]]
        # The last write stands, so the best comes last; of equals, the first option.
        order = np.lexsort((-np.arange(len(who)), gained))
        order = order[gained[order] > 1e-12 * np.abs(now[who[order]])]
        gains[who[order], place], options[who[order], place] = gained[order], what[order]
    return gains, options


def _offers(switch: Switch, rule: Rule, cases: Cases, asking: Column) -> tuple[Column, Column]:
    """Every pair of a person and an option that is open to them."""
    source, name, offered = cases.source, switch.names[0], switch.options
    assert source.table is not None  # only a table has switches
    if switch.places:
        blank: Column = np.isnan(cases.values[:, switch.places[0]])
        if switch.fills:
            offered = within_limits(
                np.append(offered, rule.notable_values(name)), source.schema.features[name]
            )
    else:
        blank = source.table[name].isna().to_numpy()[cases.rows]
    offered = np.append(offered, np.nan)
    option, who = np.nonzero([asking & switch.permitted(each, cases.values, blank) for each in offered])
    return who, offered[option]
