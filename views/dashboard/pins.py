"""A run that is kept, to compare the next one with."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from gameable.batch.run import Run
from gameable.core.parameters import ABOUT
from gameable.views.dashboard.controls import CONTROLS
from gameable.views.dashboard.live import LiveModel
from gameable.views.text import value_title


@dataclass(frozen=True, eq=False)
class Pin:
    title: str
    settings: dict[str, str]
    metrics: pd.DataFrame
    groups: pd.DataFrame

    @classmethod
    def of(cls, model: LiveModel) -> Self:
        result = Run(model)
        return cls(model.plan.title, _settings(model), result.metrics, result.groups)

    def round_beside(self, played: int) -> int:
        """The same round if the pinned run got that far, and else its last."""
        return min(played, len(self.metrics))

    def contrast(self, model: LiveModel) -> str:
        """How the run on show differs from this one."""
        now = _settings(model)
        changes = [f"{name} {was} → {now[name]}" for name, was in self.settings.items() if was != now[name]]
        if self.title != model.plan.title:
            changes = [self.title]
        what = "; ".join(changes) or "now change a setting to compare"
        return f"Pinned at round {self.round_beside(model.round)}: {what}"


def _settings(model: LiveModel) -> dict[str, str]:
    names = (name for name in CONTROLS if name != "rounds")
    return {
        **{ABOUT[name].title: value_title(getattr(model.parameters, name)) for name in names},
        "Seed": str(model.seed),
    }
