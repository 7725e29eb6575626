"""A new table or model in a scenario. It changes only what it must, and a sentence says what that was."""

from typing import Any

from gameable.core.arrays import plain
from gameable.core.errors import InputError, first_few
from gameable.core.parameters import Parameters
from gameable.core.rules.black_box.adapter import input_names
from gameable.core.rules.names import matched_columns
from gameable.dashboard.outcomes import Candidates, evident_good
from gameable.dashboard.scenario import UPLOADED, Scenario
from gameable.dashboard.wording import TITLES
from gameable.data.tables.columns import several, value_key
from gameable.data.tables.labels import NO_LABEL
from gameable.data.tables.reading import Table
from gameable.model.scenario import preset_settings
from gameable.views.text import listed

SIDES = ("favorable", "unfavorable")
_NAMING_COLUMNS = ("label", "group", "sample_weight", "outcome", "amount")


def new_scenario(name: str, table: Table, seed: int) -> Scenario:
    start = {"data": table}
    opened = Parameters(**preset_settings(start), data=table, n_people=max(len(table.frame), 1))
    candidates = Candidates.in_table(table.frame)
    scenario = Scenario(
        UPLOADED, name, start, start, opened, seed, file_names={"data": name}, candidates=candidates
    )
    return _with_evident_label(scenario)


def with_table(scenario: Scenario, name: str, table: Table) -> tuple[Scenario, str]:
    """Every choice stays that the new table's columns allow."""
    old, settings = scenario.table, scenario.settings
    assert old is not None
    if table.frame.equals(old.frame):  # so that no result goes out of date
        table = old
    gone = [key for key in _NAMING_COLUMNS if not _has_columns(table, settings.get(key))]
    candidates = Candidates.in_table(table.frame, settings.get("label"))
    outcomes = set(map(value_key, candidates.outcomes.get(settings.get("label"), ())))
    sides = {
        side: [each for each in several(settings.get(side)) if value_key(each) in outcomes] for side in SIDES
    }
    if settings.get("label") != NO_LABEL:
        gone += [side for side in SIDES if side in settings and not sides[side]]
    gone += ["n_people"] * (settings.get("n_people", 0) > len(table.frame))
    changes: dict[str, Any] = {side: values for side, values in sides.items() if values}
    changes |= {
        "data": table,
        "exclude": [each for each in several(settings.get("exclude")) if each in table.frame],
    }
    changed = _unlisted(scenario).changed(changes, unset=[*gone, *["groups"] * ("group" in gone)])
    changed = changed.replaced(
        key=UPLOADED,
        title=name,
        opened=scenario.opened.model_copy(update={"data": table, "n_people": len(table.frame)}),
        file_names={**scenario.file_names, "data": name},
        candidates=candidates,
        refused={},
    )
    lost = f", except {listed(f'“{TITLES[key]}”' for key in gone)}" if gone else ""
    return _with_evident_label(changed), f"{name} is now the table. Your choices stay{lost}."


def with_model(scenario: Scenario, name: str, model: Any) -> Scenario:
    """A model that reads a column which the table lacks is refused. None goes back to a fitted rule."""
    assert scenario.table is not None
    settings, names = scenario.settings, {**scenario.file_names, "learner": name}
    unset = ["weights", *["learner"] * (model is None)]
    unset += ["favorable_class"] * (settings.get("favorable_class") not in classes_of(model))
    columns = [each for each in scenario.table.frame if each != settings.get("label")]
    read = matched_columns(input_names(model), columns)
    excluded = [each for each in several(settings.get("exclude")) if each not in read.values()]
    changed = _unlisted(scenario).changed({"learner": model, "exclude": excluded}, unset)
    changed = changed.replaced(file_names=names, refused={})
    # A Pipeline may do without a column that it drops.
    if (absent := [each for each, column in read.items() if column is None]) and changed.fault:
        raise InputError(
            f"{name} reads columns that are not among the inputs of {scenario.title}: "
            f"{first_few(map(repr, absent), 20)}. Upload a table that has them first, or another model."
        )
    return changed


def with_label(scenario: Scenario, column: Any) -> Scenario:
    assert scenario.table is not None
    good = None if column == NO_LABEL else evident_good(scenario.table.frame[column])
    freed = [key for key in _NAMING_COLUMNS[1:] if scenario.settings.get(key) == column]
    unset = [*freed, "unfavorable", *["favorable"] * (good is None)]
    changed = _unlisted(scenario).changed({"label": column, "favorable": [good]}, unset)
    return changed.replaced(vouched=frozenset())  # what gives away one outcome need not give away another


def classes_of(model: Any) -> list[Any]:
    return [plain(each) for each in getattr(model, "classes_", ())]


def _has_columns(table: Table, named: Any) -> bool:
    names = named if isinstance(named, list) else [named] if isinstance(named, str | int) else []
    return all(name in table.frame or name == NO_LABEL for name in names)


def _with_evident_label(scenario: Scenario) -> Scenario:
    table, candidates = scenario.table, scenario.candidates
    assert table is not None
    assert candidates is not None
    if "label" in scenario.settings:
        return scenario
    evident = [each for each in candidates.outcomes if evident_good(table.frame[each]) is not None]
    return with_label(scenario, evident[0]) if len(evident) == 1 else scenario


def _unlisted(scenario: Scenario) -> Scenario:
    """A scenario file lists its inputs. As edits, its entries outlast a change of the table or the model."""
    listing = [name for name in scenario.settings if name.partition(".")[0] in ("features", "guessed")]
    if not listing:
        return scenario
    columns = scenario.columns
    unused = {name: {"change": "out"} for name in columns.names if name not in columns.inputs}
    return scenario.changed({}, listing).replaced(edits={**columns.stated(), **unused})
