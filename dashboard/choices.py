"""The controls of Your data: what each shows of the scenario, and how it edits it.

The browser names columns and values by their places, so it never names a column or a file.
"""

from typing import Any

import pandas as pd

from gameable.core.errors import InputError, counted
from gameable.core.parameters import DEFAULTS, learner_of
from gameable.core.rules.black_box.adapter import SAVED_WITH, other_version
from gameable.core.rules.card.scorecard import Scorecard
from gameable.core.validation import validated
from gameable.dashboard.limits import checked_number, menu, option_at
from gameable.dashboard.scenario import Refusal, Scenario
from gameable.dashboard.uploads import SIDES, classes_of, with_label
from gameable.dashboard.wording import TITLES, explained
from gameable.data.tables.columns import is_numeric, several, value_key
from gameable.data.tables.labels import NO_LABEL
from gameable.data.tables.reading import Table
from gameable.views.style import label
from gameable.views.text import listed

_PREVIEW_ROWS = 5
_MENUS = ("group", "sample_weight", "outcome", "amount", "favorable_class")
_FIGURES = ("threshold", "cutoff", "tp_gain", "fp_loss")
_BOXES = (*_FIGURES, "currency", "missing_values", "knockouts")
_BOXES_OF_A_COLUMN = ("min", "max", "check_rate", "catch_rate", "check_cost")


def chosen(scenario: Scenario, what: Any, place: Any = None, value: Any = None) -> Scenario:
    """`what` is a menu, a box that takes a `value`, an action, or a key of the feature at `place`."""
    if what in (*_BOXES, *_BOXES_OF_A_COLUMN):
        return _typed(scenario, what, place, "" if value is None else str(value).strip())
    if what in _MENUS:
        unset = [what] * (place is None) + ["groups"] * (what == "group")
        return scenario.changed({what: place is None or option_at(_options(scenario, what), place)}, unset)
    match what:
        case "label":
            return with_label(scenario, option_at(_options(scenario, "label"), place))
        case "favorable":
            return scenario.changed({"favorable": [option_at(_outcomes(scenario), place)]}, ["unfavorable"])
        case "side":
            return _sided(scenario, option_at(_outcomes(scenario), place), value)
        case "exclude":
            column = option_at(list(_table(scenario).frame), place)
            return scenario.changed({"exclude": [*several(scenario.settings.get("exclude")), column]})
        case "keep":
            return scenario.replaced(refused={})
    return _with_column(scenario, what, place, value)


def form(scenario: Scenario) -> dict[str, Any]:
    table, candidates, setting = _table(scenario), scenario.candidates, scenario.settings.get
    assert candidates is not None
    frame, column, outcomes = table.frame, setting("label"), _outcomes(scenario)
    sides = [[label(each), _side_of(scenario, each)] for each in outcomes]
    good = next((each for each, (_, side) in zip(outcomes, sides, strict=True) if side == "favorable"), None)

    def title(name: Any) -> str:
        return "None: no outcomes are known" if name == NO_LABEL else candidates.title(name)

    return {
        "name": scenario.file_names.get("data", scenario.title),
        "shape": f"{counted(len(frame), 'row')}, {counted(frame.shape[1], 'column')}",
        "header": [label(each) for each in frame.columns],
        "preview": [list(map(_cell, row)) for row in frame.head(_PREVIEW_ROWS).itertuples(index=False)],
        "notes": list(table.notes),
        "titles": TITLES,
        "label": menu(_options(scenario, "label"), column, title),
        "unfit": [f"{label(each)} ({why})" for each, why in candidates.unfit.items()],
        "near_misses": candidates.near_misses if column is None else [],
        "favorable": menu(outcomes, good),
        "sides": sides if column in candidates.undecided else [],
        **{name: menu(_options(scenario, name), setting(name), _option_title) for name in _MENUS},
        "typed": {name: _box_text(name, setting(name, DEFAULTS[name])) for name in _BOXES},
        "model": _model_form(scenario),
    }


def refusals(scenario: Scenario) -> dict[str, dict[str, str]]:
    """By box, what was typed there and why it cannot be used."""
    return {box: each._asdict() for box, each in scenario.refused.items()}


def read_table(scenario: Scenario) -> Table:
    return _table(scenario).with_missing(several(scenario.settings.get("missing_values")))


def _typed(scenario: Scenario, what: str, place: Any, text: str) -> Scenario:
    """Text that cannot be used stays in its box, and bars every result until it is mended."""
    box = what if what in _BOXES else f"{what} {place}"
    others = {key: each for key, each in scenario.refused.items() if key != box}
    try:
        if what in _BOXES_OF_A_COLUMN:
            return _with_column(scenario, what, place, text).replaced(refused=others)
        # With other words for no value, a column that could not be read may be readable.
        unread = _table(scenario).refusals if what == "missing_values" else ()
        excluded = [each for each in several(scenario.settings.get("exclude")) if each not in unread]
        value = _value(what, text) if text else None
        return scenario.changed({what: value, "exclude": excluded}, [what] * (value is None))
    except InputError as error:
        return scenario.replaced(refused=others | {box: Refusal(text, explained(error))})


def _value(name: str, text: str) -> Any:
    if name == "knockouts":
        conditions = [each.strip() for each in text.split(";") if each.strip()]
        return validated({name: conditions}).knockouts
    value = checked_number(text, f"`{name}`") if name in _FIGURES else text
    if name != "threshold":
        validated({name: value})
    return value


def _with_column(scenario: Scenario, what: Any, place: Any, value: Any) -> Scenario:
    columns = scenario.columns
    if what == "confirm_all":
        return scenario.replaced(edits=columns.confirmed(columns.guessed).edits)
    name = option_at(columns.names, place)
    if what in ("confirm", "vouch"):
        vouched = scenario.vouched | {name} if what == "vouch" else scenario.vouched
        return scenario.replaced(edits=columns.confirmed([name]).edits, vouched=vouched)
    # A new part for a column may take its boxes away.
    gone = [f"{key} {place}" for key in _BOXES_OF_A_COLUMN if what in ("change", "blank")]
    refused = {box: each for box, each in scenario.refused.items() if box not in gone}
    return scenario.replaced(edits=columns.edited(name, what, value).edits, refused=refused)


def _sided(scenario: Scenario, outcome: Any, side: Any) -> Scenario:
    def side_now(each: Any) -> Any:
        return side if each == outcome else _side_of(scenario, each)

    sides = {name: [each for each in _outcomes(scenario) if side_now(each) == name] for name in SIDES}
    return scenario.changed(sides, unset=[name for name in SIDES if not sides[name]])


def _side_of(scenario: Scenario, outcome: Any) -> str:
    named = {side: map(value_key, several(scenario.settings.get(side))) for side in SIDES}
    return next((side for side in SIDES if value_key(outcome) in named[side]), "")


def _table(scenario: Scenario) -> Table:
    if scenario.table is None:
        raise InputError("Upload a table first.")
    return scenario.table


def _outcomes(scenario: Scenario) -> list[Any]:
    return scenario.candidates.outcomes.get(scenario.settings.get("label"), []) if scenario.candidates else []


def _options(scenario: Scenario, name: str) -> list[Any]:
    frame, candidates, now = read_table(scenario).frame, scenario.candidates, scenario.settings.get(name)
    assert candidates is not None
    if name == "label":
        return [*candidates.outcomes, NO_LABEL]
    if name == "favorable_class":
        return classes_of(scenario.model)
    columns = candidates.groupings if name == "group" else [each for each in frame if is_numeric(frame[each])]
    if name == "outcome":
        columns = [each for each in columns if frame[each].min() >= 0 and frame[each].max() <= 1]
    offered = [each for each in columns if each != scenario.settings.get("label")]
    return offered if now is None or now in offered else [*offered, now]


def _option_title(option: Any) -> str:
    return listed(map(label, option)) if isinstance(option, list) else label(option)


def _model_form(scenario: Scenario) -> dict[str, Any]:
    model = scenario.model
    cutoff = "cutoff" if model is None or hasattr(model, "predict_proba") else None
    if scenario.settings.get("weights") is not None:
        about, cutoff = "The scenario's own weights decide.", "threshold"
    elif model is None:
        learner = learner_of(scenario.settings.get("learner") or DEFAULTS["learner"])
        about = f"{learner.title.capitalize()} is fitted to the table."
    elif isinstance(model, Scorecard):
        fields = counted(len({each.feature for each in model.bins}), "field")
        about, cutoff = f"A points table of {fields} and {counted(len(model.bins), 'bin')}.", "threshold"
    else:
        version = getattr(model, SAVED_WITH, None)
        about = f"{type(model).__name__}, used as it is. {other_version(version) if version else ''}"
    name = "" if model is None else scenario.file_names.get("learner", "Your model")
    return {"name": name, "about": about.strip(), "cutoff": cutoff}


def _box_text(name: str, value: Any) -> str:
    if isinstance(value, list):
        return ("; " if name == "knockouts" else ", ").join(map(str, value))
    return value if isinstance(value, str) else _cell(value, 10)


def _cell(value: Any, digits: int = 6) -> str:
    if pd.isna(value) is True:
        return ""
    return f"{value:.{digits}g}" if isinstance(value, float) else label(value)
