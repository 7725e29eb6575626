"""What a tab is asked to simulate: a starting scenario, the visitor's changes and a seed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from gameable.core.cache import Cache
from gameable.model.presets import PRESETS
from gameable.model.scenario import Setup, prepare
from gameable.views.dashboard import limits

OWN_SCENARIO, UPLOAD = "scenario", "upload"
_OWN_WATCH = "See who gets in on a false report, and what detection or a stricter threshold changes."


@dataclass(frozen=True, eq=False)
class Plan:
    key: str  # a preset's name, `OWN_SCENARIO` or `UPLOAD`
    title: str
    base: Setup
    seed: int = 0
    changes: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of_preset(cls, name: str, seed: int = 0) -> Self:
        return cls(name, PRESETS[name].title, prepare(name), seed)

    @property
    def watch(self) -> str:
        preset = self.base.parameters.preset
        return PRESETS[preset].watch if preset else _OWN_WATCH

    @property
    def last_round(self) -> int:
        return max(limits.ROUNDS, self.base.parameters.rounds)

    @cached_property
    def setup(self) -> Setup:
        """Open-ended, as nobody knows yet how many rounds will be played."""
        return self.base.varied({**self.changes, "rounds": self.last_round})

    def changed(self, changes: Mapping[str, Any]) -> Self:
        return replace(self, changes={**self.changes, **changes})

    def detached(self) -> Self:
        """A copy with a cache of its own, for another tab or thread."""
        return replace(self, base=replace(self.base, cache=Cache()))

    def ending_at(self, rounds: int) -> Setup:
        """The scenario that gives the numbers shown after `rounds`, for another thread to run."""
        return self.detached().base.varied({**self.changes, "rounds": rounds})


def opening_plan(
    scenario: str | None = None, settings: Mapping[str, Any] | None = None, seed: int | None = None
) -> Plan:
    """The plan for what was named when the server was started."""
    setup = prepare(scenario, settings)
    preset, chosen_seed = setup.parameters.preset, setup.chosen_seed(seed)
    if preset and set(setup.settings) <= {"preset"}:
        return Plan(preset, PRESETS[preset].title, setup, chosen_seed)
    return Plan(OWN_SCENARIO, Path(scenario).name if scenario else "Your scenario", setup, chosen_seed)
