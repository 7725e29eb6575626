"""What a rule makes of lies that weights cannot value: the switches on offer, and lies that still stand."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, dot, per_feature, ratio
from gameable.core.beliefs.belief import Belief
from gameable.core.moves.space import ActionSpace
from gameable.core.moves.switches import AS_IS, Offers, Switch, within_limits
from gameable.core.people.frames import Cases
from gameable.core.people.population import People
from gameable.core.rules.rule import Rule

_CASES_AT_ONCE = 100_000


class EarlierLies(NamedTuple):
    """Reports with lies from an earlier round, valued at the score that those really earn."""

    features: PerFeature  # the part that weights can value, and so misjudge
    other_gain: PerPerson


def earlier_lies(people: People, rule: Rule, told: Belief) -> EarlierLies | None:
    if people.honest:
        return None
    if (fake := rule.fake_as_weighed(people)) is not None:
        fake = _unswitched(fake, people)
        gained = rule.score_of(people, people.reported) - rule.score_of(people, people.real)
        return EarlierLies(people.real + fake, gained - dot(rule.explain(people).weights, fake))
    if people.switches is None:
        return None
    features = people.real + _unswitched(people.reported - people.real, people)
    return EarlierLies(features, _scale(people, rule, told) * _gained_by_switches(people, rule))


def offers_to(people: People, rule: Rule, told: Belief, needed: Column, named: Matrix) -> Offers | None:
    """Each `needed` person's best option of each switch. They know what it gains only if it is `named`.

    An option that clears a knock-out comes first, and one that would trip another is never taken.
    """
    schema = people.source.schema
    switches, inputs = schema.space.switches, list(schema.features)
    if not switches:
        return None
    shape = people.count, len(switches)
    best = Offers(np.zeros(shape), np.full(shape, AS_IS), np.zeros(shape, dtype=bool))
    cases, now = Cases.of_people(people, people.real), np.zeros(people.count)
    if needed.any():
        now[needed] = rule.score(cases.take(needed))
    failed = cases.failed_knockouts()
    for place, switch in enumerate(switches):
        known = np.asarray(needed & named[:, [inputs.index(each) for each in switch.names]].any(axis=-1))
        asking = np.flatnonzero(known | (needed & failed.any(axis=-1)))
        options = np.append(options_of(switch, rule, schema.space), np.nan)
        for who, what, scores, still in tried_options(rule, cases, asking, place, options):
            gained = scores - now[who]
            clears = np.asarray((failed[who] & ~still).any(axis=-1))
            trips = (still & ~failed[who]).any(axis=-1)
            useful = ~trips & (clears | (known[who] & (gained > 1e-12 * np.abs(now[who]))))
            # The last write stands, so the best comes last; of equals, the first option.
            order = np.lexsort((-np.arange(len(who)), gained, clears))
            order = order[useful[order]]
            for whole, part in zip(best, (gained * known[who], what, clears), strict=True):
                whole[who[order], place] = part[order]
    return Offers(best.gains * per_feature(_scale(people, rule, told)), best.options[None], best.clears[None])


def _scale(people: People, rule: Rule, told: Belief) -> PerPerson:
    """An explanation may have its own scale, so a switch counts as the share of the true gap it closes."""
    if rule.linear is not None:
        return np.ones((1, 1))
    believed, true = told.shortfall(people.real), -rule.score_of(people, people.real)
    return np.where((believed > 0) & (true > 0), ratio(believed, true, 1.0), 1.0)


def one_switch(cases: Cases, place: int, told: Column) -> Matrix:
    """A move's `switches` for cases that tell these values in one switch, and leave the others."""
    count = len(cases.source.schema.space.switches)
    return np.where(np.arange(count) == place, per_feature(told), AS_IS)


def _switched(cases: Cases, place: int, told: Column) -> Cases:
    return cases.changed(cases.values, one_switch(cases, place, told))


def is_blank(cases: Cases, switch: Switch) -> Column:
    if switch.places:
        return np.isnan(cases.values[:, switch.places[0]])
    assert cases.source.table is not None  # only a table has categories
    return cases.source.table[switch.names[0]].isna().to_numpy()[cases.rows]


def _unswitched(fake: PerFeature, people: People) -> PerFeature:
    """The `fake`, which is changed in place, without what it holds for fields that are switched."""
    if people.switches is not None:
        for place, switch in enumerate(people.source.schema.space.switches):
            fake[..., list(switch.places)] *= people.switches[..., [place]] == AS_IS
    return fake


def _gained_by_switches(people: People, rule: Rule) -> PerPerson:
    """The sum of what each standing switch gains alone, which is how people reckoned when they chose them."""
    assert people.switches is not None
    cases, switches, gained = Cases.of_people(people, people.real), people.switches[0], np.zeros(people.count)
    for place in np.flatnonzero((switches != AS_IS).any(axis=0)).tolist():
        who = np.flatnonzero(switches[:, place] != AS_IS)
        asked = cases.take(who)
        gained[who] += rule.score(_switched(asked, place, switches[who, place])) - rule.score(asked)
    return gained[None]


def options_of(switch: Switch, rule: Rule, space: ActionSpace) -> Column:
    """The values to try. A blank number may also be filled with any at which the rule steps."""
    if not (switch.places and switch.fills):
        return switch.options
    name = switch.names[0]
    return within_limits(np.append(switch.options, rule.notable_values(name)), space.features[name])


def tried_options(
    rule: Rule, cases: Cases, asking: Column, place: int, options: Column
) -> Iterator[tuple[Column, Column, Column, Matrix]]:
    """Batches of every pair of a person who is `asking` and an option of one switch that is open to them.

    Each has the people, the options, the scores and the failed knock-outs. A person is in one batch only.
    """
    switch = cases.source.schema.space.switches[place]
    for some in np.array_split(asking, 1 + len(asking) * len(options) // _CASES_AT_ONCE):
        own = cases.take(some)
        blank = is_blank(own, switch)
        option, who = np.nonzero([switch.permitted(each, own.values, blank) for each in options])
        if who.size:
            told = _switched(own.take(who), place, options[option])
            yield some[who], options[option], rule.score(told), told.failed_knockouts()
