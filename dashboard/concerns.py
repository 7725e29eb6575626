"""The checks of the inputs, in the page's words, with what a visitor can do about each."""

import re
from typing import Any

from gameable.core.errors import InputError
from gameable.dashboard.session import worded
from gameable.dashboard.uploads import Upload
from gameable.data.tables.checks import Concern
from gameable.views.dashboard.snapshot import Snapshot
from gameable.views.style import label
from gameable.views.text import counted, listed

# The ends of messages that tell a scenario file's author what to write.
_FOR_A_FILE = re.compile(
    r" (If it is recorded after|If it means no value|If it should, give it|Give it that `formula`).*"
)
_TITLES = {
    "leak": "Suspected leak",
    "derived": "Computed column",
    "weight": "Row weights",
    "small_group": "Small groups",
}
_NO_VALUE = "If a word stands for no value, enter it above, under “Words for no value”."
_MOST_NAMED = 6


def draft_checks(draft: Upload) -> dict[str, Any]:
    """What is found in the table as it is now corrected, and any `obstacle` to simulating it."""
    try:
        setup = draft.setup
    except InputError as error:
        found = [_obstacle(draft, error)] if draft.labelled else []
        return {"found": found, "notes": [], "guesses": 0, "obstacle": _worded(str(error))}
    found = [_finding(draft, each) for each in setup.concerns]
    if doubtful := [label(name) for name in setup.doubtful]:
        more = [counted(len(doubtful) - _MOST_NAMED, "other")] if len(doubtful) > _MOST_NAMED else []
        text = f"Correct or confirm what people can do to {listed([*doubtful[:_MOST_NAMED], *more])}."
        found.append({"title": "Doubtful guess", "text": text, "grave": False, "actions": []})
    if "learner" not in draft.settings:  # or else the model says which columns matter
        found += [
            {"title": "Left out", "text": f"{_worded(why)} {_NO_VALUE}", "grave": False, "actions": []}
            for why in draft.refusals.values()
        ]
    return {
        "found": found,
        "notes": [_worded(each) for each in setup.dataset.notes if each not in draft.table.notes],
        "guesses": len(set(setup.guesses) - {each.columns[0] for each in setup.leaks}),
        "obstacle": "",
    }


def run_warnings(run: Snapshot) -> list[str]:
    """What bars trusting the numbers on show: a leak that nobody has settled, or a rule that is amiss."""
    leaks = [
        f"{_worded(each.sentence)} Until that is settled, do not rely on these numbers."
        for each in run.setup.leaks
    ]
    return [*leaks, *(_worded(each.sentence) for each in run.rule_concerns)]


def _finding(draft: Upload, concern: Concern) -> dict[str, Any]:
    text, actions = _worded(concern.sentence), []
    if concern in draft.setup.leaks:
        place = list(draft.columns.guesses.features).index(concern.columns[0])
        actions = [["It is known before the decision", {"what": "confirm", "place": place}]]
        if draft.columns.all_needed:
            text += " Your model reads it. If it is recorded after the decision, upload one made without it."
        else:
            actions.insert(0, ["Leave it out", {"what": "change", "place": place, "value": "out"}])
        text += " An audit gives no verdict until this is settled."
    elif concern.kind == "leak":
        text += " You have kept it as an input."
    return {"title": _TITLES[concern.kind], "text": text, "grave": bool(actions), "actions": actions}


def _obstacle(draft: Upload, error: InputError) -> dict[str, Any]:
    text, actions = _worded(str(error)), []
    if (name := next((name for name, why in draft.refusals.items() if why == str(error)), None)) is not None:
        text += f" {_NO_VALUE}"
        if "learner" not in draft.settings and name not in map(
            draft.settings.get, ("label", "group", "amount")
        ):
            actions = [["Leave it out", {"what": "unread", "place": list(draft.table.frame).index(name)}]]
    return {"title": "Cannot be simulated", "text": text, "grave": True, "actions": actions}


def _worded(sentence: str) -> str:
    return worded(InputError(_FOR_A_FILE.sub("", sentence)))
