"""Writing a run's tables, and a scenario that replays it wherever its folder is moved."""

import itertools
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
from gameable.core.validation import validated
from gameable.data.folders import write_atomically, write_csv
from gameable.data.models.files import model_file_name, save_model
from gameable.data.scenarios import FORMAT, SCENARIO_FILE, versions
from gameable.data.tables.checks import Concern
from gameable.data.tables.columns import quoted_list, several
from gameable.data.tables.edge_lists import write_edge_list
from gameable.data.tables.identifiers import is_row_key
from gameable.data.tables.stored import store_table, tagged
from gameable.data.toml_files import assignment, comment, table_lines
from gameable.model.history import STAGES
from gameable.model.model import StrategicModel
from gameable.model.presets import PRESETS
from gameable.model.scenario import Setup

_UNSTORABLE = ("mixed", "mixed-integer", "complex", "interval", "period", "unknown-array")
_SETTLING = frozenset(name for name, about in ABOUT.items() if about.settles)
_CHOOSE_COLUMNS = _SETTLING - {"data"} | {"learner", "amount", "outcome", "knockouts"}
_KIND_TITLES = {
    "table": "Who applies",
    "behaviour": "How people respond",
    "policy": "The Institution",
    "time": "Time",
}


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
    return [SCENARIO_FILE, *_files(setup).values()]


def write_scenario(
    setup: Setup, seed: int, folder: Path, sections: Mapping[str, Mapping[str, Any]] | None = None
) -> None:
    """Write scenario.toml and the files it names, with a warning for whatever cannot be stored.

    `sections` are tables from `SECTIONS`. The keys of a section's `vary` are what its command varies.
    """
    sections = sections or {}
    varied = {name: each for section in sections.values() for name, each in section.get("vary", {}).items()}
    settings = _given_settings(setup) if _settles_anew(setup, varied) else resolved_settings(setup)
    not_stored = setup.not_stored
    if (classes := settings.pop("agent_classes", None)) is not None and not setup.mix.built_in:
        not_stored["agent_classes"] = _described(classes)
    for name in ("cost", "outcome"):  # code, which a scenario never holds
        if not isinstance(settings.get(name), str | None):
            not_stored[name] = f"your own {_described(settings.pop(name))}"
    if not setup.dataset.test_table:
        settings.pop("test_data", None)
    setups = [setup, *_variants(setup, varied)]
    personal = list(dict.fromkeys(name for each in setups for name in each.personal_columns))
    for name, file in _files(setup).items():
        if personal and name in ("data", "test_data"):
            del settings[name]
            not_stored[name] = f"a table that identifies people in {quoted_list(personal)}"
        elif _stored(name, setup, folder / file, setups):
            settings[name] = file
        else:
            not_stored[name] = f"your own {_described(settings.pop(name))}"
    lines = ["# Run this file, or its folder, to get these results again."]
    lines += [assignment("format", FORMAT), assignment("seed", seed)]
    lines += [*_settings_lines(settings), *tables_lines(settings, setup)]
    if not_stored:
        lines += table_lines(("not_stored",), not_stored, ["A replay must be given these again."])
    for name, section in {**sections, "versions": versions()}.items():
        lines += table_lines((name,), section)
    write_atomically(folder / SCENARIO_FILE, "\n".join(lines) + "\n")
    for name, description in not_stored.items():
        warnings.warn(
            f"{name} = {description} cannot be stored with the results, so a replay must be given it again.",
            stacklevel=3,
        )


def resolved_settings(setup: Setup) -> dict[str, Any]:
    """Every parameter that has a value, so that a change of defaults cannot change a replay."""
    usual = setup.usual
    settings = {
        name: value for name, value in setup.parameters if value is not None or usual.get(name) is not None
    }
    if setup.source.table is not None and setup.parameters.n_people == setup.source.size:
        del settings["n_people"]
    if "outcome" in setup.dataset.parts.about_rows:
        settings["outcome"] = str(settings["outcome"])  # which takes a column's name only as text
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


def tables_lines(settings: Mapping[str, Any], setup: Setup, warned: Collection[Concern] = ()) -> list[str]:
    """The weights, groups and features, with what was inferred about each column as comments."""
    inference, weights = setup.dataset.inference, settings.get("weights")
    lines = table_lines(("weights",), weights) if isinstance(weights, Mapping) else []
    for group, overrides in (settings.get("groups") or {}).items():
        name = {} if isinstance(group, str) or setup.dataset.table else {"name": tagged(group)}
        lines += table_lines(("groups", group), name | overrides)
    for column, entry in (settings.get("features") or {}).items():
        reason = ("Doubtful. " if column in inference.doubtful else "") + inference.reasons.get(column, "")
        leaks = (each.sentence for each in warned if each.columns[0] == column)
        lines += table_lines(("features", column), entry, [reason, *leaks])
    if settings.get("features") and inference.left_out:
        reasons = (f"- {column!r}: {why}" for column, why in inference.left_out.items())
        lines += ["", *comment("Columns that are not inputs", *reasons)]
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
    if "perceiver_share" in setup.usual:
        determining.add("imitator_share")
    own_rule = setup.parameters.weights is not None or "learner" in _files(setup)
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
    if given.get("groups") is not None:
        given["groups"] = validated({"groups": given["groups"]}).groups
    if features := validated({"features": given.get("features")}).features:
        given["features"] = {name: each.model_dump(exclude_unset=True) for name, each in features.items()}
    if "weights" in given:
        given["weights"] = plain(given["weights"])
    return given


def _files(setup: Setup) -> dict[str, str]:
    """The parameters whose values go into files of their own, and those files."""
    p, dataset = setup.parameters, setup.dataset
    files = {
        "data": dataset.table and "data.parquet",
        "test_data": dataset.test_table and "test_data.parquet",
        "learner": None if isinstance(p.learner, str | None) else model_file_name(p.learner),
        "network": None if isinstance(p.network, str | None) else "ties.csv",
    }
    return {name: file for name, file in files.items() if file}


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


def _described(code: Any) -> str:
    if isinstance(code, Mapping):
        return "{" + ", ".join(f"{_described(each)}: {share}" for each, share in code.items()) + "}"
    if isinstance(code, list | tuple):
        return "[" + ", ".join(map(_described, code)) + "]"
    return getattr(code, "__name__", type(code).__name__)


def _stated(setup: Setup, name: Any) -> dict[str, Any]:
    """What sets a feature apart from the preset's, or from a plain one, and always its `change`."""
    feature, preset = setup.source.schema.features[name], setup.parameters.preset
    bare, base = Feature(), Feature() if preset is None else PRESETS[preset].population.features[name]
    return {
        key: without_point(value)
        for key, value in feature
        if key == "change" or value != getattr(bare, key) or value != getattr(base, key)
    }


def without_point(value: object) -> object:
    """A whole number as people write it: 5 and not 5.0."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value
