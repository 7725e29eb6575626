"""What an audit was asked: what it may advise, what is unconfirmed, and what is in evidence."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gameable.batch.audit.challengers import Challenger, read_challengers
from gameable.batch.calibration.draws import Draws
from gameable.core.errors import InputError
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


@dataclass
class AuditRequest:
    allow_misleading: bool = False  # the advice may add noise to what applicants are told
    guessed: tuple[Any, ...] = ()  # inputs whose part nobody has confirmed
    leaks: tuple[Concern, ...] = ()
    table_name: str | None = None  # of its file, without a folder, as the page is handed on
    model_name: str | None = None
    files: dict[str, Path] = field(default_factory=dict)  # of the `table` and the `model`, where known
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
        said = {key: each for key, each in named.items() if each}
        return {"allow_misleading": self.allow_misleading, **said}

    @property
    def played(self) -> Draws | None:
        """The draws, unless their calibration identified nothing."""
        return None if self.draws is None or self.draws.is_empty else self.draws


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
    """`subject` is as for `open_subject`. `model_file` is where the `learner` was loaded from."""
    if not isinstance(allow_misleading, bool | None):
        raise InputError(f"allow_misleading must be True or False, not {allow_misleading!r:.40}.")
    scenario = open_subject(subject, settings)
    stored = scenario.options("audit", _STORED, allow_misleading=allow_misleading)
    for name, value in stored.items():
        if not isinstance(value, _STORED[name]):
            kind = "text" if _STORED[name] is str else "true or false"
            raise InputError(f"Under [audit], {name} must be {kind}, not {value!r:.40}.")
    if calibration is None and stored.get("calibration"):
        calibration = scenario.folder
    if calibration is None:  # an older file's default noise holds only with draws that were fitted under it
        scenario = replace(scenario, former_defaults={})
    setup = prepare(scenario, settings)

    request = usual_request(setup)
    request.allow_misleading = stored.get("allow_misleading", False)
    request.challengers = read_challengers(challengers, trust_pickle=trust_pickle)
    if challengers is None and (names := stored.get("challengers")):
        warnings.warn(
            f"This audit had challengers, which a replay must be given again: {names}.", stacklevel=3
        )
    # What was stored of the table, the model or the liars holds until another is given.
    if "data" not in settings:
        request.table_name = request.table_name or stored.get("table")
    if not {"learner", "weights"} & set(settings):
        request.model_name = stored.get("model")
    if "liar_share" not in settings:
        request.liars = stored.get("liars")
    learner = {**scenario.settings, **settings}.get("learner")
    model_file = model_file or (learner if names_file("learner", learner) else None)
    if model_file and setup.parameters.weights is None:
        request.files["model"] = user_path(model_file)
        request.model_name = request.model_name or request.files["model"].name
    if calibration is not None:
        setup, request.draws = Draws.read(calibration).beside(setup, given=settings)
        setup = setup.varied(request.played.typical if request.played else {})
    if monitor is not None:
        from gameable.batch.monitoring.verified import measured_liar_share

        share, low, high = measured_liar_share(monitor)
        setup = setup.varied({"liar_share": share})
        request.liars = f"measured on verified files (95% interval {low:.1%} to {high:.1%})"
    return setup, request
