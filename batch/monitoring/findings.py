"""What monitoring found, in sentences."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gameable.batch.intervals import Estimate
from gameable.core.errors import first_few
from gameable.views import style, text

if TYPE_CHECKING:
    from gameable.batch.monitoring.monitor import Monitoring

_CUSTOMARY_PSI = 0.1
_MOST_NAMED = 4
_PRECISION = 0.05  # of the share of liars, for which a number of files is named
_SELECTION = "such as a change in overrides, in an earlier cutoff or in who completes an application"


def findings(found: "Monitoring") -> list[str]:
    """The verdict comes first."""
    changes = [each.sentence for each in found.later.changes]
    if len(changes) == 1 and not found.obstacle:
        changes[0] += " That is no response, and is allowed for."
    elif changes and not found.obstacle:
        changes[-1] += " None of these is a response."
    sentences = [*_at_the_cutoff(found), *changes, *_drift(found), *_verified(found)]
    if not np.isnan(psi := found.psi):
        side = "above" if psi > _CUSTOMARY_PSI else "within"
        sentences.append(f"The score's PSI is {psi:.3f}, {side} the customary limit of {_CUSTOMARY_PSI}.")
    return sentences


def _verdict(found: "Monitoring") -> str:
    step, p = found.response.step, f"(p {p_text(found.p_value)})"
    sign = "bunch" if step.bunched else "step up"
    if found.alarm:
        return f"People appear to be responding: scores {sign} at the cutoff, with a pile above it {p}."
    if step.found:
        return f"No sign of a response at the cutoff: scores {sign} there, but no pile shows above it {p}."
    return f"No sign of a response at the cutoff: the later scores do not clearly step up or bunch there {p}."


def _at_the_cutoff(found: "Monitoring") -> Iterator[str]:
    if found.obstacle:
        mend = " Give the rule that was in force, as a model or as weights and a threshold."
        yield f"No verdict: {found.obstacle}.{mend if found.cause == 'rule' else ''}"
        return
    yield _verdict(found)
    response, tally = found.response, found.response.scores.later
    later = f"of the {whole(tally.size * tally.applicants_per_row)} later applicants"
    value, low, high = map(whole, response.crossed)
    if found.alarm:
        short = " That leaves out anyone who moved but fell short." if response.step.bunched else ""
        yield f"About {value} {later} crossed it (95% interval {low} to {high}).{short}"
    if response.selection and found.alarm:
        yield (
            f"The hole below the cutoff does not match the pile above it, which fits a selection beside the "
            f"response, {_SELECTION}. The count is of those who arrived, and not of those who are missing."
        )
    elif response.selection:
        steps_down = "" if response.step.found else "The later scores step down at the cutoff. "
        yield f"{steps_down}The pattern fits selection, {_SELECTION}."
    if not found.alarm and not np.isnan(response.crossed.high):
        yield (
            f"Up to about {high} {later} could have crossed from just below the cutoff without showing. "
            "That is no ceiling on fraud: a lie that is not aimed at the cutoff makes no step."
        )
    if not found.fields.empty:
        moves = _moves(found.fields)
        yield (
            f"Those who crossed differ from those who stood below the cutoff in {moves}."
            if moves
            else "No single field stands out as the way across."
        )
    if names := [style.label(row.group) for row in found.groups.itertuples() if row.alarm]:
        where = f"within the {'groups' if len(names) > 1 else 'group'} {first_few(names, _MOST_NAMED)}"
        yield f"The response shows {where}." if found.alarm else f"Yet there is a sign {where}."


def _drift(found: "Monitoring") -> Iterator[str]:
    gained, moves = found.gained_by_drift, _moves(found.drift)
    if np.isnan(gained.value):
        yield "How the fakeable fields have moved cannot be measured on this table."
        return
    if found.drift.empty:
        yield "No input of this scenario can be faked, so nobody is admitted by a drift in one."
        return
    value, low, high = map(whole, found.admitted_by_drift)
    moved = f"the fakeable ones have moved: {moves}" if moves else "no fakeable one has moved on average"
    moved = f"Against earlier applicants with the same fixed inputs, {moved}."
    if gained.sign < 0:
        lost = whole(-gained.value)
        yield f"{moved} On balance their drift has cost about {lost} acceptances, which could hide lies."
    elif gained.sign == 0:
        yield f"{moved} Changes in them account for at most about {high} acceptances."
    else:
        included = ", counting those who crossed" if found.alarm else ""
        yield (
            f"{moved} Changes in them account for about {value} acceptances "
            f"(95% interval {low} to {high}){included}. "
            "Honest growth and selection do this too; only checking files can tell."
        )


def _verified(found: "Monitoring") -> Iterator[str]:
    for name, row in found.verified.iterrows():
        size = "" if np.isnan(row["typical_size"]) else f", typically by {text.percent(row['typical_size'])}"
        yield (
            f"Of {whole(row['checked'])} files with a verified {style.label(name)}, "
            f"{_share(Estimate.read(row, 'misstated'))} misstate it in their favour{size}, and "
            f"{text.percent(row['against'])} against themselves. "
            f"{_share(Estimate.read(row, 'decisive'))} are accepted only on the stated value."
        )
    needed = found.files_to_check(_PRECISION)
    files = f"to within {100 * _PRECISION:.0f} points, verify about {needed:,} files at random."
    if np.isnan(found.liar_share.value):
        yield f"To measure the share of the declined who lie {files}"
    else:
        yield (
            f"Of those whom the truth would decline, {_share(found.liar_share)} misstate: that is the "
            f"liar_share for an audit. To know it {files}"
        )


def _share(share: Estimate) -> str:
    return "{} ({} to {})".format(*map(text.percent, share))


def _moves(fields: pd.DataFrame) -> str:
    clear = fields[fields["stands_out"]]
    moves = [f"{field_name(row)} ({move_text(row, row.move)})" for row in clear.itertuples()]
    return first_few(moves, _MOST_NAMED)


def whole(people: float) -> str:
    return text.number(people, places=0)


def ceiling(high: float) -> str:
    """All that can be said of a count without an alarm."""
    return whole(high) if np.isnan(high) else f"up to {whole(high)}"


def p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"= {p_value:.3f}"


def field_name(row: Any) -> str:
    return style.label(row.field) + ("" if pd.isna(row.level) else f" = {style.label(row.level)}")


def move_text(row: Any, move: float) -> str:
    """In the field's own units, or for a level in percentage points."""
    if pd.isna(row.level):
        return text.number(move, signed=True)
    return f"{text.number(100 * move, signed=True, places=0)} points"
