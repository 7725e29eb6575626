"""Whether the test at the cutoff can be believed, and what has changed where it is no response."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd

from gameable.batch.later import Later
from gameable.batch.later.changes import BREAKING
from gameable.batch.monitoring.response import Response
from gameable.core.errors import counted
from gameable.core.rules.black_box.fitting import is_fitted
from gameable.data.tables.column_names import words
from gameable.data.tables.columns import quoted_list

Cause = Literal["selection", "recording", "rule"]

# With no declined rows any surplus near the cutoff makes a step, so the evidence must be overwhelming.
_LEVEL_WITHOUT_DECLINED = 1e-4
_DECISION = re.compile(
    r"((is|was|loan|credit|app|application|final|lender) )*"
    r"(approved?|approval|accept(ed)?|declined?|reject(ed)?|denied|granted|decision)"
    r"( (flag|status|ind|code))?"
)
_MOST_DECISIONS = 5  # such as approve, refer and decline
_NEAR, _FEWEST = 0.04, 40  # the rows on each side of the cutoff: a share of all, and a least number
_LEAST_JUMP = 0.4  # in the share with some decision; overrides keep it below 1


def verdict(later: Later, response: Response) -> tuple[str | None, Cause | None]:
    """Why there is no verdict, if so; and what has changed, if it is no response."""
    if broken := [each.column for each in later.changed(*BREAKING)]:
        return f"the two tables do not record {quoted_list(broken)} alike", "recording"
    if later.changed("accepted_only") and not response.p_value < _LEVEL_WITHOUT_DECLINED:
        return "the later table has next to no declined applications", "selection"
    if response.alarm:
        return None, None
    if doubt := _doubt_about_rule(later):
        return doubt, "rule"
    if later.changes and later.changes[0].kind not in ("accepted_only", "repeats"):
        return response.step.obstacle, "recording"
    return response.step.obstacle, "selection" if later.changes or response.selection else None


def cautions(later: Later, response: Response, obstacle: str | None) -> list[str]:
    p, knocked_out = later.setup.parameters, int(later.scored.knocked_out.sum())
    rough = not obstacle and response.scores.roughness > 1
    sentences = {
        f"The cutoff that is tested is a shifted one: `threshold_shift` moves it by {p.threshold_shift:g}. "
        "If that shift was not in force, set it to 0.": p.threshold_shift,
        "The rule that is tested is the one tuned for the response, and not the one that was given. If that "
        "was not in force, do not anticipate.": p.anticipates,
        f"Knock-outs decline {counted(knocked_out, 'later row')}, left out of the test. "
        "Lies that clear a knock-out count among those admitted by drift.": knocked_out,
        "The tables differ unevenly away from the cutoff too, so a step must be larger to count.": rough,
        "With a `capacity`, the cutoff moves as people respond. Only the first one is tested.": p.capacity,
        "A `lottery` blurs the cutoff, so people may respond without making a step.": p.lottery,
        f"There is no verdict, because {obstacle}.": obstacle,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def decision_columns(later: Later) -> list[Any]:
    """Those of the later table that are named as the lender's decisions."""
    others = (name for name in later.frame.columns if name not in later.setup.source.schema.features)
    return [name for name in others if _DECISION.fullmatch(" ".join(words(name))[:60])]


def _doubt_about_rule(later: Later) -> str | None:
    """Why the rule cannot be taken for the one in force. The later table's own decisions settle it."""
    jumps = pd.Series({name: _jump_at_cutoff(name, later) for name in decision_columns(later)}).dropna()
    if len(jumps):
        where = f"the decisions in {jumps.idxmax()!r} do not change at this rule's cutoff"
        return f"{where}, so it was not in force" if jumps.max() < _LEAST_JUMP else None
    p, table = later.setup.parameters, later.setup.source.table
    if table is None or p.weights is not None:
        return None
    if p.made_by.built_in or not is_fitted(p.learner, table.head(2)):
        return "this rule was fitted by gameable, so its cutoff is not where people met one"
    return None


def _jump_at_cutoff(name: Any, later: Later) -> float:
    """The largest change across the cutoff in the share with some decision; NaN if there are too few."""
    codes, values = pd.factorize(later.frame[name])
    used = (codes >= 0) & ~later.scored.knocked_out
    score, codes = later.scored.score[used], codes[used]
    count = max(_FEWEST, int(_NEAR * len(score)))
    sides = score < 0, score >= 0
    if not 2 <= len(values) <= _MOST_DECISIONS or min(side.sum() for side in sides) < count:
        return np.nan
    nearest = (codes[side][np.argpartition(np.abs(score[side]), count - 1)[:count]] for side in sides)
    below, above = (np.bincount(each, minlength=len(values)) for each in nearest)
    return float(np.abs(above - below).max() / count)
