"""A user's subclass of `StrategicModel` as a scenario.

Only its constructor knows what its keywords mean, so every run and every variation goes through it.
"""

import inspect
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any

from gameable.core.errors import IdleParameterWarning, InputError, near_name_hint
from gameable.core.parameters import ABOUT
from gameable.core.streams import checked_seed
from gameable.core.validation import check_name
from gameable.data.scenarios import Scenario
from gameable.model.model import StrategicModel
from gameable.model.scenario import EARLIER, Setup, layered, open_scenario, prepare

ScenarioLike = str | Path | type[StrategicModel] | None

_SEED_KEYWORDS = ("rng", "seed")


@dataclass(frozen=True)
class _SubclassScenario(Scenario):
    model: type[StrategicModel] = field(kw_only=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class SubclassSetup(Setup):
    """The setup that `model(**keywords)` makes for itself."""

    model: type[StrategicModel]
    keywords: Mapping[str, Any]
    reporters: tuple[str, ...]  # the model reporters that it adds or replaces

    @property
    def metric_names(self) -> list[str]:
        return list(dict.fromkeys([*super().metric_names, *self.reporters]))

    @property
    def not_stored(self) -> dict[str, str]:
        keywords = (
            f"{name}={value!r}" if isinstance(value, str | int | float | None) else f"{name}=..."
            for name, value in self.keywords.items()
        )
        return {"model": f"{self.model.__name__}({', '.join(keywords)})"}

    @property
    def defaults(self) -> dict[str, Any]:
        """Those of the constructor's own keywords."""
        return _keywords_of(self.model)[0]

    def varied(self, changes: Mapping[str, Any]) -> Setup:
        return _prepared(self.model, layered(self.keywords, changes), self) if changes else self


def open_any(scenario: ScenarioLike) -> Scenario:
    """As `open_scenario`, and a subclass is a scenario with no stored options."""
    if isinstance(scenario, StrategicModel):
        raise InputError(
            f"Give the class {type(scenario).__name__} as the scenario, not a model made from it."
        )
    if not isinstance(scenario, type):
        return open_scenario(scenario)
    if not issubclass(scenario, StrategicModel):
        raise InputError(
            f"{scenario.__name__} is not a subclass of StrategicModel. Give agents as agent_classes=."
        )
    return Scenario({}) if scenario is StrategicModel else _SubclassScenario({}, model=scenario)


def prepare_any(
    scenario: Scenario, settings: Mapping[str, Any], varied: Mapping[str, Any] | None = None
) -> Setup:
    """As `prepare`, for what `open_any` returned.

    `varied` has one value of each parameter that the caller will vary. These are used only if the scenario
    is incomplete without them, as weights are without a threshold.
    """
    if both := next((name for name in varied or () if name in settings), None):
        raise InputError(f"{both} is both set and varied. Keep one of the two.")
    try:
        if isinstance(scenario, _SubclassScenario):
            return _prepared(scenario.model, settings, None)
        return prepare(scenario, settings)
    except InputError:
        if not varied:
            raise
    return prepare_any(scenario, {**settings, **varied})


def new_model(setup: Setup, seed: int) -> StrategicModel:
    """The model of one run, before its first round."""
    if isinstance(setup, SubclassSetup):
        return _constructed(setup.model, setup.keywords, checked_seed(seed), setup)
    return StrategicModel(setup, rng=seed)


def _prepared(model: type[StrategicModel], keywords: Mapping[str, Any], earlier: Setup | None) -> Setup:
    for name in keywords.keys() & _SEED_KEYWORDS:
        check_name(name)  # which says how to give a seed
    try:
        made = _constructed(model, keywords, 0, earlier)
    except (InputError, TypeError):
        _check_keywords(model, keywords)  # only now, since a constructor may take any name from **parameters
        raise
    stock = ("round", *made.setup.metric_names)
    reporters = tuple(
        name
        for name, reporter in made.datacollector.model_reporters.items()
        if not (name in stock and isinstance(reporter, partial))
    )
    own = {each.name: getattr(made.setup, each.name) for each in fields(Setup)}
    return SubclassSetup(**own, model=model, keywords=keywords, reporters=reporters)


def _constructed(
    model: type[StrategicModel], keywords: Mapping[str, Any], seed: int, earlier: Setup | None
) -> StrategicModel:
    named, takes_others = _keywords_of(model)
    seed_keyword = next((name for name in named if name in _SEED_KEYWORDS), "rng" if takes_others else None)
    if seed_keyword is not None:
        token = EARLIER.set(earlier)
        try:
            with warnings.catch_warnings(action="ignore", category=IdleParameterWarning):  # callers warn once
                made = model(**{**keywords, seed_keyword: seed})
        finally:
            EARLIER.reset(token)
        if not hasattr(made, "setup"):
            raise InputError(f"{model.__name__}.__init__ must call super().__init__(**parameters).")
        if made.seed == seed:
            return made
    raise InputError(
        f"{model.__name__} does not take its seed from the caller. Have its __init__ accept **parameters "
        "and pass them to super().__init__, with no seed of its own."
    )


def _check_keywords(model: type[StrategicModel], keywords: Mapping[str, Any]) -> None:
    named, takes_others = _keywords_of(model)
    for name in keywords:
        parameter = name.partition(".")[0]
        if name in named or (parameter in (*ABOUT, "setup") and takes_others):
            continue
        if parameter in ABOUT:
            raise InputError(
                f"{model.__name__} does not take {name}. Have its __init__ accept **parameters and pass "
                "them to super().__init__."
            )
        known = [*named, *(ABOUT if takes_others else ())]
        raise InputError(f"{model.__name__} has no parameter {name!r}. {near_name_hint(name, known)}")
    for name, declared in inspect.signature(model).parameters.items():
        if name in named and declared.default is declared.empty and name not in (*keywords, *_SEED_KEYWORDS):
            raise InputError(f"{model.__name__} needs a value for {name}. Set it, or vary it.")


def _keywords_of(model: type[StrategicModel]) -> tuple[dict[str, Any], bool]:
    """The keywords that its constructors name, with their defaults, and whether any others get through."""
    named: dict[str, Any] = {}
    for base in model.__mro__[: model.__mro__.index(StrategicModel)]:
        if "__init__" in vars(base):
            _, *declared = inspect.signature(vars(base)["__init__"]).parameters.values()
            for each in declared:
                if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                    named.setdefault(each.name, each.default)
            if not any(each.kind == each.VAR_KEYWORD for each in declared):
                return named, False
    return named, True
