"""Everything that is found by comparing a later table with the scenario's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from gameable.batch.later import Later
from gameable.batch.later.changes import rounded_alike
from gameable.batch.later.scored import Scored, earlier_people, scored
from gameable.batch.monitoring.breakdown import field_table, group_table
from gameable.batch.monitoring.drift import UNKNOWN_DRIFT, Drift, find_drift
from gameable.batch.monitoring.in_force import doubt_about_rule
from gameable.batch.monitoring.refits import find_refits
from gameable.batch.monitoring.response import Response, find_response
from gameable.batch.monitoring.verified import Verified, read_verified
from gameable.core.arrays import Column
from gameable.core.errors import counted
from gameable.core.people.population import People
from gameable.core.rules.rule import Rule
from gameable.data.tables.applicants import group_column
from gameable.data.tables.columns import quoted_list
from gameable.data.tables.groups import group_codes
from gameable.model.scenario import Setup

Cause = Literal["selection", "recording", "rule"]

# With no declined rows any surplus near the cutoff makes a step, so the evidence must be overwhelming.
_LEVEL_WITHOUT_DECLINED = 1e-4


@dataclass(frozen=True, eq=False)
class Comparison:
    later: Later
    response: Response  # whatever the verdict makes of it
    obstacle: str | None  # why there is no verdict
    cause: Cause | None
    drift: Drift
    verified: Verified
    fields: pd.DataFrame
    groups: pd.DataFrame
    rows: tuple[int, int]  # of the earlier and the later table, that were compared at the cutoff
    accepted: tuple[float, float]  # the share of each table
    notes: tuple[str, ...]

    @property
    def alarm(self) -> bool | None:
        return None if self.obstacle else self.response.alarm


class Baseline:
    """The scenario's table under its rule, which any number of later tables can be compared with."""

    def __init__(self, setup: Setup, rule: Rule, seed: int) -> None:
        self.setup, self.rule, self.people = setup, rule, earlier_people(setup, seed)
        self.refits = find_refits(self.people, setup, rule, seed)
        self.scored = self.refits.scored(self.people, rule)

    def compare(self, later: Later, verified: Mapping[Any, Any] | None = None) -> Comparison:
        setup, rule = self.setup, self.rule
        sample = read_verified(verified, later, setup, rule)
        notes = [*setup.dataset.notes, *later.notes, *self.refits.notes, *sample.notes]
        before, after = self._recorded_alike(later)
        old, new = (_judged_by_score(each, later) for each in (before, after))
        tested, one_rule = (before.only(old), after.only(new)), None if self.refits.folds else rule
        response = find_response(*tested, one_rule)
        obstacle, cause = _verdict(setup, later, response)
        unfit = obstacle and any(each.breaks_scores or each.kind == "accepted_only" for each in later.changes)
        codes = _later_groups(setup, later, notes)
        groups = group_table(*tested, None if codes is None or unfit else codes[new], one_rule, response)
        if obstacle:
            groups.loc[
                groups["alarm"].ne(True),
                ["p_value", "crossed", "crossed_low", "crossed_high", "crossed_share"],
            ] = np.nan
            groups["alarm"] = groups["alarm"].astype(object).where(groups["alarm"].eq(True), None)
        notes += _cautions(setup, response, obstacle, after)
        return Comparison(
            later=later,
            response=response,
            obstacle=obstacle,
            cause=cause,
            drift=UNKNOWN_DRIFT if unfit else find_drift(before, after),
            verified=sample,
            fields=field_table(*tested, response.crossing if response.alarm and not obstacle else None),
            groups=groups,
            rows=(len(tested[0]), len(tested[1])),
            accepted=(_accepted(before), _accepted(after)),
            notes=tuple(notes),
        )

    def alarm(self, later: Later) -> bool:
        """Whether `compare` would raise the alarm, without the cost of the counts and tables."""
        old, new = (each.only(_judged_by_score(each, later)) for each in self._recorded_alike(later))
        response = find_response(old, new, None if self.refits.folds else self.rule)
        return bool(response.alarm) and _verdict(self.setup, later, response)[0] is None

    def _recorded_alike(self, later: Later) -> tuple[Scored, Scored]:
        old: People = rounded_alike(self.people, later.changes, "earlier")
        new: People = rounded_alike(later.people, later.changes, "later")
        return (
            self.scored if old is self.people else self.refits.scored(old, self.rule),
            later.scored if new is later.people else scored(new, self.rule),
        )


def _judged_by_score(rows: Scored, later: Later) -> Column:
    """Not those whom a knock-out declines, nor blanks and codes that one table has more of."""
    kept = ~rows.knocked_out & (rows.weight > 0)
    for change in later.changes:
        if change.kind == "blanks":
            kept &= rows.column(change.column).notna().to_numpy()
        elif change.kind == "code":
            kept &= rows.column(change.column).to_numpy() != change.value
    return kept


def _accepted(rows: Scored) -> float:
    return float(np.average(rows.accepted, weights=rows.weight)) if rows.weight.any() else np.nan


def _verdict(setup: Setup, later: Later, response: Response) -> tuple[str | None, Cause | None]:
    """Why there is no verdict, if so; and what has changed, if it is no response."""
    if broken := [each.column for each in later.changes if each.breaks_scores]:
        return f"the two tables do not record {quoted_list(broken)} alike", "recording"
    if (
        any(each.kind == "accepted_only" for each in later.changes)
        and not response.p_value < _LEVEL_WITHOUT_DECLINED
    ):
        return "the later table has next to no declined applications", "selection"
    if response.alarm:
        return None, None
    if doubt := doubt_about_rule(setup, later):
        return doubt, "rule"
    causes: list[Cause] = [each.cause for each in later.changes]
    return response.step.obstacle, next(iter(causes), "selection" if response.selection else None)


def _later_groups(setup: Setup, later: Later, notes: list[str]) -> Column | None:
    if not setup.source.groups:
        return None
    names = setup.group_columns or ("group",)
    if absent := [name for name in names if name not in later.frame.columns]:
        notes.append(f"The later table has no column {quoted_list(absent)}, so groups are not compared.")
        return None
    column = group_column(later.frame, names)
    assert column is not None
    name, codes = column.name, group_codes(column, setup.source.groups)
    if strangers := int((codes < 0).sum()):
        notes.append(
            f"Counted in no group: {counted(strangers, 'later row')} whose {name!r} is not in the scenario's "
            "table."
        )
    return codes


def _cautions(setup: Setup, response: Response, obstacle: str | None, later: Scored) -> list[str]:
    p, rough = setup.parameters, not obstacle and response.scores.roughness > 1
    cautions = {
        f"The cutoff that is tested is a shifted one: `threshold_shift` moves it by {p.threshold_shift:g}. "
        "If that shift was not in force, set it to 0.": p.threshold_shift,
        "The rule that is tested is the one tuned for the response, and not the one that was given. If that "
        "was not in force, do not anticipate.": p.anticipates,
        f"Knock-outs decline {counted(int(later.knocked_out.sum()), 'later row')}, left out of the test. "
        "Lies that clear a knock-out count among those admitted by drift.": later.knocked_out.any(),
        "The tables differ unevenly away from the cutoff too, so a step must be larger to count.": rough,
        "With a `capacity`, the cutoff moves as people respond. Only the first one is tested.": p.capacity,
        "A `lottery` blurs the cutoff, so people may respond without making a step.": p.lottery,
        f"There is no verdict, because {obstacle}.": obstacle,
    }
    return [sentence for sentence, applies in cautions.items() if applies]
