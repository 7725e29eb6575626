"""What exactly was audited, for the sign-off."""

import datetime
import hashlib
from typing import NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.audit.audited import AuditedRun
from gameable.batch.audit.request import AuditRequest
from gameable.core.arrays import Column
from gameable.core.people.population import People


class Identity(NamedTuple):
    """What tells this audit's table and model from any other, and how well the model ranks."""

    date: datetime.date
    hashes: dict[str, str]  # SHA-256, by what it is of
    gini_before: float
    gini: float  # after the stress case


def identity(audited: AuditedRun, request: AuditRequest) -> Identity:
    setup, hashes = audited.setup, {}
    for role, path in request.files.items():
        if path.is_file():
            with path.open("rb") as file:
                hashes[f"The {role}'s file, {path.name}"] = hashlib.file_digest(file, "sha256").hexdigest()
    if (table := setup.source.table) is not None:
        cells = pd.util.hash_pandas_object(table, index=False).to_numpy()
        outcomes = audited.first.people.qualified & audited.first.people.outcome_known
        hashes["The table's inputs and outcomes"] = _sha256(cells, outcomes)
    decisions = audited.first, audited.last
    scores = [each.rule.score_of(each.people, each.people.reported)[0] for each in decisions]
    hashes["The model's scores on them"] = _sha256(scores[0].round(6) + 0.0)
    if request.draws:
        if later := request.draws.later.get("sha256"):
            hashes[f"The calibration's later table, {request.draws.later_name}"] = later
        hashes["The calibration's draws"] = _sha256(request.draws.table.to_numpy(float))
    gini = (_gini(score, each.people, audited) for score, each in zip(scores, decisions, strict=True))
    return Identity(datetime.date.today(), hashes, *gini)


def _gini(scores: Column, people: People, audited: AuditedRun) -> float:
    """2·AUC − 1 on the known outcomes, or NaN if they are all alike."""
    from sklearn.metrics import roc_auc_score

    judged = people.outcome_known[0] & (True if audited.unseen is None else audited.unseen)
    good, weight = people.qualified[0, judged], None if people.weight is None else people.weight[0, judged]
    if good.all() or not good.any() or not audited.with_outcomes:
        return np.nan
    # Those who aim at one line tie, whatever the rounding error.
    return float(2 * roc_auc_score(good, scores[judged].round(9), sample_weight=weight) - 1)


def _sha256(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()
