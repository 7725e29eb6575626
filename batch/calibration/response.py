"""One response to the published rule, by the model's own agents, under a setting that is being tried."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gameable.batch.later import first_rule
from gameable.core.cache import Cache
from gameable.core.parameters import ABOUT
from gameable.core.people.population import Arrivals, People
from gameable.core.rules.linear import LinearRule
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
            and self.rule.linear is not None
            and p.explanation in ("weights", "none")
            and all(each.know_decision for each in p.variants())
            and not (p.network is not None or p.capacity or p.lottery)
            and not any(name.partition(".")[0] in (*_OF_THE_RULE, "lottery") for name in fitted)
        )

    def response(self, changes: Mapping[str, Any], arrivals: Arrivals, seed: int) -> People:
        """These people once they have moved. Both are in this scenario's coordinates, whatever `changes`."""
        # With a cache of its own, a table that is read again in other units is not kept.
        setup = replace(self.setup, cache=Cache()).varied(changes)
        stretch = self.setup.source.schema.unit / setup.source.schema.unit
        same_units = bool((stretch == 1).all())
        own = arrivals if same_units else replace(arrivals, start=arrivals.start * stretch)
        moved = play(setup, seed, rule=self._rule_under(setup, changes, stretch), arrivals=own).people
        if same_units:
            return replace(moved, source=self.setup.source)
        real, fake = arrivals.start + (moved.real - own.start) / stretch, moved.fake / stretch
        return replace(moved, source=self.setup.source, arrivals=arrivals, real=real, fake=fake)

    def _rule_under(self, setup: Setup, changes: Mapping[str, Any], stretch: np.ndarray) -> Rule:
        if not any(name.partition(".")[0] in _OF_THE_RULE for name in changes):
            if (stretch == 1).all():
                return self.rule
            if isinstance(self.rule, LinearRule):
                return replace(self.rule, weights=self.rule.weights / stretch)
        return first_rule(setup, self.seed)
