"""Whether the rule that is tested is the one that later applicants faced."""

import re
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.later import Later
from gameable.core.rules.black_box.fitting import is_fitted
from gameable.data.tables.column_names import words
from gameable.model.scenario import Setup

_DECISION = re.compile(
    r"((is|was|loan|credit|app|application|final|lender) )*"
    r"(approved?|approval|accept(ed)?|declined?|reject(ed)?|denied|granted|decision)"
    r"( (flag|status|ind|code))?"
)
_MOST_DECISIONS = 5  # such as approve, refer and decline
_NEAR, _FEWEST = 0.04, 40  # the rows on each side of the cutoff: a share of all, and a least number
_LEAST_JUMP = 0.4  # in the share with some decision; overrides keep it below 1


def decision_columns(setup: Setup, later: Later) -> list[Any]:
    """Those of the later table that are named as the lender's decisions."""
    others = (name for name in later.frame.columns if name not in setup.source.schema.features)
    return [name for name in others if _DECISION.fullmatch(" ".join(words(name))[:60])]


def doubt_about_rule(setup: Setup, later: Later) -> str | None:
    """Why the rule cannot be taken for the one in force. The later table's own decisions settle it."""
    columns = decision_columns(setup, later)
    jumps = {
        name: jump for name in columns if (jump := _jump_at_cutoff(later.frame[name], later)) is not None
    }
    if jumps:
        name = max(jumps, key=jumps.__getitem__)
        disagree = f"the decisions in {name!r} do not change at this rule's cutoff, so it was not in force"
        return disagree if jumps[name] < _LEAST_JUMP else None
    p, table = setup.parameters, setup.source.table
    if table is None or p.weights is not None:
        return None
    if isinstance(p.learner, str) or not is_fitted(p.learner, table.head(2)):
        return "this rule was fitted by gameable, so its cutoff is not where people met one"
    return None


def _jump_at_cutoff(decisions: pd.Series, later: Later) -> float | None:
    codes, values = pd.factorize(decisions)
    used = (codes >= 0) & ~later.scored.knocked_out
    score, codes = later.scored.score[used], codes[used]
    count = max(_FEWEST, int(_NEAR * len(score)))
    sides = score < 0, score >= 0
    if not 2 <= len(values) <= _MOST_DECISIONS or min(side.sum() for side in sides) < count:
        return None
    below, above = (
        np.bincount(
            codes[side][np.argpartition(np.abs(score[side]), count - 1)[:count]], minlength=len(values)
        )
        for side in sides
    )
    return float(np.abs(above - below).max() / count)
