"""Keeping the results of a format-1 scenario."""

from dataclasses import replace
from typing import Any

from gameable.core.rules.card.scorecard import Scorecard
from gameable.data.tables.columns import find_column
from gameable.data.tables.labels import read_labels
from gameable.model.sources import load_table


def as_in_format_1(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings, whose files are loaded, changed so that they give the results that they gave then."""
    migrated = dict(settings)
    # There, a points table ran even if it looked wrong beside the table.
    if isinstance(card := settings.get("learner"), Scorecard):
        migrated["learner"] = replace(card, confirmed=True)
    # And `unfavorable` dropped the rows with any other label.
    for name in ("data", "test_data"):
        if any(settings.get(each) is None for each in (name, "label", "unfavorable")):
            continue
        table = load_table(settings[name], settings.get("missing_values"))
        label = table.frame[find_column(table.frame, settings["label"], "label")]
        sides = settings.get("favorable"), settings["unfavorable"]
        if (known := read_labels(label, *sides, needs_both=False, all_occur=False).known) is None:
            continue
        note = (
            f"Left out {(~known).sum():,} of {len(known):,} rows, whose outcome is unknown, because the "
            "scenario is in format 1. If they are declined applicants, that hides most of the gaming. "
            "To keep them, change its format to 2."
        )
        written = {column: cells[known] for column, cells in table.as_written.items()}
        migrated[name] = replace(
            table, frame=table.frame[known], notes=(*table.notes, note), as_written=written
        )
    return migrated
