"""What an audit was asked: what it may advise, what is unconfirmed, and what is in evidence."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gameable.batch.audit.challengers import Challenger, read_challengers
from gameable.batch.calibration.draws import Draws
from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.data.files import user_path
from gameable.data.scenarios import names_file
from gameable.data.tables.checks import Concern
from gameable.model.scenario import Setup, open_subject, prepare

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
    scenario = open_subject(subject, settings)
    stored = scenario.options("audit", _STORED)
    if calibration is None and stored.get("calibration"):
        calibration = scenario.folder
    if calibration is None:  # an older file's default noise holds only with draws that were fitted under it
        scenario = replace(scenario, former_defaults={})
    setup = prepare(scenario, settings)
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
