"""What an audit was asked: what it may advise, what is unconfirmed, and what exactly was audited."""

import datetime
import hashlib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.audit.audited import AuditedRun
from gameable.batch.audit.challengers import Challenger, read_challengers
from gameable.batch.calibration.draws import Draws
from gameable.core.arrays import Column
from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.core.people.population import People
from gameable.data.files import user_path
from gameable.data.scenarios import Scenario, names_file
from gameable.data.tables.checks import Concern
from gameable.model.scenario import Setup, names_a_scenario, open_scenario, prepare, prepare_subject

_STORED = {
    "allow_misleading": bool,
    "table": str,
    "model": str,
    "calibration": bool,
    "challengers": str,
    "liars": str,
}


@dataclass(frozen=True)
class AuditRequest:
    allow_misleading: bool = False  # the advice may add noise to what applicants are told
    guessed: tuple[Any, ...] = ()  # inputs whose part nobody has confirmed
    leaks: tuple[Concern, ...] = ()
    table_name: str | None = None  # of its file, without a folder, as the page is handed on
    model_name: str | None = None
    files: Mapping[str, Path] = field(default_factory=dict)  # of the `table` and the `model`, where known
    draws: Draws | None = None  # of a calibration
    challengers: tuple[Challenger, ...] = ()
    liars: str | None = None  # how `liar_share` was measured, if it was

    @property
    def stored(self) -> dict[str, Any]:
        """The [audit] table of a result folder."""
        named = {
            "table": self.table_name,
            "model": self.model_name,
            "challengers": ", ".join(each.name for each in self.challengers),
            "liars": self.liars,
            "calibration": bool(self.draws),
        }
        return {"allow_misleading": self.allow_misleading} | {
            key: each for key, each in named.items() if each
        }

    @property
    def played(self) -> Draws | None:
        """The draws, unless their calibration identified nothing."""
        return None if self.draws is None or self.draws.is_empty else self.draws

    def responding(self, p: Parameters) -> float:
        """How much of the simulated response the lender has reason to expect, from 0 to 1."""
        if p.liar_share is not None:
            return min(p.liar_share / (p.responsive_share or 1), 1.0)
        if self.played:
            return float(self.played.shows_response)
        return float(any(each.responsive_share < 1 for each in p.variants()))


def usual_request(setup: Setup) -> AuditRequest:
    data = setup.parameters.data
    files = {"table": user_path(data)} if isinstance(data, str | Path) else {}
    name = files["table"].name if files else None
    return AuditRequest(guessed=tuple(setup.guesses), leaks=setup.leaks, table_name=name, files=files)


def prepare_audit(
    subject: Any,
    settings: Mapping[str, Any],
    *,
    allow_misleading: bool | None = None,
    model_file: Path | None = None,
    calibration: Any = None,
    monitor: Any = None,
    challengers: Any = None,
    trust_pickle: bool = False,
) -> tuple[Setup, AuditRequest]:
    """`subject` is as for `prepare_subject`. `model_file` is where the `learner` was loaded from."""
    if not isinstance(allow_misleading, bool | None):
        raise InputError(f"allow_misleading must be True or False, not {allow_misleading!r:.40}.")
    is_scenario = subject is not None and names_a_scenario(subject, settings)
    scenario = open_scenario(subject) if is_scenario else Scenario({})
    stored = scenario.options("audit", _STORED)
    if calibration is None and stored.get("calibration"):
        calibration = scenario.folder
    if calibration is None:  # an older file's default noise holds only with draws that were fitted under it
        scenario = replace(scenario, former_defaults={})
    setup = prepare(scenario, settings) if is_scenario else prepare_subject(subject, settings)
    request = _with_stored(usual_request(setup), stored, settings)
    request = replace(request, challengers=read_challengers(challengers, trust_pickle=trust_pickle))
    if challengers is None and (names := stored.get("challengers")):
        warnings.warn(
            f"This audit had challengers, which a replay must be given again: {names}.", stacklevel=3
        )
    if calibration is not None:
        setup, draws = Draws.read(calibration).beside(setup, given=settings)
        request, setup = replace(request, draws=draws), setup.varied({} if draws.is_empty else draws.typical)
    if monitor is not None:
        setup, request = _with_measured_liars(setup, request, monitor)
    learner = {**scenario.settings, **settings}.get("learner")
    if setup.parameters.weights is None and (
        model := model_file or (names_file("learner", learner) and learner)
    ):
        path = user_path(model)
        request = replace(
            request, files={**request.files, "model": path}, model_name=request.model_name or path.name
        )
    return setup, request if allow_misleading is None else replace(request, allow_misleading=allow_misleading)


def _with_measured_liars(setup: Setup, request: AuditRequest, monitor: Any) -> tuple[Setup, AuditRequest]:
    from gameable.batch.monitoring.verified import measured_liar_share

    share, low, high = measured_liar_share(monitor)
    how = f"measured on verified files (95% interval {low:.1%} to {high:.1%})"
    return setup.varied({"liar_share": share}), replace(request, liars=how)


def _with_stored(request: AuditRequest, stored: Mapping[str, Any], given: Mapping[str, Any]) -> AuditRequest:
    for name, value in stored.items():
        if not isinstance(value, _STORED[name]):
            kind = "text" if _STORED[name] is str else "true or false"
            raise InputError(f"Under [audit], {name} must be {kind}, not {value!r:.40}.")
    return replace(
        request,
        allow_misleading=stored.get("allow_misleading", False),
        table_name=request.table_name or (None if "data" in given else stored.get("table")),
        model_name=None if {"learner", "weights"} & set(given) else stored.get("model"),
        liars=None if "liar_share" in given else stored.get("liars"),
    )


class Identity(NamedTuple):
    """What tells this audit's table and model from any other, and how well the model ranks."""

    date: datetime.date
    hashes: dict[str, str]  # SHA-256, by what it is of
    gini_before: float
    gini: float  # after the stress case


def identity(audited: AuditedRun, request: AuditRequest) -> Identity:
    setup, hashes = audited.result.model.setup, {}
    for role, path in request.files.items():
        if path.is_file():
            with path.open("rb") as file:
                hashes[f"The {role}'s file, {path.name}"] = hashlib.file_digest(file, "sha256").hexdigest()
    if (table := setup.source.table) is not None:
        cells = pd.util.hash_pandas_object(table, index=False).to_numpy()
        outcomes = audited.first.people.qualified & audited.first.people.outcome_known
        hashes["The table's inputs and outcomes"] = _sha256(cells, outcomes)
    decisions = audited.first, audited.result.model.history.latest.final
    scores = [each.rule.score_of(each.people, each.people.reported)[0] for each in decisions]
    hashes["The model's scores on them"] = _sha256(scores[0].round(6) + 0.0)
    if request.draws:
        if later := request.draws.later.get("sha256"):
            hashes[f"The calibration's later table, {request.draws.later_name}"] = later
        hashes["The calibration's draws"] = _sha256(request.draws.table.to_numpy(float))
    before, after = (
        _gini(score, each.people, audited.unseen) for score, each in zip(scores, decisions, strict=True)
    )
    if not audited.with_outcomes:
        before = after = np.nan
    return Identity(datetime.date.today(), hashes, before, after)


def _gini(scores: Column, people: People, among: Column | None) -> float:
    """2·AUC − 1 on the known outcomes, or NaN if they are all alike."""
    from sklearn.metrics import roc_auc_score

    judged = people.outcome_known[0] if among is None else people.outcome_known[0] & among
    good, weight = people.qualified[0, judged], None if people.weight is None else people.weight[0, judged]
    if good.all() or not good.any():
        return np.nan
    # Those who aim at one line tie, whatever the rounding error.
    return float(2 * roc_auc_score(good, scores[judged].round(9), sample_weight=weight) - 1)


def _sha256(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()
