"""Writing a run's tables, a scenario that replays it wherever its folder is moved, and a starter scenario."""

import itertools
import os
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from gameable.core.arrays import plain
from gameable.core.errors import InputError
from gameable.core.features import Feature
from gameable.core.parameters import ABOUT
from gameable.core.people.frames import with_columns
from gameable.core.people.networks import adjacency_of
from gameable.core.validation import choices, validated
from gameable.data.files import user_path
from gameable.data.folders import write_atomically, write_csv
from gameable.data.models.files import model_file_name, save_model
from gameable.data.scenarios import FORMAT, SCENARIO_FILE, versions
from gameable.data.tables.checks import Concern
from gameable.data.tables.columns import quoted_list, several
from gameable.data.tables.edge_lists import write_edge_list
from gameable.data.tables.identifiers import is_row_key
from gameable.data.tables.inference import observed_range
from gameable.data.tables.stored import store_table, tagged
from gameable.data.toml_files import assignment, comment, table_lines
from gameable.model.assumptions import causal
from gameable.model.history import STAGES
from gameable.model.model import StrategicModel
from gameable.model.presets import PRESETS
from gameable.model.scenario import Setup, preset_settings

_FILES = {
    "data": "data.parquet",
    "network": "ties.csv",
    "test_data": "test_data.parquet",
}
_UNSTORABLE = ("mixed", "mixed-integer", "complex", "interval", "period", "unknown-array")
_SETTLING = frozenset(name for name, about in ABOUT.items() if about.settles)
_CHOOSE_COLUMNS = _SETTLING - {"data"} | {"learner", "amount", "outcome", "knockouts"}
_KIND_TITLES = {
    "table": "Who applies",
    "behaviour": "How people respond",
    "policy": "The Institution",
    "time": "Time",
}
_OFFERED = (
    *("learner", "cutoff", "feedback_noise", "detection", "enforce"),
    *("benefit", "improve_cost", "cost_ratio", "imitator_share", "perceiver_share"),
    *("rounds", "retrain_every"),
)
_ABOUT_THE_TABLE = (
    "label",
    "favorable",
    "unfavorable",
    "group",
    "sample_weight",
    "exclude",
    "missing_values",
)
_ABOUT_THE_RULE = ("threshold", "cutoff", "favorable_class", "knockouts")
_MONEY = ("amount", "tp_gain", "fp_loss", "currency")
STARTER_SETTINGS = (*_ABOUT_THE_TABLE, *_ABOUT_THE_RULE, *_MONEY)
_ASK_FOR_MONEY = (
    "What is a loan worth to you? Until you say, a good loan gains 1 and a bad one loses 1, and no sum is in "
    'money. If a column holds the sum lent, add a line such as amount = "loan". The gain and the loss are '
    "then per unit lent, such as 0.08 and 0.6. Put your own figures below, and remove their #."
)
_GUESSED = (
    "These entries of `features` are guesses, and a report that rests on them is provisional. Remove a "
    "name once you have checked its entry. That also vouches for a suspected leak."
)
_PICKLED = "A scenario never loads a pickle. Give the model each time, with --model FILE --trust-pickle."
_FEATURES_KEY = """\
# The inputs, as inferred from the table. Check each; remove an entry to leave its column out.
#   change         "both", "improve", "fake" or "none"
#   direction      "any", "up" or "down"
#   min, max       limits of a move, in the column's own units; none unless stated
#   integer        true if it moves in whole steps
#   unit           the change that is one unit of effort; otherwise twice the interquartile range
#   step           moves are whole multiples of this, such as 30 days
#   fake_unit      the same as unit, for faking alone; large if it is easy to fake and hard to improve
#   categorical    true for a category; with change = "fake", people may report another value
#   blank          "fixed", or people may "fill" a blank, "withhold" a value, or do "both"
#   switch         the length of a lie about a category, a 0/1 flag or a blank; otherwise 0.25
#   formula        such as "Amount / Price"; it then follows those columns and never moves alone
#   disclose       false keeps it out of every explanation
#   check_rate     the chance that it is verified; catch_rate and check_cost describe one check
#   missing_codes  numbers, such as -9, that stand for no value; such a cell never changes"""


def write_tables(model: StrategicModel, folder: Path) -> None:
    write_csv(model.datacollector.get_model_vars_dataframe(), folder / "metrics.csv")
    write_csv(model.history.rules, folder / "rules.csv")
    if model.setup.source.groups:
        write_csv(model.history.groups, folder / "groups.csv")
    write_people(model.people, model.setup, folder / "people.parquet")
    if model.parameters.track_people:
        write_people(model.history.people_by_round, model.setup, folder / "people_by_round.parquet")


def table_files(setup: Setup) -> list[str]:
    """What `write_tables` writes."""
    optional = {"groups.csv": setup.source.groups, "people_by_round.parquet": setup.parameters.track_people}
    return ["metrics.csv", "rules.csv", "people.parquet", *(name for name, kept in optional.items() if kept)]


def scenario_files(setup: Setup) -> list[str]:
    """What `write_scenario` writes, at most."""
    return [SCENARIO_FILE, *(_file(name, setup) for name in _objects(setup))]


def write_scenario(
    setup: Setup, seed: int, folder: Path, sections: Mapping[str, Mapping[str, Any]] | None = None
) -> dict[str, str]:
    """Write scenario.toml and the files it names. Returns a description of whatever could not be stored.

    `sections` are tables from `SECTIONS`. The keys of a section's `vary` are what its command varies.
    """
    folder, sections = Path(folder), sections or {}
    varied = {
        name: values for section in sections.values() for name, values in section.get("vary", {}).items()
    }
    as_given = _settles_anew(setup, varied)
    settings = _given_settings(setup) if as_given else resolved_settings(setup)
    not_stored = setup.not_stored
    if (classes := settings.pop("agent_classes", None)) is not None and not setup.mix.built_in:
        not_stored["agent_classes"] = _described(classes)
    for name in ("cost", "outcome"):  # code, which a scenario never holds
        if not isinstance(settings.get(name), str | None):
            code = settings.pop(name)
            not_stored[name] = f"your own {getattr(code, '__name__', type(code).__name__)}"
    if not setup.dataset.test_table:
        settings.pop("test_data", None)
    setups = [setup, *_variants(setup, varied)]
    personal = list(dict.fromkeys(name for each in setups for name in each.personal_columns))
    for name in _objects(setup):
        if personal and name in ("data", "test_data"):
            del settings[name]
            not_stored[name] = f"a table that identifies people in {quoted_list(personal)}"
        elif _stored(name, setup, folder / _file(name, setup), setups):
            settings[name] = _file(name, setup)
        else:
            not_stored[name] = f"your own {type(settings.pop(name)).__name__}"
    lines = ["# Run this file, or its folder, to get these results again."]
    lines += [assignment("format", FORMAT), assignment("seed", seed)]
    lines += [*_settings_lines(settings), *_tables_lines(settings, setup)]
    if not_stored:
        lines += ["", "# A replay must be given these again.", *table_lines(("not_stored",), not_stored)]
    for name, section in {**sections, "versions": versions()}.items():
        lines += ["", *table_lines((name,), section)]
    write_atomically(folder / SCENARIO_FILE, "\n".join(lines) + "\n")
    return not_stored


def write_scenario_or_warn(
    setup: Setup, seed: int, folder: Path, sections: Mapping[str, Mapping[str, Any]] | None = None
) -> None:
    """As `write_scenario`, with a warning for whatever could not be stored."""
    for name, description in write_scenario(setup, seed, folder, sections).items():
        warnings.warn(
            f"{name} = {description} cannot be stored with the results, so a replay must be given it again.",
            stacklevel=3,
        )


def starter_scenario(setup: Setup, data: Path, target: Path, model: Path | None = None) -> str:
    """`setup` is that of the bare table at `data`, and `target` is where the text will be kept.

    `model` is the file of the setup's learner, if a scenario may name it.
    """
    settings = resolved_settings(setup)
    for name, entry in settings["features"].items():
        # So that a column keeps its range when someone makes it movable.
        feature, frame = setup.source.schema.features[name], setup.source.frame
        if frame is not None and feature.change == "none" and name not in setup.personal_columns:
            entry |= {key: _as_written(value) for key, value in observed_range(frame[name], feature).items()}
    lines = ["# A gameable scenario. Paths are relative to this file.", assignment("format", FORMAT), ""]
    lines += [line for note in setup.notes for line in comment(note)]
    lines += [assignment("data", _seen_from(target, data))]
    lines += [assignment(name, settings[name]) for name in _ABOUT_THE_TABLE if name in settings]
    own_model = not isinstance(setup.parameters.learner, str)
    if own_model:
        lines += comment(_PICKLED) if model is None else [assignment("learner", _seen_from(target, model))]
    stated = [name for name in (*_ABOUT_THE_RULE, *_MONEY) if setup.settings.get(name) is not None]
    lines += [assignment(name, settings[name]) for name in stated]
    if not {"tp_gain", "fp_loss"} <= set(stated):
        lines += ["", *comment(_ASK_FOR_MONEY)]
        lines += [
            f"# {assignment(name, settings[name])}" for name in ("tp_gain", "fp_loss") if name not in stated
        ]
    lines += ["", *comment(_GUESSED), assignment("guessed", settings["guessed"])]
    lines += ["", "# The defaults of the main parameters. To change one, remove its # and keep it here."]
    settled = [*stated, *["learner"] * own_model, *["cutoff", "retrain_every"] * ("threshold" in stated)]
    for name in (name for name in _OFFERED if name not in settled):
        names = f" Names: {', '.join(choices(name))}." if choices(name) else ""
        lines += ["", *comment(ABOUT[name].help + names), f"# {assignment(name, settings[name])}"]
    for sentence in causal(setup):
        lines += ["", *comment(sentence)]
    lines += ["", _FEATURES_KEY, *_tables_lines(settings, setup, setup.leaks)]
    return "\n".join(lines) + "\n"


def resolved_settings(setup: Setup) -> dict[str, Any]:
    """Every parameter that has a value, so that a change of defaults cannot change a replay."""
    usual = preset_settings(setup.settings)
    settings = {
        name: value for name, value in setup.parameters if value is not None or usual.get(name) is not None
    }
    if setup.source.table is not None and setup.parameters.n_people == setup.source.size:
        del settings["n_people"]
    if setup.settings.get("guessed"):  # a suspected leak stays open when its entry is edited
        edited = [str(each.columns[0]) for each in setup.leaks if each.columns[0] not in setup.guesses]
        settings["guessed"] = [*settings.get("guessed", ()), *edited]
    settings["features"] = {name: _stated(setup, name) for name in setup.source.schema.features}
    return settings


def _settings_lines(settings: Mapping[str, Any]) -> list[str]:
    """The settings that fit on a line, by kind. In TOML they must come before every table."""
    lines = []
    for kind, title in _KIND_TITLES.items():
        own = [
            assignment(name, value)
            for name, value in settings.items()
            if ABOUT[name.partition(".")[0]].kind == kind
            and not isinstance(value, Mapping)
            # A name may truly be the word "none", so it is unset by being left out.
            and not (value is None and name in ABOUT and ABOUT[name].names)
        ]
        lines += ["", f"# {title}", *own] if own else []
    return lines


def _tables_lines(settings: Mapping[str, Any], setup: Setup, warned: Collection[Concern] = ()) -> list[str]:
    """The weights, groups and features, with what was inferred about each column as comments."""
    lines = []
    if isinstance(weights := settings.get("weights"), Mapping):
        lines += ["", *table_lines(("weights",), weights)]
    if isinstance(groups := settings.get("groups"), Mapping):
        for group, overrides in groups.items():
            name = {} if isinstance(group, str) or setup.source.table is not None else {"name": tagged(group)}
            lines += ["", *table_lines(("groups", group), {})]
            lines += [assignment(*pair) for pair in {**name, **overrides}.items()]
    if isinstance(features := settings.get("features"), Mapping):
        inference = setup.dataset.inference
        for column, feature in features.items():
            reason = inference.reasons.get(column, "") if inference else ""
            reason = f"Doubtful. {reason}" if inference and column in inference.doubtful else reason
            lines += [
                "",
                *comment(reason),
                *(line for each in warned if each.columns[0] == column for line in comment(each.sentence)),
                *table_lines(("features", column), _entry(feature)),
            ]
        if inference and inference.left_out:
            lines += ["", "# Columns that are not inputs"]
            for column, why in inference.left_out.items():
                lines += comment(f"- {column!r}: {why}")
    return lines


def write_people(frame: pd.DataFrame, setup: Setup, path: Path) -> None:
    """Without inputs that identify people, and with text for cells of no one type that Parquet holds."""
    personal = [f"{stage}_{name}" for stage in STAGES for name in setup.personal_columns]
    frame = frame.drop(columns=personal, errors="ignore")
    texts = {}
    for name, column in frame.items():
        values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
        if pd.api.types.infer_dtype(values) in _UNSTORABLE:
            texts[name] = column.astype(object).map(str, na_action="ignore")
    with_columns(frame, texts).to_parquet(path, index=False)


def _settles_anew(setup: Setup, varied: Collection[str]) -> bool:
    """Whether varying these changes parameters that the user left open."""
    determining = set(_SETTLING)
    if "perceiver_share" in preset_settings(setup.settings):
        determining.add("imitator_share")
    own_rule = setup.parameters.weights is not None or "learner" in _objects(setup)
    if own_rule or setup.source.table is not None:
        determining.add("learner")  # a rule that is given decides which columns are inputs
    return any(name in determining or name.startswith("weights.") for name in varied)


def _variants(setup: Setup, varied: Mapping[str, Any]) -> Iterator[Setup]:
    """A setup for each combination of the varied values that may name other columns of the table."""
    axes = {
        name: values
        for name, values in varied.items()
        if name.partition(".")[0] in _CHOOSE_COLUMNS and not all(isinstance(each, float) for each in values)
    }
    for values in itertools.product(*axes.values()) if setup.parameters.data is not None else ():
        with suppress(InputError):  # a combination that was not run, or the label of an object
            yield setup.varied(dict(zip(axes, values, strict=True)))


def _given_settings(setup: Setup) -> dict[str, Any]:
    given = dict(setup.settings)
    for name in ("features", "groups"):
        if given.get(name) is not None and (table := getattr(validated({name: given[name]}), name)):
            given[name] = table
    if "weights" in given:
        given["weights"] = plain(given["weights"])
    return given


def _file(name: str, setup: Setup) -> str:
    return model_file_name(setup.parameters.learner) if name == "learner" else _FILES[name]


def _objects(setup: Setup) -> list[str]:
    """The parameters whose values go into files of their own."""
    p = setup.parameters
    own = [name for name in ("learner", "network") if not isinstance(getattr(p, name), str | None)]
    tables = ["data", *(["test_data"] if setup.dataset.test_table else [])]
    return own if p.data is None else [*tables, *own]


def _stored(name: str, setup: Setup, path: Path, setups: Collection[Setup]) -> bool:
    p = setup.parameters
    if name == "learner":
        return save_model(p.learner, path)
    if name == "network":
        labels = None if setup.source.table is None else list(setup.source.table.index)
        adjacency = adjacency_of(p.network, len(p.network), labels)
        return write_edge_list(adjacency, path, directed=p.network.is_directed())
    table = setup.dataset.test_table if name == "test_data" else setup.dataset.table
    assert table is not None
    read = {column for each in setups for column in each.columns_read}
    excluded = {column for each in setups for column in several(each.parameters.exclude)}
    # By a row key, a later table can be paired with this one.
    keys = (column for column, cells in table.frame.items() if column not in excluded and is_row_key(cells))
    kept = table.select({*read, *keys})
    # A replay must find the excluded columns, but has no need of what they hold.
    blank = [column for column in table.frame if name == "data" and column in excluded - read]
    frame = pd.concat([kept.frame, pd.DataFrame(float("nan"), kept.frame.index, blank)], axis=1)
    # A replay cannot ask again about a column that is gone.
    asked = (each.sentence for each in setup.unused_weights if name == "data" and each.columns[0] not in read)
    return store_table(replace(kept, frame=frame, notes=(*asked, *kept.notes)), path)


def _described(classes: Any) -> str:
    if isinstance(classes, Mapping):
        return "{" + ", ".join(f"{each.__name__}: {share}" for each, share in classes.items()) + "}"
    if isinstance(classes, list | tuple):
        return "[" + ", ".join(each.__name__ for each in classes) + "]"
    return str(classes.__name__)


def _entry(feature: Any) -> Mapping[str, Any]:
    if isinstance(feature, Feature):
        return feature.model_dump(exclude_unset=True)
    return {"change": feature} if isinstance(feature, str) else feature


def _stated(setup: Setup, name: Any) -> dict[str, Any]:
    """What sets a feature apart from the preset's, or from a plain one, and always its `change`."""
    feature, preset = setup.source.schema.features[name], setup.parameters.preset
    bare, base = Feature(), Feature() if preset is None else PRESETS[preset].population.features[name]
    return {
        key: _as_written(value)
        for key, value in feature
        if key == "change" or value != getattr(bare, key) or value != getattr(base, key)
    }


def _as_written(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value


def _seen_from(target: Path, data: Path) -> Path:
    """Relative where the two share a folder below the root, so that they can be moved together."""
    table, folder = user_path(data).parent.resolve() / data.name, target.parent.resolve()
    related = table.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(table, folder)) if related else table
