"""One response to the published rule, by the model's own agents, under a setting that is being tried."""

from dataclasses import dataclass, replace

import numpy as np

from gameable.batch.calibration.draws import Changes
from gameable.batch.later import first_rule
from gameable.core.cache import Cache
from gameable.core.parameters import ABOUT
from gameable.core.people.population import Arrivals, People
from gameable.core.rules.rule import Rule
from gameable.model.play import play
from gameable.model.scenario import Setup

_OF_THE_RULE = tuple(name for name, about in ABOUT.items() if about.places_rule)


@dataclass(frozen=True, eq=False)
class Published:
    """A scenario with the rule that it publishes under this seed."""

    setup: Setup
    rule: Rule
    seed: int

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
        moved = play(setup, seed, rule=self._rule_under(setup, changes, stretch), arrivals=own).people
        if same_units:
            return replace(moved, source=self.setup.source)
        real, fake = arrivals.start + (moved.real - own.start) / stretch, moved.fake / stretch
        return replace(moved, source=self.setup.source, arrivals=arrivals, real=real, fake=fake)

    def _rule_under(self, setup: Setup, changes: Changes, stretch: np.ndarray) -> Rule:
        changed = any(name.partition(".")[0] in _OF_THE_RULE for name in changes)
        return (None if changed else self.rule.in_other_units(stretch)) or first_rule(setup, self.seed)
