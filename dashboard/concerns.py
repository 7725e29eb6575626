"""The checks of the inputs, in the page's words, with what a visitor can do about each."""

from typing import Any

from gameable.core.errors import counted
from gameable.dashboard.choices import read_table
from gameable.dashboard.scenario import Scenario
from gameable.dashboard.wording import worded
from gameable.data.tables.checks import Concern
from gameable.model.scenario import Setup
from gameable.views.style import label
from gameable.views.text import listed

_TITLES = {
    "leak": "Suspected leak",
    "derived": "Computed column",
    "weight": "Row weights",
    "small_group": "Small groups",
}
_MOST_NAMED = 6

Action = tuple[str, dict[str, Any]]  # a button, and the choice that it makes


def checks(scenario: Scenario) -> dict[str, Any]:
    """What is found in the table as it is now corrected."""
    found = [
        _finding("Not usable", each.why, [("Keep the earlier value", {"what": "keep"})])
        for each in scenario.refused.values()
    ]
    if scenario.fault and scenario.has_outcome:
        found.append(_finding("Cannot be used", str(scenario.fault), _ways_round(scenario), grave=True))
    if not scenario.is_complete:
        return {"found": found, "notes": [], "guesses": 0}
    setup, table = scenario.setup, read_table(scenario)
    found += [_concern(scenario, each) for each in setup.concerns]
    if doubtful := [label(name) for name in setup.doubtful]:
        more = [counted(len(doubtful) - _MOST_NAMED, "other")] if len(doubtful) > _MOST_NAMED else []
        text = f"Correct or confirm what people can do to {listed([*doubtful[:_MOST_NAMED], *more])}."
        found.append(_finding("Doubtful guess", text))
    if scenario.model is None:  # or else the model says which columns matter
        found += [_finding("Left out", why) for why in table.refusals.values()]
    said = {*table.notes, *(each.sentence for each in setup.concerns), *setup.idle.values()}
    notes = [each for each in (*setup.notes, *drawn_outcomes(setup)) if each not in said]
    return {"found": found, "notes": list(map(worded, notes)), "guesses": len(scenario.columns.guessed)}


def open_leaks(setup: Setup) -> list[str]:
    """What bars trusting any number."""
    return [
        f"{worded(each.sentence)} Settle that under Your data before you rely on these numbers."
        for each in setup.leaks
    ]


def drawn_outcomes(setup: Setup) -> list[str]:
    unknown = setup.dataset.unknown_outcomes
    return [] if unknown is None else [unknown.sentence]


def _finding(
    title: str, text: str, actions: list[Action] | None = None, grave: bool = False
) -> dict[str, Any]:
    return {"title": title, "text": worded(text), "grave": grave or bool(actions), "actions": actions or []}


def _concern(scenario: Scenario, concern: Concern) -> dict[str, Any]:
    columns, name, text = scenario.columns, concern.columns[0], concern.sentence
    actions: list[Action] = []
    if concern in scenario.setup.leaks:
        place = columns.names.index(name)
        actions = [("It is known before the decision", {"what": "vouch", "place": place})]
        if columns.named_by_rule:
            text = f"{_first_sentence(text)} Your model reads it. If it is recorded after the decision, "
            text += "upload a model that was made without it."
        else:
            actions.insert(0, ("Leave it out", {"what": "change", "place": place, "value": "out"}))
        text += " An audit gives no verdict until this is settled."
    elif concern.kind == "leak":
        text = f"{_first_sentence(text)} You have said that it is known before the decision."
    elif concern.kind == "weight":
        text = (
            f"Does {name!r} say how many applicants each row stands for? If so, choose it as `sample_weight`."
        )
        kept = name in columns.inputs and {"what": "confirm", "place": columns.names.index(name)}
        actions = [("It does not", kept or _leaving_out(scenario, name))]
    return _finding(_TITLES[concern.kind], text, actions)


def _first_sentence(text: str) -> str:
    return text.partition(" If it is ")[0]


def _ways_round(scenario: Scenario) -> list[Action]:
    """A column that cannot be read can be left out, unless something needs it."""
    needed = list(map(scenario.settings.get, ("label", "group", "amount", "sample_weight", "outcome")))
    unread = [name for name, why in read_table(scenario).refusals.items() if why == str(scenario.fault)]
    spare = [name for name in unread if scenario.model is None and name not in needed]
    return [("Leave it out", _leaving_out(scenario, name)) for name in spare]


def _leaving_out(scenario: Scenario, name: Any) -> dict[str, Any]:
    return {"what": "exclude", "place": list(read_table(scenario).frame).index(name)}
