"""One response to the published rule, by the model's own agents, under a setting that is being tried."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gameable.batch.later import first_rule
from gameable.core.cache import Cache
from gameable.core.people.population import Arrivals, People, traits_of
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule
from gameable.core.streams import Streams
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup

_OF_THE_RULE = ("weights", "threshold", "cutoff", "threshold_shift", "holdout", "capacity")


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
        moved = _Trial(setup, self._rule_under(setup, changes, stretch), own, seed).played()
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


class _Trial(StrategicModel):
    """A model of the people and the rule that it is given, which stops once they have moved."""

    def __init__(self, setup: Setup, rule: Rule, arrivals: Arrivals, seed: int) -> None:
        self._published, self._arrivals = rule, arrivals
        parameters = setup.parameters.with_people(arrivals.start.shape[1])
        super().__init__(replace(setup, parameters=parameters).with_rule(rule), rng=seed)

    def _first_people(self, streams: Streams) -> People:
        source = self.setup.source
        return People.arriving(source, self._arrivals, traits_of(source, self.parameters, streams, 0))

    def played(self) -> People:
        try:
            if self.setup.mix.institution is not None:
                self.train()  # a user's may note things there that it needs later
            self.institution.rule = self._published
            self.classify()
            self.adapt()
            return self.crowd.people
        finally:
            # Models are full of cycles, so their arrays would otherwise wait for the garbage collector.
            vars(self.crowd).clear()
            self.__dict__.clear()
