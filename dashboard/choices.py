"""How each control of Your data edits the scenario.

The browser names columns and values by their places, so it never names a column or a file.
"""

from typing import Any

from gameable.core.errors import InputError
from gameable.core.validation import validated
from gameable.dashboard.columns import CHECKS, LIMITS
from gameable.dashboard.limits import checked_number, option_at
from gameable.dashboard.scenario import SIDES, Scenario
from gameable.dashboard.uploads import classes_of, with_label
from gameable.dashboard.wording import explained
from gameable.data.tables.columns import is_numeric, several, value_key
from gameable.data.tables.labels import NO_LABEL
from gameable.data.tables.reading import Table

MENUS = ("group", "sample_weight", "outcome", "amount", "favorable_class")
_FIGURES = ("threshold", "cutoff", "tp_gain", "fp_loss")
BOXES = (*_FIGURES, "currency", "missing_values", "knockouts")
_BOXES_OF_A_COLUMN = (*LIMITS, *CHECKS)


def chosen(scenario: Scenario, what: Any, place: Any = None, value: Any = None) -> Scenario:
    """`what` is a menu, a box that takes a `value`, an action, or a key of the feature at `place`."""
    if what in (*BOXES, *_BOXES_OF_A_COLUMN):
        return _typed(scenario, what, place, "" if value is None else str(value).strip())
    if what in MENUS:
        choice = {what: None if place is None else option_at(options(scenario, what), place)}
        return scenario.chosen(choice | {"groups": None} if what == "group" else choice)
    outcomes = options(scenario, "favorable")
    match what:
        case "label":
            return with_label(scenario, option_at(options(scenario, "label"), place))
        case "favorable":
            return scenario.chosen({"favorable": [option_at(outcomes, place)], "unfavorable": None})
        case "side":
            now = sides(scenario) | {option_at(outcomes, place): value}
            by_side = {side: [each for each in now if now[each] == side] or None for side in SIDES}
            return scenario.chosen(by_side)
        case "exclude":
            return scenario.changed({"exclude": [*scenario.excluded, option_at(list(scenario.frame), place)]})
        case "keep":
            return scenario.replaced(refused={})
    return _with_column(scenario, what, place, value)


def options(scenario: Scenario, menu: str) -> list[Any]:
    candidates, label, now = scenario.candidates, scenario.settings.get("label"), scenario.settings.get(menu)
    if menu == "label":
        return [*candidates.outcomes, NO_LABEL]
    if menu == "favorable":
        return candidates.outcomes.get(label, [])
    if menu == "favorable_class":
        return classes_of(scenario.model)
    frame = read_table(scenario).frame
    columns = candidates.groupings if menu == "group" else [each for each in frame if is_numeric(frame[each])]
    if menu == "outcome":
        columns = [each for each in columns if frame[each].min() >= 0 and frame[each].max() <= 1]
    offered = [each for each in columns if each != label]
    return offered if now is None or now in offered else [*offered, now]


def sides(scenario: Scenario) -> dict[Any, str]:
    """The side of each of the outcome's values; empty if it is undecided."""
    named = {value_key(each): side for side in SIDES for each in several(scenario.settings.get(side))}
    return {each: named.get(value_key(each), "") for each in options(scenario, "favorable")}


def read_table(scenario: Scenario) -> Table:
    return scenario.settings["data"].with_missing(several(scenario.settings.get("missing_values")))


def _typed(scenario: Scenario, what: str, place: Any, text: str) -> Scenario:
    """Text that cannot be used stays in its box, and bars every result until it is mended."""
    box = what if what in BOXES else f"{what} {place}"
    others = {key: each for key, each in scenario.refused.items() if key != box}
    try:
        if what in _BOXES_OF_A_COLUMN:
            return _with_column(scenario, what, place, text).replaced(refused=others)
        # With other words for no value, a column that could not be read may be readable.
        unread = scenario.settings["data"].refusals if what == "missing_values" else ()
        excluded = [each for each in scenario.excluded if each not in unread]
        return scenario.chosen({what: _value(what, text) if text else None, "exclude": excluded})
    except InputError as error:
        return scenario.replaced(refused=others | {box: {"typed": text, "why": explained(error)}})


def _value(name: str, text: str) -> Any:
    if name == "knockouts":
        return validated({name: [each.strip() for each in text.split(";") if each.strip()]}).knockouts
    value = checked_number(text, f"`{name}`") if name in _FIGURES else text
    if name != "threshold":
        validated({name: value})
    return value


def _with_column(scenario: Scenario, what: Any, place: Any, value: Any) -> Scenario:
    columns = scenario.columns
    if what == "confirm_all":
        return scenario.replaced(edits=columns.confirmed(columns.guessed))
    name = option_at(list(columns), place)
    if what in ("confirm", "vouch"):
        vouched = scenario.vouched | {name} if what == "vouch" else scenario.vouched
        return scenario.replaced(edits=columns.confirmed([name]), vouched=vouched)
    # A new part for a column may take its boxes away.
    gone = [f"{key} {place}" for key in _BOXES_OF_A_COLUMN if what in ("change", "blank")]
    refused = {box: each for box, each in scenario.refused.items() if box not in gone}
    return scenario.replaced(edits=columns.edited(name, what, value), refused=refused)
