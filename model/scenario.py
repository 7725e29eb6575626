"""A scenario made ready to run: settings laid over a preset's, validated and completed against its people."""

import os
import warnings
from collections.abc import Hashable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

from gameable.agents.institution import Institution
from gameable.agents.roles import AgentMix
from gameable.core.cache import Cache, as_key
from gameable.core.errors import IdleParameterWarning, InputError, counted, near_name_hint
from gameable.core.moves.space import refuse_hidden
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
from gameable.data.tables.columns import find_column, find_value, folded, is_numeric, several, value_key
from gameable.data.tables.identifiers import is_personal
from gameable.data.toml_files import read_toml
from gameable.model.migration import with_card_confirmed, without_unknown_outcomes
from gameable.model.presets import DEFAULT_PRESET, PRESETS
from gameable.model.sources import Dataset, dataset_of, load_table, source_key

_IN_SAMPLE = (
    "The rule is tuned on the people whom it then judges, so its utility is optimistic. "
    "Set holdout=0.3 to measure it on people it was not fitted to."
)
_LARGEST_SCENARIO = 1_000_000  # bytes

_DOTTED = "groups.GROUP.PARAMETER, features.COLUMN.SETTING or weights.COLUMN"

MAX_CELLS = 200_000_000  # people × features
MAX_TIES = 20_000_000
MAX_PEERS_SEEN = 2_000_000_000
MAX_TRACKED = 2_000_000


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
        in_sample = self.parameters.anticipates and not (self.parameters.holdout or self.dataset.training)
        doubts = (each.sentence for each in self.concerns)
        of_card = (note for _, note in rounding_doubts(self.parameters.learner, self.source))
        return (
            *doubts,
            *self.dataset.notes,
            *of_card,
            *_blank_amounts(self.parameters.amount, self.source),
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
        return dict(self.dataset.inference.reasons) if self.dataset.inference else {}

    @property
    def doubtful(self) -> dict[Any, str]:
        """Those of the `guesses` that could well be wrong."""
        inference = self.dataset.inference
        return {name: why for name, why in self.guesses.items() if inference and name in inference.doubtful}

    @property
    def group_columns(self) -> tuple[Any, ...]:
        """The table's columns that make the groups, whether `group` names one or several."""
        return self.dataset.group_columns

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
        p = self.parameters
        named = p.label, p.amount, p.sample_weight, p.outcome if isinstance(p.outcome, str) else None
        schema = self.source.schema
        return {*schema.features, *schema.space.other_columns, *self.group_columns, *named} - {None}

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
        given = with_card_confirmed(without_unknown_outcomes(given))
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


def prepare_subject(subject: Any, settings: Mapping[str, Any]) -> Setup:
    """`subject` is a DataFrame, a table's file, or anything that `prepare` takes."""
    if subject is None or names_a_scenario(subject, settings):
        return prepare(subject, settings)
    if settings.get("data") is not None:
        raise InputError("The table is given twice: first, and again as `data`. Keep one of them.")
    if isinstance(subject, str | Path) and str(subject).lower().endswith(".zip"):
        refuse_zipped_scenario(user_path(subject))
    return prepare(None, {**settings, "data": subject})


def names_a_scenario(subject: Any, settings: Mapping[str, Any]) -> bool:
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
    data, key = _table_key(parameters), source_key(parameters, amendments)
    if earlier is None and (shared := EARLIER.get()) and shared.dataset.key == key:
        earlier = shared
    cache = Cache() if earlier is None else earlier.cache
    same_data = earlier is not None and _table_key(earlier.parameters) == data

    def new_dataset() -> Dataset:
        table = earlier.dataset.table if earlier and same_data else None
        if table is None and parameters.data is not None:
            table = cache.get(("table", data), lambda: load_table(parameters.data, parameters.missing_values))
        dataset = dataset_of(parameters, amendments, table)
        if earlier and isinstance(dataset.source, Applicants):
            dataset.source.reuse_outcome_model(earlier.source)
        return dataset

    reusable = earlier is not None and earlier.dataset.key == key
    dataset = earlier.dataset if earlier and reusable else cache.get(("dataset", key), new_dataset)
    mix = AgentMix.of(parameters.agent_classes, Institution)
    complete = resolved(parameters, dataset)
    return Setup(settings, complete, dataset.with_chances(complete, cache), mix, cache, seed)


def _table_key(parameters: Parameters) -> Hashable:
    return as_key(parameters.data), repr(several(parameters.missing_values))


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


def resolved(parameters: Parameters, dataset: Dataset) -> Parameters:
    source = dataset.source
    people = parameters.n_people or source.size
    _check_size(people, parameters, source)
    _check_learner(parameters, source)
    _check_combinations(people, parameters, dataset)
    settled = {
        "n_people": people,
        "groups": _groups(parameters, source),
        "weights": _weights(parameters, source),
        "amount": _amount(parameters, source),
    }
    if dataset.table is not None and settled["amount"] is not None:
        dataset.table.require([settled["amount"]])
    return parameters.model_copy(update={**dataset.settled, **settled})


def _check_size(people: int, parameters: Parameters, source: Source) -> None:
    if source.table is not None and people > source.size:
        raise InputError(f"n_people is {people:,}, but the table has only {source.size:,} rows.")
    if people * len(source.schema.names) > MAX_CELLS:
        raise InputError(
            f"{people:,} people with {len(source.schema.names):,} features are past the limit of "
            f"{MAX_CELLS:,} values. Lower n_people."
        )
    network = parameters.network
    if isinstance(network, str):
        if (ties := people * min(parameters.network_degree, people) // 2) > MAX_TIES:
            raise InputError(
                f"The network would have {ties:,} ties, and the limit is {MAX_TIES:,}. "
                "Lower n_people or network_degree."
            )
    elif network is not None and len(network) != people:
        raise InputError(
            f"The network has {len(network):,} nodes, but there are {people:,} people. "
            "Give it one node per person, including those with no ties, or set n_people."
        )


def _check_learner(parameters: Parameters, source: Source) -> None:
    categories = source.schema.categories
    if categories and parameters.weights is None and parameters.learner == "simplex-logistic":
        raise InputError(
            f"simplex-logistic takes numeric features only, but {categories[0]!r} is a category. "
            "List the numeric ones in `features`, or choose another learner."
        )


def _check_combinations(people: int, parameters: Parameters, dataset: Dataset) -> None:
    p, source = parameters, dataset.source
    if p.capacity is not None and p.capacity > (applicants := dataset.applicants(people)):
        raise InputError(
            f"capacity is {p.capacity:,}, but there are only {applicants:,.0f} people. "
            "Lower it, or leave it unset."
        )
    if p.test_data is not None and p.holdout and source.table is not None:
        raise InputError("test_data and holdout both keep people out of training. Keep one of them.")
    if p.cost is not None and (switches := source.schema.space.switches):
        raise InputError(
            f"A `cost` of your own prices moves in numbers, but {switches[0].names[0]!r} can be "
            "switched to another value or a blank. Fix that feature, or leave `cost` unset."
        )
    if p.explanation == "peers" and people * p.peers > MAX_PEERS_SEEN:
        raise InputError(
            f"n_people × peers is {people * p.peers:,}, and the limit is {MAX_PEERS_SEEN:,}. Lower one."
        )
    if p.track_people and people * p.rounds > MAX_TRACKED:
        raise InputError(
            f"track_people would keep {people * p.rounds:,} records (people × rounds), and the limit is "
            f"{MAX_TRACKED:,}. Lower n_people or rounds."
        )


def _amount(parameters: Parameters, source: Source) -> Any:
    if parameters.amount is None:
        return None
    frame, schema = source.frame, source.schema
    name = find_column(schema.names if frame is None else frame.columns, parameters.amount, "amount")
    if frame is None:
        return name
    column = (
        frame[name].mask(frame[name].isin(schema.features[name].missing_codes))
        if name in schema.names
        else frame[name]
    )
    if not is_numeric(column) or name in schema.categories or column.isna().all():
        raise InputError(f"The amount column {name!r} must hold numbers.")
    if (negative := (column < 0).to_numpy(dtype=bool, na_value=False)).any():
        raise InputError(
            f"The amount column {name!r} has a negative amount, {column[negative].iloc[0]:,} in row "
            f"{int(negative.argmax()) + 1:,}. Correct it, or choose another column."
        )
    return name


def _blank_amounts(name: Any, source: Source) -> list[str]:
    if name is None or source.frame is None:
        return []
    column, feature = source.frame[name], source.schema.features.get(name)
    blanks = int((column.isna() | column.isin(feature.missing_codes if feature else ())).sum())
    note = f"The amount {name!r} is blank in {counted(blanks, 'row')}. Such a loan counts as the median."
    return [note] if blanks else []


def _groups(parameters: Parameters, source: Source) -> dict[Any, dict[str, Any]] | None:
    if not parameters.groups:
        return None
    if not source.groups:
        raise InputError("`groups` needs `group`, the column that says who is in which.")
    groups: dict[Any, dict[str, Any]] = {}
    for name, overrides in parameters.groups.items():
        exact = name in source.groups
        group = (
            source.groups[source.groups.index(name)] if exact else find_value(source.groups, name, "group")
        )
        if group in groups:
            raise InputError(f"`groups` lists {group!r} twice. Keep one entry.")
        groups[group] = overrides
    return groups


def _weights(parameters: Parameters, source: Source) -> dict[Any, float] | list[float] | None:
    weights, schema = parameters.weights, source.schema
    if isinstance(weights, list) and len(weights) == (~schema.space.hidden).sum():
        given = iter(weights)
        weights = [0.0 if hidden else next(given) for hidden in schema.space.hidden]
    if isinstance(weights, list) and len(weights) != len(schema.names):
        raise InputError(
            f"weights has {len(weights)} numbers, but there are {len(schema.names)} numeric features: "
            f"{', '.join(map(str, schema.names[:40]))}. Give one for each, or give them by name."
        )
    if not isinstance(weights, dict):
        refuse_hidden(compress(schema.names, weights or ()), schema.features, "There is a weight on")
        return weights
    named = {find_column(schema.features, name, "weight's"): weight for name, weight in weights.items()}
    if len(named) < len(weights):
        raise InputError("weights names a column twice. Keep one entry.")
    refuse_hidden(compress(named, named.values()), schema.features, "There is a weight on")
    if category := next((name for name in named if name in schema.categories), None):
        raise InputError(f"{category!r} is a category, so it cannot have a weight. Turn it into 0/1 columns.")
    return named
