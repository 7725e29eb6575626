"""What a picture of people's moves should show, whoever draws it, and slices through the rule behind it."""

from dataclasses import replace

import numpy as np

from gameable.core.arrays import Column, Matrix
from gameable.core.norms import L2
from gameable.core.people.population import People
from gameable.core.rules.rule import Rule
from gameable.views import style

# Under the paper's detection nearly every improver fakes a little too, so "both" would say nothing.
MOVE_KINDS = [
    ("Stayed", style.SILVER),  # which differs from every colour in lightness too
    ("Improved", style.BLUE),
    ("Mostly improved", style.SKY),
    ("Mostly faked", style.ORANGE),
    ("Faked", style.VERMILION),
]
_LONG_MOVE = 0.95  # a quantile
_REACH = 1.5  # in long moves


def mesh(across: Column, up: Column) -> Matrix:
    """Every pair, as rows, with `across` running fastest."""
    return np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)


def copies(person: People, columns: list[int], points: Matrix) -> People:
    """Honest copies of `person` as reported, who have the `points`, in the user's units, in `columns`."""
    schema = person.source.schema
    real = np.repeat(person.reported, len(points), axis=1)
    real[0][:, columns] = (points - schema.center[columns]) / schema.unit[columns]
    return replace(person.only(np.zeros(len(points), dtype=int)), real=real, fake=np.zeros_like(person.real))


def surplus(rule: Rule, person: People, columns: list[int], points: Matrix, seen: Matrix) -> Column:
    """Positive where the `copies` are accepted. `seen` has a row of those columns for each real person."""
    if rule.linear is not None:
        probes = copies(person, columns, points)
        return -rule.linear.explain(probes).shortfall(probes.real)[0]
    # A user's model may fail on values that nobody could have.
    points = np.where(person.source.schema.space.step[columns] > 0, np.rint(points), points)
    probes = copies(person, columns, np.clip(points, np.nanmin(seen, axis=0), np.nanmax(seen, axis=0)))
    return rule.accepts(probes, probes.real)[0] - 0.5


def move_kinds(people: People) -> Column:
    """Each person's place in `MOVE_KINDS`, over all rounds so far, since few still move in a late one."""
    # A feature that nobody can improve may still change, as a score does with a loan.
    change = (people.real - people.arrivals.start) * people.source.schema.space.improvable
    improved, faked = L2.length(change)[0], L2.length(people.fake)[0]
    for length in people.source.schema.space.replaced_inputs(people.lie).values():
        faked = L2.joined(faked, length[0])  # a false category has no coordinate
    kinds = improved + faked == 0, faked == 0, improved >= faked, improved > 0
    return np.select(np.broadcast_arrays(*kinds), [0, 1, 2, 3], 4)


def telling_features(people: People, rule: Rule) -> list[int]:
    """The two features that were changed most; failing that, those that could be, and weigh most."""
    schema = people.source.schema
    spread = schema.spread / schema.unit
    moved = np.abs(people.reported - people.arrivals.start)[0].sum(axis=0) / spread
    weight = np.zeros_like(moved) if rule.linear is None else np.abs(rule.linear.weights.ravel()) * spread
    return sorted(np.lexsort((-weight, ~schema.space.movable, -moved))[:2].tolist())


def near_threshold(start: Column, end: Column) -> tuple[float, float] | None:
    """The range of scores in which moves can be seen, where 0 is the threshold. None if no score changed.

    Imitators far below it shuffle a little, so it is measured in moves and does not take in every mover.
    """
    moved = start != end
    if not moved.any():
        return None
    start, end = start[moved], end[moved]
    reach = _REACH * np.quantile(np.abs(end - start), _LONG_MOVE)
    places = np.concatenate([start, end])
    near = places[np.abs(places) <= reach]
    if near.size < places.size / 4:  # few get anywhere near it
        near = places
    low, high = np.quantile(near, [0.01, 0.99])
    low, high = min(low, 0), max(high, 0)
    return float(low - 0.05 * (high - low)), float(max(high + 0.05 * (high - low), -0.25 * low))
