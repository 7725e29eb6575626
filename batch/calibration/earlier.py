"""The scenario's people, and their response to its first rule under a setting that is being tried."""

from dataclasses import replace

import numpy as np

from gameable.batch.calibration.draws import Changes
from gameable.batch.later import first_rule
from gameable.batch.later.scored import earlier_people, row_weights
from gameable.core import counting
from gameable.core.arrays import Column, PerFeature
from gameable.core.cache import Cache
from gameable.core.parameters import ABOUT
from gameable.core.people.population import Arrivals, People
from gameable.core.rules.rule import Rule
from gameable.model.play import play
from gameable.model.scenario import Setup

_OF_THE_RULE = tuple(name for name, about in ABOUT.items() if about.places_rule)
ROUNDING = 1e-7  # someone who aims at the cutoff may land this far below it
_KNOCKED_OUT = -0.5  # the highest score that stands for someone whom a knock-out declines


class Earlier:
    def __init__(self, setup: Setup, rule: Rule, seed: int) -> None:
        size, p = setup.source.size, setup.parameters
        # A later table can be paired with any row, also where the scenario plays a sample.
        if setup.source.table is not None and p.n_people != size:
            setup = setup.varied({"n_people": size, "capacity": p.with_people(size).capacity})
        self.setup, self.rule, self.seed, self.people = setup, rule, seed, earlier_people(setup, seed)
        self.weight = row_weights(self.people.arrivals)
        score = rule.score_of(self.people, self.people.reported)[0]
        score = np.clip(score, *counting.quantile(score, [0.01, 0.99], self.weight))
        self.scale = float(np.sqrt(np.cov(score, aweights=self.weight, ddof=0))) or 1.0
        self.score = self.scored(self.people)

    def scored(self, people: People, features: PerFeature | None = None) -> Column:
        """In standard deviations past the cutoff, by default as reported. Its sign is the whole decision."""
        features = people.reported if features is None else features
        score = self.rule.score_of(people, features)[0] / self.scale + ROUNDING
        return np.where(people.knocked_out(features)[0], np.minimum(score, _KNOCKED_OUT), score)

    def gaps(self, *, to_move: bool) -> Column:
        """How far each of the rejected is from the boundary: straight, or by the features that can move."""
        steepness = np.asarray(self.rule.steepness).item() or 1.0
        if to_move and (linear := self.rule.linear):
            steepness = np.linalg.norm(linear.weights * self.setup.source.schema.space.movable) or steepness
        return -self.score[self.score < 0] * self.scale / steepness

    def only_the_rejected_matter(self, fitted: list[str]) -> bool:
        """Whether the accepted neither act nor bear on what anyone else does."""
        p = self.setup.parameters
        return (
            self.setup.mix.built_in
            and self.rule.additive
            and p.explanation in ("weights", "none")
            and all(each.know_decision for each in p.variants())
            and not (p.network is not None or p.capacity or p.lottery)
            and not any(name.partition(".")[0] in (*_OF_THE_RULE, "lottery") for name in fitted)
        )

    def response(self, changes: Changes | None, arrivals: Arrivals, seed: int) -> People:
        """These people once they have moved, in this scenario's coordinates. Under None, nobody moves."""
        if changes is None:
            return People.arriving(self.setup.source, arrivals)
        # With a cache of its own, a table that is read again in other units is not kept.
        setup = replace(self.setup, cache=Cache()).varied(changes)
        stretch = self.setup.source.schema.unit / setup.source.schema.unit
        same_units = bool((stretch == 1).all())
        # Nobody acts on their outcome, so those that are unknown need not be drawn.
        own = replace(arrivals, start=arrivals.start if same_units else arrivals.start * stretch, known=None)
        moves_rule = any(name.partition(".")[0] in _OF_THE_RULE for name in changes)
        rule = (None if moves_rule else self.rule.in_other_units(stretch)) or first_rule(setup, self.seed)
        moved = play(setup, seed, rule=rule, arrivals=own).people
        if same_units:
            return replace(moved, source=self.setup.source)
        real, fake = arrivals.start + (moved.real - own.start) / stretch, moved.fake / stretch
        return replace(moved, source=self.setup.source, arrivals=arrivals, real=real, fake=fake)
