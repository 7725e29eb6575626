"""Policies played under behaviours, all to the same people with the same luck."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from gameable.batch.calibration.draws import Changes
from gameable.batch.compare.ledger import Ledger, combined, ledger_of
from gameable.core.arrays import Column
from gameable.core.parameters import Parameters
from gameable.core.rules.rule import Rule
from gameable.model.play import play_rounds
from gameable.model.scenario import Setup

Policy = Changes  # what the lender does differently
Behaviour = Callable[[Parameters], Changes]  # how people differ, given their group's and the draw's values


@dataclass(eq=False)
class Comparison:
    """The scenario's own policy, and any other beside it.

    A ledger's `_before` columns are a policy's first day, when nobody has responded yet.
    """

    setup: Setup
    seeds: Sequence[int]  # a ledger holds each person's mean over these
    applicants: float  # totals are scaled to so many
    draws: Sequence[Changes] = ({},)  # of a calibration; a ledger has a row for each
    counted: Column | None = None  # who is in a ledger; by default everyone
    with_outcomes: bool = True  # or else figures that rest on outcomes are NaN
    on_play: Callable[[], None] = lambda: None

    @cached_property
    def current(self) -> Ledger:
        return self._played({})

    def ledger(self, policy: Policy, behaviour: Behaviour | None = None, rule: Rule | None = None) -> Ledger:
        """A `rule` is published in place of the scenario's own."""
        # Asking for the present value of a drawn parameter leaves it to the draws.
        policy = departures(self.setup, policy)
        return self._played(policy, behaviour, rule) if policy or behaviour or rule else self.current

    @cached_property
    def _setups(self) -> list[Setup]:
        return [with_changes(self.setup, draw) for draw in self.draws]

    def _played(self, policy: Policy, behaviour: Behaviour | None = None, rule: Rule | None = None) -> Ledger:
        self.on_play()
        by_draw = []
        for drawn in self._setups:
            setup = with_changes(drawn, {**(in_every_group(behaviour, drawn) if behaviour else {}), **policy})
            by_draw.append([ledger_of(play_rounds(setup, seed, rule=rule)) for seed in self.seeds])
        ledger = replace(combined(by_draw), applicants=self.applicants)
        ledger = ledger if self.with_outcomes else ledger.without_outcomes()
        return ledger if self.counted is None else ledger.only(self.counted)


def everyone(**changes: Any) -> Behaviour:
    """The same behaviour in every group and draw, such as `everyone(responsive_share=0.05)`."""
    return lambda _: changes


def in_every_group(behaviour: Behaviour, setup: Setup) -> Changes:
    """The behaviour as changes that also reach the groups with parameters of their own."""
    p = setup.parameters
    common, groups = behaviour(p), {}
    for group, overrides in (p.groups or {}).items():
        own = behaviour(p.for_group(group))
        groups[group] = overrides | {
            name: value for name, value in own.items() if name in overrides or value != common[name]
        }
    return {**common, "groups": groups} if groups else common


def present_value(setup: Setup, lever: str) -> Any:
    """Of a parameter, or of a feature's setting."""
    table, _, rest = lever.partition(".")
    if table != "features" or not rest:
        return getattr(setup.parameters, lever, None)
    column, _, key = rest.rpartition(".")
    features = {str(name): each for name, each in setup.source.schema.features.items()}
    return getattr(features.get(column), key, None)


def departures(setup: Setup, policy: Policy) -> dict[str, Any]:
    """The part of a policy that differs from the scenario's."""

    def is_present(lever: str, value: Any) -> bool:
        present = present_value(setup, lever)
        return value == present if isinstance(present, str | int | float) else value is present

    return {lever: value for lever, value in policy.items() if not is_present(lever, value)}


def with_changes(setup: Setup, changes: Changes) -> Setup:
    if any(name.startswith("features.") for name in changes):
        # Naming the features spares inferring them from the table again.
        changes = {"features": setup.parameters.features, "guessed": [], **changes}
    return setup.varied(changes)
