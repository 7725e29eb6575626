"""The changes that an audit proposes: other cutoffs, verifying every file, and declining a blank."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from gameable.batch.audit.trials import Trials
from gameable.batch.compare.comparison import Comparison, Policy, departures
from gameable.batch.compare.search import PolicySearch, Row, checking, stepped
from gameable.batch.exposure.exposure import Exposure
from gameable.batch.exposure.fields import same_field
from gameable.batch.exposure.search import FILL, WITHHOLD

MORE_NOISE = (0.1, 0.3)  # shares of the features' span, added to the audited value
_LEVERS = ["feedback_noise", "threshold_shift"]

Proposal = tuple[str, Policy, tuple[Any, ...]]  # a kind of `Option`, its changes and its fields


def cutoffs(
    trials: Trials, responding: float, *, allow_misleading: bool
) -> tuple[pd.DataFrame, list[Proposal]]:
    """The search's table, and the best cutoffs for today, for the response in evidence and under stress.

    In the table, `gain` is that of the stress case, and `gain_before` the gain if nobody responded.
    """
    setup, audited = trials.setup, trials.setup.parameters.feedback_noise
    noises = [audited]
    if not (trials.draws and "feedback_noise" in trials.draws.table):  # what was measured is no lever
        noises += [0.0, *(stepped(setup, share, audited) for share in MORE_NOISE if allow_misleading)]
    feedback: list[Policy] = [{"feedback_noise": each} for each in noises]
    stress, today = (
        PolicySearch(setup, _LEVERS, partial(map, partial(_judged, each)), partial(_merit, share))
        for each, share in ((trials.search, 1.0), (trials.today, 0.0))
    )
    searched = [
        ("policy", stress, stress.best_threshold(feedback)),
        ("cutoff", today, today.best_threshold([{}])),
    ]
    if 0 < responding < 1:
        partly = replace(stress, merit=partial(_merit, responding))
        searched.append(("cutoff", stress, partly.best_threshold(feedback, halvings=2)))
    found: list[Proposal] = []
    for kind, search, best in searched:
        changes = departures(setup, best)
        if search.rows([best])[0]["gain_low"] > 0 and all(changes != each[1] for each in found):
            found.append((kind, changes, ()))
    return pd.DataFrame(stress.rows(stress.tried)).sort_values(_LEVERS, ignore_index=True), found[::-1]


def _merit(responding: float, row: Row) -> tuple[float, ...]:
    """To stop lending is no advice. Otherwise it is as in `optimize`: the gain, and then people's welfare."""
    gain = (1 - responding) * row["gain_before"] + responding * row["gain"]
    return row["approval_today"] > 0, gain, responding * row["welfare_change"]


def _judged(comparison: Comparison, policy: Policy) -> Row:
    ledger = comparison.ledger(policy)
    change = ledger - comparison.current
    return {
        **policy,
        "approval_today": ledger.rate("accepted_before").value,
        **change.total("institution_utility").columns("gain"),
        **change.total("welfare").columns("welfare_change"),
        **change.total("institution_utility_before").columns("gain_before"),
    }


def closing_doors(found: Exposure) -> Iterator[Proposal]:
    """Verify the field that keeps out most, or the one that pays soonest; or decline the chief blank."""
    space, fields = found.setup.source.schema.space, found.fields
    fields = fields[fields.if_verified < found.at()["admitted"]]
    priced = fields[fields.break_even_share.between(0, 1, "right")].sort_values("break_even_share")
    for name in dict.fromkeys([*fields.feature[:1], *priced.feature[:1]]):
        if space.features[name].check_rate < 1:
            yield "verify_all", checking(dict.fromkeys(same_field(name, space), 1.0)), (name,)
    blanks = [name for kind in (WITHHOLD, FILL) for name in found.doors.feature[found.doors.switch == kind]]
    knockouts = found.setup.parameters.knockouts or []
    for name in [each for each in blanks if "`" not in str(each)][:1]:
        if not any(each.sign == "blank" and name in each.reads for each in space.knockouts):
            yield "blank", {"knockouts": [*knockouts, f"`{name}` is blank"]}, (name,)
