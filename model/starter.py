"""The commented scenario file that `gameable init` writes for a table."""

import os
from pathlib import Path

from gameable.core.parameters import ABOUT
from gameable.core.validation import choices
from gameable.data.files import user_path
from gameable.data.scenarios import FORMAT
from gameable.data.tables.inference import observed_range
from gameable.data.toml_files import assignment, comment
from gameable.model.assumptions import causal
from gameable.model.saving import resolved_settings, tables_lines, without_point
from gameable.model.scenario import Setup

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


def starter_scenario(setup: Setup, data: Path, target: Path, model: Path | None = None) -> str:
    """`setup` is that of the bare table at `data`, and `target` is where the text will be kept.

    `model` is the file of the setup's learner, if a scenario may name it.
    """
    settings = resolved_settings(setup)
    for name, entry in settings["features"].items():
        # So that a column keeps its range when someone makes it movable.
        feature, frame = setup.source.schema.features[name], setup.source.frame
        if frame is not None and feature.change == "none" and name not in setup.personal_columns:
            entry |= {
                key: without_point(value) for key, value in observed_range(frame[name], feature).items()
            }
    lines = ["# A gameable scenario. Paths are relative to this file.", assignment("format", FORMAT), ""]
    lines += comment(*setup.notes)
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
    settled = {*stated, "learner"} if own_model else set(stated)
    if "threshold" in stated:
        settled |= {"cutoff", "retrain_every"}
    for name in (name for name in _OFFERED if name not in settled):
        names = f" Names: {', '.join(choices(name))}." if choices(name) else ""
        lines += ["", *comment(ABOUT[name].help + names), f"# {assignment(name, settings[name])}"]
    for sentence in causal(setup):
        lines += ["", *comment(sentence)]
    lines += ["", _FEATURES_KEY, *tables_lines(settings, setup, setup.leaks)]
    return "\n".join(lines) + "\n"


def _seen_from(target: Path, data: Path) -> Path:
    """Relative where the two share a folder below the root, so that they can be moved together."""
    table, folder = user_path(data).parent.resolve() / data.name, target.parent.resolve()
    related = table.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(table, folder)) if related else table
