"""The commented scenario that `gameable init` writes for a table."""

import os
from pathlib import Path

from gameable.core.parameters import ABOUT
from gameable.core.validation import choices
from gameable.data.scenarios import FORMAT
from gameable.data.toml_text import assignment, comment
from gameable.model.assumptions import causal
from gameable.model.scenario_text import resolved_settings, tables_lines
from gameable.model.setup import Setup

_OFFERED = (
    *("learner", "cutoff", "feedback_noise", "detection", "enforce"),
    *(
        "benefit",
        "improve_cost",
        "cost_ratio",
        "imitator_share",
        "perceiver_share",
        "rounds",
        "retrain_every",
    ),
)
_FEATURES_KEY = """\
# The inputs, as inferred from the table. Check each; remove an entry to leave its column out.
#   change         "both", "improve", "fake" or "none"
#   direction      "any", "up" or "down"
#   min, max       limits of a move, in the column's own units; none unless stated
#   integer        true if it moves in whole steps
#   unit           the change that is one unit of effort; otherwise twice the interquartile range
#   categorical    true for a category, which never changes
#   missing_codes  numbers, such as -9, that stand for no value; such a cell never changes"""


def starter_scenario(setup: Setup, data: Path, target: Path) -> str:
    """`setup` is that of the bare table at `data`, and `target` is where the text will be kept."""
    settings = resolved_settings(setup)
    lines = ["# A gameable scenario. Paths are relative to this file.", assignment("format", FORMAT), ""]
    lines += [line for note in setup.notes for line in comment(note)]
    lines += [assignment("data", _seen_from(target, data))]
    lines += [
        assignment(name, settings[name]) for name in ("label", "favorable", "group") if name in settings
    ]
    lines += ["", "# The defaults of the main parameters. To change one, remove its # and keep it here."]
    for name in _OFFERED:
        words = f" Names: {', '.join(choices(name))}." if choices(name) else ""
        lines += ["", *comment(ABOUT[name].help + words), f"# {assignment(name, settings[name])}"]
    for sentence in causal(setup):
        lines += ["", *comment(sentence)]
    lines += ["", _FEATURES_KEY, *tables_lines(settings, setup)]
    return "\n".join(lines) + "\n"


def _seen_from(target: Path, data: Path) -> Path:
    """Relative where the two share a folder below the root, so that they can be moved together."""
    table, folder = data.expanduser().parent.resolve() / data.name, target.parent.resolve()
    related = table.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(table, folder)) if related else table
