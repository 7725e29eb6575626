"""A scenario that has been checked and made ready to run, any number of times."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gameable.agents.casting import Cast
from gameable.core.errors import IdleParameterWarning, InputError, near_name_hint
from gameable.core.memo import Memo
from gameable.core.parameters import ABOUT, Parameters
from gameable.core.population import Source
from gameable.core.rules import Rule
from gameable.core.streams import checked_seed
from gameable.core.validation import idle_reason, validated
from gameable.data.scenarios import Scenario, read_scenario, with_files_loaded
from gameable.model.origins import Origin, data_key, load_table, origin_key, origin_of
from gameable.model.presets import PRESETS
from gameable.model.resolution import resolved
from gameable.model.settings import layered, preset_settings, undotted

_IN_SAMPLE = (
    "The rule is tuned on the people whom it then judges, so its utility is optimistic. "
    "Set holdout=0.3 to measure it on people it was not fitted to."
)
_OF_IMITATION = ("imitation", "network", "network_degree", "homophily")
_DEFAULTS = {name: field.default for name, field in Parameters.model_fields.items()}


@dataclass(frozen=True, eq=False)
class Setup:
    settings: Mapping[str, Any]  # as the user gave them
    parameters: Parameters  # complete, with names spelt as in the table
    origin: Origin
    cast: Cast
    memo: Memo  # shared with every `varied` copy
    seed: int | None = None  # the scenario file's own
    first_rule: Rule | None = None  # takes the place of the first fit; see `with_rule`

    @property
    def source(self) -> Source:
        return self.origin.source

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided in reading the table, which settings have no effect, and any caution."""
        in_sample = self.parameters.anticipates and not self.parameters.holdout
        return (*self.origin.notes, *self.idle.values(), *([_IN_SAMPLE] if in_sample else []))

    @cached_property
    def idle(self) -> dict[str, str]:
        """A sentence for each parameter that was changed but can have no effect."""
        p, usual = self.parameters, {**_DEFAULTS, **preset_settings(self.settings)}
        changed = [
            name for name in ABOUT if name in self.settings and _differs(getattr(p, name), usual[name])
        ]
        reasons = {name: self.idle_reason(name) for name in changed}
        for group, overrides in (p.groups or {}).items():
            alone = p.for_group(group).model_copy(update={"groups": None})
            reasons |= {f"groups.{group}.{name}": idle_reason(name, alone) for name in overrides}
        if unused := self.cast.unused(p):
            first_mover = unused.role == "first_mover"
            mend = "lower imitator_share or perceiver_share" if first_mover else f"raise {unused.role}_share"
            reasons["agent_classes"] = f"nobody has the role of {unused.__name__}; {mend}"
        return {name: f"{name} has no effect here: {why}." for name, why in reasons.items() if why}

    def idle_reason(self, name: str) -> str | None:
        """Why a parameter has no effect: its declared needs, and what only the whole population shows."""
        p = self.parameters
        if name == "population_seed" and self.source.table is not None and p.n_people == self.source.size:
            return "it matters only when `n_people` takes a sample of the table"
        if (reason := idle_reason(name, p)) or not self.cast.built_in:
            return reason
        if name in _OF_IMITATION and all(each.imitator_share == 1 for each in p.variants()):
            return "everyone is an imitator, so there is nobody to imitate"
        if p.anticipates:
            return None  # the settings below choose how the rule is searched for
        if name == "imitator_share" and "perceiver_share" in preset_settings(self.settings):
            return None  # imitators take the places of the preset's perceivers
        if name == "imitator_share" and not any(each.imitation for each in p.variants()):
            return "it matters only when `imitation` is above 0"
        of_moves = name in _OF_IMITATION or (ABOUT[name].per_group and name != "benefit")
        return "no feature can change" if of_moves and not self.source.schema.limits.movable.any() else None

    def varied(self, changes: Mapping[str, Any]) -> "Setup":
        """This scenario with `changes`, sharing the table, populations and first fits where it can."""
        if not changes:
            return self
        setup = _assembled(layered(self.settings, with_files_loaded(dict(changes))), self.seed, self)
        return setup if self.first_rule is None else setup.with_rule(self.first_rule)

    def with_rule(self, rule: Rule) -> "Setup":
        """This scenario with an Institution's `learned` rule in place of the first fit, here and when varied.

        A sample of a table can then be judged by the rule of the whole table.
        """
        return replace(self, first_rule=rule)

    def chosen_seed(self, given: int | None) -> int:
        """The seed given, or else the scenario file's, or else 0."""
        return checked_seed((self.seed or 0) if given is None else given)

    def warn_of_idle(self) -> None:
        for sentence in self.idle.values():
            warnings.warn(sentence, IdleParameterWarning, stacklevel=3)


def prepare(scenario: "Setup | str | Path | None" = None, settings: Mapping[str, Any] | None = None) -> Setup:
    """`scenario` is a preset's name, a scenario file or a result folder, and `settings` go over it."""
    if isinstance(scenario, Setup):
        return scenario.varied(settings or {})
    base = _scenario(scenario)
    return _assembled(with_files_loaded(layered(base.settings, settings or {})), base.seed, None)


def _scenario(scenario: str | Path | None) -> Scenario:
    if scenario is None:
        return Scenario({})
    if not isinstance(scenario, str | Path):
        raise InputError(
            f"The scenario must be a preset's name or a file's path, not a {type(scenario).__name__}. "
            "Give a table as data=."
        )
    name = str(scenario).strip().lower().replace("_", "-")
    if isinstance(scenario, str) and name in PRESETS:
        return Scenario({"preset": name})
    path = Path(os.path.expanduser(scenario))  # noqa: PTH111  Path's own raises on an unknown user
    if not path.suffix and len(path.parts) < 2 and not os.path.lexists(path):
        raise InputError(f"There is no preset or file {str(scenario)!r}. {near_name_hint(name, PRESETS)}")
    return read_scenario(path)


def _assembled(settings: dict[str, Any], seed: int | None, earlier: Setup | None) -> Setup:
    usual = preset_settings(settings)
    given = {name: value for name, value in settings.items() if not (name == "standardize" and value is None)}
    plain, amendments = undotted({**layered(usual, given), "preset": usual["preset"]})
    parameters = validated(plain)
    memo = Memo() if earlier is None else earlier.memo
    data, key = data_key(parameters.data), origin_key(parameters, amendments)
    same_data = earlier is not None and data_key(earlier.parameters.data) == data

    def new_origin() -> Origin:
        table = earlier.origin.table if earlier and same_data else None
        if table is None and parameters.data is not None:
            table = memo.get(("table", data), lambda: load_table(parameters.data))
        return origin_of(parameters, amendments, table)

    reusable = earlier is not None and same_data and earlier.origin.key == key
    origin = earlier.origin if earlier and reusable else memo.get(("origin", data, key), new_origin)
    return Setup(
        settings, resolved(parameters, origin), origin, Cast.of(parameters.agent_classes), memo, seed
    )


def _differs(value: Any, usual: Any) -> bool:
    return value != usual if isinstance(value, str | int | float | None) else value is not usual
