"""Keeping the results of a format-1 scenario."""

from dataclasses import replace
from typing import Any

from gameable.core.rules.card.scorecard import Scorecard
from gameable.data.tables.columns import find_column
from gameable.data.tables.labels import read_labels
from gameable.model.sources import load_table


def without_unknown_outcomes(settings: dict[str, Any]) -> dict[str, Any]:
    """There, `unfavorable` dropped the rows with any other label. The settings' files are loaded."""
    if settings.get("unfavorable") is None or settings.get("label") is None:
        return settings
    migrated = dict(settings)
    for name in (name for name in ("data", "test_data") if settings.get(name) is not None):
        table = load_table(settings[name], settings.get("missing_values"))
        label = table.frame[find_column(table.frame.columns, settings["label"], "label")]
        sides = settings.get("favorable"), settings["unfavorable"]
        known = read_labels(label, *sides, needs_both=False, all_occur=False).known
        if known is None:
            continue
        note = (
            f"Left out {(~known).sum():,} of {len(known):,} rows, whose outcome is unknown, because the "
            "scenario is in format 1. If they are declined applicants, that hides most of the gaming. "
            "To keep them, change its format to 2."
        )
        as_written = {column: cells[known] for column, cells in table.as_written.items()}
        migrated[name] = replace(
            table, frame=table.frame[known], notes=(*table.notes, note), as_written=as_written
        )
    return migrated


def with_card_confirmed(settings: dict[str, Any]) -> dict[str, Any]:
    """There, a points table ran even if it looked wrong beside the table."""
    card = settings.get("learner")
    return settings | {"learner": replace(card, confirmed=True)} if isinstance(card, Scorecard) else settings
