"""Where the simulated response would show in later applications, and how many it would take to see it."""

from typing import NamedTuple

import numpy as np

from gameable.batch.audit.audited import AuditedRun
from gameable.batch.later.scored import scored
from gameable.batch.monitoring.step import applications_needed
from gameable.core import counting


class Watch(NamedTuple):
    band: float  # the share of the rejected, nearest the cutoff, that holds nine in ten of those who cross
    applications: int | None  # for `monitor` to see the response; None if no number would do


def what_to_watch(audited: AuditedRun) -> Watch | None:
    """None if nobody crosses, or the same people do not face one fixed cutoff throughout."""
    p, first = audited.setup.parameters, audited.first
    if p.capacity or p.lottery or (p.rounds > 1 and (p.retrains or p.turnover or p.accepted_leave)):
        return None
    earlier, later = (scored(each.people, first.rule) for each in (first, audited.last))
    weight = earlier.weight * ~earlier.knocked_out  # no cutoff decides the knocked out
    size = round(counting.effective_size(weight > 0, weight).item())
    if not size:
        return None
    rows = counting.drawn(weight, (np.arange(size) + 0.5) / size)  # as precise as these, with no weights
    before, after = earlier.score[rows], later.score[rows]
    rejected = before < 0
    if not (crossed := rejected & (after >= 0)).any():
        return None
    furthest = np.quantile(before[crossed], 0.1, method="lower")
    return Watch(float((before[rejected] >= furthest).mean()), applications_needed(before, after))
