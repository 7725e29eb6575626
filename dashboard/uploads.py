"""A new table, model or scenario. It changes only what it must, and a sentence says what that was."""

from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

import tomlkit

from gameable.core.arrays import plain
from gameable.core.errors import InputError, first_few
from gameable.core.parameters import Parameters
from gameable.core.rules.black_box.adapter import input_names
from gameable.core.rules.names import matched_columns
from gameable.dashboard import limits
from gameable.dashboard.files import as_file, uploaded_part
from gameable.dashboard.outcomes import Candidates, good_outcome
from gameable.dashboard.scenario import SIDES, UPLOADED, Scenario
from gameable.dashboard.wording import TITLES
from gameable.data.scenarios import SCENARIO_FILE, names_file, read_scenario, tidy_keys
from gameable.data.tables.columns import several, value_key
from gameable.data.tables.labels import NO_LABEL
from gameable.data.tables.reading import Table
from gameable.data.toml_files import read_toml
from gameable.model.scenario import prepare, preset_settings
from gameable.views.style import label
from gameable.views.text import listed

NAMING_COLUMNS = ("label", "group", "sample_weight", "outcome", "amount")
_NAMED = {"table": "data", "model": "learner"}  # a download says what these files were first called


def new_scenario(name: str, table: Table, seed: int) -> Scenario:
    start = {"data": table}
    opened = Parameters(**preset_settings(start), data=table, n_people=max(len(table.frame), 1))
    scenario = Scenario(UPLOADED, name, start, start, opened, seed)
    return _with_new_table(scenario, name, Candidates(table.frame))


def with_table(scenario: Scenario, name: str, table: Table) -> tuple[Scenario, str]:
    """Every choice stays that the new table's columns allow."""
    settings, frame = scenario.settings, table.frame
    if frame.equals(scenario.frame):  # so that no result goes out of date
        table = settings["data"]
    changes = {"data": table, "exclude": [each for each in scenario.excluded if each in frame]}
    gone = [key for key in NAMING_COLUMNS if not _has_columns(table, settings.get(key))]
    candidates = Candidates(frame, settings.get("label"))
    outcomes = set(map(value_key, candidates.outcomes.get(settings.get("label"), ())))
    for side in SIDES:
        if kept := [each for each in several(settings.get(side)) if value_key(each) in outcomes]:
            changes[side] = kept
        elif side in settings and settings.get("label") != NO_LABEL:
            gone.append(side)
    if settings.get("n_people", 0) > len(frame):
        gone.append("n_people")
    changed = _unlisted(scenario).changed(changes, unset=[*gone, "groups"] if "group" in gone else gone)
    opened = scenario.opened.model_copy(update={"data": table, "n_people": len(frame)})
    changed = _with_new_table(changed.replaced(opened=opened, refused={}), name, candidates)
    lost = f", except {listed(f'“{TITLES[key]}”' for key in gone)}" if gone else ""
    return changed, f"{name} is now the table. Your choices stay{lost}."


def with_model(scenario: Scenario, model: Any, name: str = "") -> Scenario:
    """A model that reads a column which the table lacks is refused. None goes back to a fitted rule."""
    settings = scenario.settings
    columns = [each for each in scenario.frame if each != settings.get("label")]
    read = matched_columns(input_names(model), columns)
    excluded = [each for each in scenario.excluded if each not in read.values()]
    choices = {"learner": model, "weights": None, "exclude": excluded}
    if settings.get("favorable_class") not in classes_of(model):
        choices["favorable_class"] = None
    changed = _unlisted(scenario).chosen(choices)
    changed = changed.replaced(file_names={**scenario.file_names, "learner": name}, refused={})
    # A Pipeline may do without a column that it drops.
    if (absent := [each for each, column in read.items() if column is None]) and changed.fault:
        raise InputError(
            f"{name} reads columns that are not among the inputs of {scenario.title}: "
            f"{first_few(map(repr, absent), 20)}. Upload a table that has them first, or another model."
        )
    return changed


def with_label(scenario: Scenario, column: Any) -> Scenario:
    good = None if column == NO_LABEL else good_outcome(scenario.frame[column])
    freed = {key: None for key in NAMING_COLUMNS if scenario.settings.get(key) == column}
    choices = {"label": column, "favorable": None if good is None else [good], "unfavorable": None}
    # What gives away one outcome need not give away another.
    return _unlisted(scenario).chosen(freed | choices).replaced(vouched=frozenset())


def uploaded_scenario(name: str, parts: dict[str, bytes], present: Scenario) -> Scenario:
    """A file that it names is looked for only among its `parts`, and then in the `present` scenario."""
    with as_file(name, parts[SCENARIO_FILE]) as path:
        entries = tidy_keys(read_toml(path))
        files = {
            key: PureWindowsPath(each.strip()).name for key, each in entries.items() if names_file(key, each)
        }
        # The paths are struck out, so that the reader cannot so much as look for them.
        path.write_text(tomlkit.dumps(entries | dict.fromkeys(files, "./upload")), encoding="utf-8")
        stored = read_scenario(path)
    loaded, file_names = {}, dict(files)
    for key, file in files.items():
        if file in parts:
            loaded[key] = uploaded_part(key, file, parts[file])
        elif present.file_names.get(key) == file:
            loaded[key] = present.settings[key]
        else:
            raise InputError(f"{name} needs {file}. Upload that first, or upload both in one zip.")
    if "data" in stored.settings and "data" not in files and present.table is not None:
        loaded["data"], file_names["data"] = present.table, present.file_names.get("data", name)
    setup = prepare(replace(stored, settings=stored.settings | loaded))
    limits.check_work(setup)
    first_named = stored.sections.get("audit", {})
    file_names |= {key: label(first_named[part]) for part, key in _NAMED.items() if part in first_named}
    scenario = Scenario.from_setup(UPLOADED, file_names.get("data", name), setup, setup.chosen_seed(None))
    verified = several(stored.options("exposure", ("verified",)).get("verified"))
    inputs = tuple(each for each in setup.source.schema.features if str(each) in map(str, verified))
    return replace(
        scenario, file_names=file_names, verified=inputs, rounds=min(scenario.rounds, limits.ROUNDS)
    )


def classes_of(model: Any) -> list[Any]:
    return [plain(each) for each in getattr(model, "classes_", ())]


def _has_columns(table: Table, named: Any) -> bool:
    names = named if isinstance(named, list) else [named] if isinstance(named, str | int) else []
    return all(name in table.frame or name == NO_LABEL for name in names)


def _with_new_table(scenario: Scenario, name: str, candidates: Candidates) -> Scenario:
    """It goes by the table's name. If it has no outcome column, and only one is evident, that is chosen."""
    names = {**scenario.file_names, "data": name}
    scenario = scenario.replaced(key=UPLOADED, title=name, file_names=names, candidates=candidates)
    if "label" in scenario.settings:
        return scenario
    evident = [each for each in candidates.outcomes if good_outcome(scenario.frame[each]) is not None]
    return with_label(scenario, evident[0]) if len(evident) == 1 else scenario


def _unlisted(scenario: Scenario) -> Scenario:
    """A scenario file lists its inputs. As edits, its entries outlast a change of the table or the model."""
    listing = [name for name in scenario.settings if name.partition(".")[0] in ("features", "guessed")]
    return scenario.changed({}, listing).replaced(edits=scenario.columns.stated()) if listing else scenario
