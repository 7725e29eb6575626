"""What the cards of Your data show: the choices, the checks of the inputs, and the columns."""

from contextlib import suppress
from typing import Any

import pandas as pd

from gameable.core.errors import InputError, counted
from gameable.core.parameters import DEFAULTS
from gameable.core.rules.black_box.adapter import SAVED_WITH, other_version
from gameable.dashboard.choices import BOXES, MENUS, options, read_table, sides
from gameable.dashboard.limits import menu
from gameable.dashboard.scenario import Scenario
from gameable.dashboard.uploads import NAMING_COLUMNS
from gameable.dashboard.wording import TITLES, drawn_outcomes, worded
from gameable.data.tables.checks import Concern
from gameable.data.tables.labels import NO_LABEL
from gameable.views.style import label
from gameable.views.text import listed

_PREVIEW_ROWS = 5
_MOST_NAMED = 6
_CONCERNS = {
    "leak": "Suspected leak",
    "derived": "Computed column",
    "weight": "Row weights",
    "small_group": "Small groups",
}

Action = tuple[str, dict[str, Any]]  # a button, and the choice that it makes


def cards(scenario: Scenario) -> dict[str, Any]:
    frame, candidates, setting = scenario.frame, scenario.candidates, scenario.settings.get
    column, side_of = setting("label"), sides(scenario)
    good = next((each for each, side in side_of.items() if side == "favorable"), None)
    titles = {
        name: f"{label(name)} ({len(candidates.outcomes[name])} values)" for name in candidates.undecided
    }
    titles[NO_LABEL] = "None: no outcomes are known"
    inputs, left_out = [], []
    with suppress(InputError):  # the checks say why there are no columns yet
        columns = scenario.columns
        inputs = [each.row(guessed=name in columns.guessed) for name, each in columns.items()]
        reasons = columns.inference.left_out.items()
        left_out = [[label(name), worded(why)] for name, why in reasons if name not in (*columns, column)]
    return {
        "name": scenario.file_names.get("data", scenario.title),
        "shape": f"{counted(len(frame), 'row')}, {counted(frame.shape[1], 'column')}",
        "header": list(map(label, frame)),
        "preview": [list(map(_cell, row)) for row in frame.head(_PREVIEW_ROWS).itertuples(index=False)],
        "notes": list(scenario.settings["data"].notes),
        "titles": TITLES,
        "label": menu(options(scenario, "label"), column, lambda name: titles.get(name, label(name))),
        "unfit": [f"{label(name)} ({why})" for name, why in candidates.unfit.items()],
        "near_misses": candidates.near_misses if column is None else [],
        "favorable": menu(list(side_of), good),
        "sides": [[label(each), side] for each, side in side_of.items() if column in candidates.undecided],
        **{name: menu(options(scenario, name), setting(name), _option_title) for name in MENUS},
        "typed": {name: _box_text(name, setting(name, DEFAULTS[name])) for name in BOXES},
        "refused": scenario.refused,
        "model": _model(scenario),
        "checks": _checks(scenario),
        "inputs": inputs,
        "left_out": left_out,
    }


def _option_title(option: Any) -> str:
    return listed(map(label, option)) if isinstance(option, list) else label(option)


def _box_text(name: str, value: Any) -> str:
    if isinstance(value, list):
        return ("; " if name == "knockouts" else ", ").join(map(str, value))
    return value if isinstance(value, str) else _cell(value, 10)


def _cell(value: Any, digits: int = 6) -> str:
    if pd.isna(value) is True:
        return ""
    return f"{value:.{digits}g}" if isinstance(value, float) else label(value)


def _model(scenario: Scenario) -> dict[str, Any]:
    model, learner = scenario.model, scenario.learner
    cutoff = "cutoff" if model is None or learner.has_probabilities else None
    if scenario.settings.get("weights") is not None:
        about, cutoff = "The scenario's own weights decide.", "threshold"
    elif model is None:
        about = f"{learner.title.capitalize()} is fitted to the table."
    elif learner.points_table:
        fields = counted(len({each.feature for each in model.bins}), "field")
        about, cutoff = f"A points table of {fields} and {counted(len(model.bins), 'bin')}.", "threshold"
    else:
        version = getattr(model, SAVED_WITH, None)
        about = f"{type(model).__name__}, used as it is. {other_version(version) if version else ''}"
    name = "" if model is None else scenario.file_names.get("learner", "Your model")
    return {"name": name, "about": about.strip(), "cutoff": cutoff}


def _checks(scenario: Scenario) -> dict[str, Any]:
    """What is found in the table as it is now corrected."""
    table, keep = read_table(scenario), ("Keep the earlier value", {"what": "keep"})
    found = [_finding("Not usable", each["why"], keep) for each in scenario.refused.values()]
    if scenario.fault and scenario.has_outcome:
        # A column that cannot be read can be left out, unless something needs it.
        needed = list(map(scenario.settings.get, NAMING_COLUMNS))
        unread = [name for name, why in table.refusals.items() if why == str(scenario.fault)]
        spare = [name for name in unread if scenario.model is None and name not in needed]
        ways = [("Leave it out", _excluding(scenario, name)) for name in spare]
        found.append(_finding("Cannot be used", str(scenario.fault), *ways) | {"grave": True})
    if not scenario.is_complete:
        return {"found": found, "notes": [], "guesses": 0}
    setup = scenario.setup
    found += [_concern(scenario, each) for each in setup.concerns]
    if doubtful := list(map(label, setup.doubtful)):
        more = [counted(len(doubtful) - _MOST_NAMED, "other")] if len(doubtful) > _MOST_NAMED else []
        text = f"Correct or confirm what people can do to {listed([*doubtful[:_MOST_NAMED], *more])}."
        found.append(_finding("Doubtful guess", text))
    if scenario.model is None:  # or else the model says which columns matter
        found += [_finding("Left out", why) for why in table.refusals.values()]
    said = {*table.notes, *(each.sentence for each in setup.concerns), *setup.idle.values()}
    notes = [worded(each) for each in (*setup.notes, *drawn_outcomes(setup)) if each not in said]
    return {"found": found, "notes": notes, "guesses": len(scenario.columns.guessed)}


def _finding(title: str, text: str, *actions: Action) -> dict[str, Any]:
    return {"title": title, "text": worded(text), "grave": bool(actions), "actions": actions}


def _concern(scenario: Scenario, concern: Concern) -> dict[str, Any]:
    columns, name, text = scenario.columns, concern.columns[0], concern.sentence
    place = list(columns).index(name) if name in columns.inputs else None
    cause = text.partition(" If it is ")[0]
    actions: list[Action] = []
    if concern in scenario.setup.leaks:
        actions = [("It is known before the decision", {"what": "vouch", "place": place})]
        if columns[name].optional:
            actions.insert(0, ("Leave it out", {"what": "change", "place": place, "value": "out"}))
        else:
            text = f"{cause} Your model reads it. If it is recorded after the decision, "
            text += "upload a model that was made without it."
        text += " An audit gives no verdict until this is settled."
    elif concern.kind == "leak":
        text = f"{cause} You have said that it is known before the decision."
    elif concern.kind == "weight":
        text = f"Does {name!r} say how many applicants each row stands for? "
        text += "If so, choose it as `sample_weight`."
        denial = _excluding(scenario, name) if place is None else {"what": "confirm", "place": place}
        actions = [("It does not", denial)]
    return _finding(_CONCERNS[concern.kind], text, *actions)


def _excluding(scenario: Scenario, name: Any) -> dict[str, Any]:
    return {"what": "exclude", "place": list(scenario.frame).index(name)}
