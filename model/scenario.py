"""A scenario made ready to run: settings laid over a preset's, validated and completed against its people."""

import os
import warnings
from collections.abc import Hashable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gameable.agents.institution import Institution
from gameable.agents.roles import AgentMix
from gameable.core.cache import Cache, as_key
from gameable.core.errors import IdleParameterWarning, InputError, near_name_hint
from gameable.core.parameters import ABOUT, DEFAULTS, Parameters
from gameable.core.people.population import Source
from gameable.core.rounds.metrics import metric_names
from gameable.core.rules.card.meaning import rounding_doubts
from gameable.core.rules.rule import Rule
from gameable.core.streams import checked_seed
from gameable.core.validation import check_name, idle_reason, validated
from gameable.data.files import user_path
from gameable.data.scenarios import Scenario, read_scenario, refuse_zipped_scenario, with_files_loaded
from gameable.data.tables.applicants import Applicants
from gameable.data.tables.checks import Concern, unused_weights
from gameable.data.tables.columns import folded, several, value_key
from gameable.data.tables.identifiers import is_personal
from gameable.data.toml_files import read_toml
from gameable.model.completion import blank_amounts, completed
from gameable.model.migration import as_in_format_1
from gameable.model.presets import DEFAULT_PRESET, PRESETS
from gameable.model.sources import Dataset, load_table, preset_dataset, source_key, table_dataset

_IN_SAMPLE = (
    "The rule is tuned on the people whom it then judges, so its utility is optimistic. "
    "Set holdout=0.3 to measure it on people it was not fitted to."
)
_LARGEST_SCENARIO = 1_000_000  # bytes

_DOTTED = "groups.GROUP.PARAMETER, features.COLUMN.SETTING or weights.COLUMN"


@dataclass(frozen=True, eq=False)
class Setup:
    settings: Mapping[str, Any]  # as the user gave them
    parameters: Parameters  # complete, with names spelt as in the table
    dataset: Dataset
    mix: AgentMix
    cache: Cache  # shared with every `varied` copy
    seed: int | None = None  # the scenario file's own
    first_rule: Rule | None = None  # takes the place of the first fit; see `with_rule`

    @property
    def source(self) -> Source:
        return self.dataset.source

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided in reading the table, which settings have no effect, and any caution."""
        p = self.parameters
        in_sample = p.anticipates and not (p.holdout or self.dataset.training)
        return (
            *(each.sentence for each in self.concerns),
            *self.dataset.notes,
            *(note for _, note in rounding_doubts(p.learner, self.source)),
            *blank_amounts(p.amount, self.source),
            *self.idle.values(),
            *([_IN_SAMPLE] if in_sample else []),
        )

    @property
    def concerns(self) -> tuple[Concern, ...]:
        """Reasons to doubt that the table can support an answer."""
        return (*self.dataset.concerns, *self.unused_weights)

    @cached_property
    def unused_weights(self) -> tuple[Concern, ...]:
        """A question for each column that looks like row weights, unless the user has settled its part."""
        if self.dataset.table is None or self.parameters.sample_weight is not None:
            return ()
        stated = (self.columns_read - set(self.guesses)) | set(several(self.parameters.exclude))
        return tuple(unused_weights(self.dataset.table.frame, stated))

    @property
    def leaks(self) -> tuple[Concern, ...]:
        """The suspected leaks that nobody has vouched for. To edit an entry in `guessed` is not to."""
        unconfirmed = set(map(folded, (*self.guesses, *several(self.settings.get("guessed")))))
        suspected = (each for each in self.concerns if each.kind == "leak")
        return tuple(each for each in suspected if folded(each.columns[0]) in unconfirmed)

    @property
    def guesses(self) -> dict[Any, str]:
        """The reason for each input's part, where that was inferred and is unconfirmed."""
        return dict(self.dataset.inference.reasons)

    @property
    def doubtful(self) -> dict[Any, str]:
        """Those of the `guesses` that could well be wrong."""
        return {name: why for name, why in self.guesses.items() if name in self.dataset.inference.doubtful}

    @property
    def group_columns(self) -> tuple[Any, ...]:
        """The table's columns that make the groups, whether `group` names one or several."""
        return tuple(self.dataset.parts.groups)

    @property
    def usual(self) -> dict[str, Any]:
        """The settings of the preset, or those that go with a table."""
        return preset_settings(self.settings)

    @property
    def metric_names(self) -> list[str]:
        return metric_names(self.parameters, self.source)

    @property
    def not_stored(self) -> dict[str, str]:
        """Descriptions of the user's code, other than parameters, that a scenario file cannot hold."""
        return {}

    @property
    def columns_read(self) -> set[Any]:
        """Those of the table that a run reads."""
        schema, named = self.source.schema, self.dataset.parts.read
        return {*schema.features, *schema.space.other_columns, *named, self.parameters.amount} - {None}

    @cached_property
    def personal_columns(self) -> list[Any]:
        """Those that a run reads though they identify people, as a tax number does. No file may hold them."""
        frame, read = self.source.frame, self.columns_read
        return [] if frame is None else [name for name in frame if name in read and is_personal(frame[name])]

    @cached_property
    def idle(self) -> dict[str, str]:
        """A sentence for each parameter that was changed but can have no effect."""
        p, usual = self.parameters, DEFAULTS | self.usual
        changed = [
            name for name in ABOUT if name in self.settings and _differs(getattr(p, name), usual[name])
        ]
        reasons = {name: self.idle_reason(name) for name in changed}
        for group, overrides in (p.groups or {}).items():
            alone = p.for_group(group).model_copy(update={"groups": None})
            reasons |= {f"groups.{group}.{name}": idle_reason(name, alone) for name in overrides}
        if unused := self.mix.unused(p):
            first_mover = unused.role == "first_mover"
            mend = "lower imitator_share or perceiver_share" if first_mover else f"raise {unused.role}_share"
            reasons["agent_classes"] = f"nobody has the role of {unused.__name__}; {mend}"
        return {name: f"{name} has no effect here: {why}." for name, why in reasons.items() if why}

    def idle_reason(self, name: str) -> str | None:
        """Why a parameter has no effect: its declared needs, and what only the whole population shows."""
        reasons = (each.reason for each in ABOUT[name].no_effect if each.holds(self))
        return idle_reason(name, self.parameters) or next(reasons, None)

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


# While a subclass's constructor runs: the setup whose table and fits it may share. No argument could
# carry this through a user's own `__init__`.
EARLIER: ContextVar[Setup | None] = ContextVar("earlier", default=None)


def prepare(
    scenario: Setup | Scenario | str | Path | None = None, settings: Mapping[str, Any] | None = None
) -> Setup:
    """`scenario` is a preset's name, a scenario file or a result folder, and `settings` go over it."""
    if isinstance(scenario, Setup):
        return scenario.varied(settings or {})
    base = open_scenario(scenario)
    given = with_files_loaded(layered(base.former_defaults | base.settings, settings or {}))
    if base.format == 1 and "data" not in (settings or {}):
        given = as_in_format_1(given)
    return _assembled(given, base.seed, None)


def open_scenario(scenario: Scenario | str | Path | None) -> Scenario:
    """A preset, a scenario file or a result folder. A command opens it first for its stored options."""
    if scenario is None or isinstance(scenario, Scenario):
        return scenario or Scenario({})
    if not isinstance(scenario, str | Path):
        raise InputError(
            f"The scenario must be a preset's name or a file's path, not a {type(scenario).__name__}. "
            "Give a table as data=."
        )
    name = str(scenario).strip().lower().replace("_", "-")
    if isinstance(scenario, str) and name in PRESETS:
        return Scenario({"preset": name})
    path = user_path(scenario)
    if not path.suffix and len(path.parts) < 2 and not os.path.lexists(path):
        raise InputError(f"There is no preset or file {str(scenario)!r}. {near_name_hint(name, PRESETS)}")
    return read_scenario(path)


def open_subject(subject: Any, settings: Mapping[str, Any]) -> Scenario:
    """As `open_scenario`, and a DataFrame or a table's file is a scenario with that as its `data`."""
    if subject is None or _names_a_scenario(subject, settings):
        return open_scenario(subject)
    if "data" in settings:
        raise InputError("The table is given twice: first, and again as `data`. Keep one of them.")
    if isinstance(subject, str | Path):
        refuse_zipped_scenario(user_path(subject))
    return Scenario({"data": subject})


def _names_a_scenario(subject: Any, settings: Mapping[str, Any]) -> bool:
    if not isinstance(subject, str | Path):
        return False
    try:
        path = user_path(subject)
        if path.suffix.lower() == ".toml" or path.is_dir():
            return True
        if not path.exists():
            return not path.suffix and settings.get("label") is None  # a preset, perhaps misspelt
        # A scenario may be saved under any name, and no table is valid TOML. A pipe can be read only once.
        return path.is_file() and path.stat().st_size < _LARGEST_SCENARIO and bool(read_toml(path))
    except (InputError, OSError):
        return False  # the table reader words the fault


def _assembled(settings: dict[str, Any], seed: int | None, earlier: Setup | None) -> Setup:
    usual = preset_settings(settings)
    given = {name: value for name, value in settings.items() if not (name == "standardize" and value is None)}
    plain, amendments = undotted({**layered(usual, given), "preset": usual["preset"]})
    parameters = validated(plain)
    key = source_key(parameters, amendments)
    if earlier is None and (shared := EARLIER.get()) and shared.dataset.key == key:
        earlier = shared
    cache = earlier.cache if earlier else Cache()
    if earlier:  # The cache may have dropped these, and is empty in another process.
        cache.get(_table_key(earlier.parameters), lambda: earlier.dataset.table)
        cache.get(("dataset", earlier.dataset.key), lambda: earlier.dataset)

    def new_dataset() -> Dataset:
        if parameters.data is None:
            return preset_dataset(key, parameters, amendments)
        table = cache.get(
            _table_key(parameters), lambda: load_table(parameters.data, parameters.missing_values)
        )
        dataset = table_dataset(key, parameters, amendments, table)
        if earlier and isinstance(dataset.source, Applicants):
            dataset.source.reuse_outcome_model(earlier.source)
        return dataset

    dataset = cache.get(("dataset", key), new_dataset)
    mix = AgentMix.from_classes(parameters.agent_classes, Institution)
    complete = completed(parameters, dataset)
    return Setup(settings, complete, dataset.with_chances(complete, cache), mix, cache, seed)


def _table_key(parameters: Parameters) -> Hashable:
    return "table", as_key(parameters.data), repr(several(parameters.missing_values))


def _differs(value: Any, usual: Any) -> bool:
    return value != usual if isinstance(value, str | int | float | None) else value is not usual


def layered(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`changes` over `settings`. A new learner replaces an earlier scorecard, and the other way round."""
    replaced = {name for name in settings if name.partition(".")[0] in changes}
    if "learner" in changes and "weights" not in changes:
        replaced |= {"weights", "threshold"}
    if changes.get("weights") is not None:
        replaced.add("learner")
    if "features" in changes:
        replaced.add("guessed")
    return {**{name: value for name, value in settings.items() if name not in replaced}, **changes}


def preset_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """What holds unless these `settings` say otherwise."""
    name = validated({"preset": settings["preset"]}).preset if "preset" in settings else None
    if name is not None and name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. {near_name_hint(name, PRESETS)}")
    if settings.get("data") is not None:
        if name not in (None, DEFAULT_PRESET):
            raise InputError(f"The preset {name} has people of its own. Give either it or `data`.")
        # Noise makes half of those who aim at the line miss it, which would hide half of the gaming.
        return {"preset": None, "standardize": True, "feedback_noise": 0.0}
    name = name or DEFAULT_PRESET
    usual = {"preset": name, "standardize": False, **PRESETS[name].settings}
    if "perceiver_share" in usual and "imitator_share" in settings:
        imitators = validated({"imitator_share": settings["imitator_share"]}).imitator_share
        usual["perceiver_share"] = min(usual["perceiver_share"], 1 - imitators)
    return usual


def undotted(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The settings with dotted names folded in, and apart from them the amendments to features."""
    plain = {name: value for name, value in settings.items() if "." not in name}
    features: dict[str, dict[str, Any]] = {}
    for name in (name for name in settings if "." in name):
        parameter, _, rest = name.partition(".")
        owner, _, key = rest.rpartition(".")
        check_name(parameter)
        table = plain.get(parameter) or {}
        if parameter == "features" and owner:
            features.setdefault(owner, {})[key] = settings[name]
        elif parameter == "groups" and owner and isinstance(table, Mapping):
            owner = _spelt_as_in(table, owner)
            earlier = table.get(owner, {})
            overrides = {**earlier, key: settings[name]} if isinstance(earlier, Mapping) else earlier
            plain["groups"] = {**table, owner: overrides}
        elif parameter == "weights" and rest and isinstance(table, Mapping):
            plain["weights"] = {**table, _spelt_as_in(table, rest): settings[name]}
        else:
            raise InputError(f"Cannot set {name!r}. A dotted name amends a table, as {_DOTTED}.")
    return plain, features


def _spelt_as_in(table: Mapping[Any, Any], key: str) -> Any:
    return key if key in table else next((each for each in table if value_key(each) == value_key(key)), key)
