"""The tab "Monitor": whether a later table shows a response, and how people behave according to it."""

import base64
import io
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import solara
from solara import component_vue

from gameable.batch.calibration.calibrate import FEWEST_SIMULATIONS, MAX_SIMULATIONS, SIMULATIONS, calibrate
from gameable.batch.compare.draws import Draws
from gameable.batch.monitoring.monitor import monitor
from gameable.batch.monitoring.report import p_text, whole
from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT
from gameable.dashboard import limits
from gameable.dashboard.controls import Scenario
from gameable.dashboard.files import FileDrop, uploaded_table
from gameable.dashboard.jobs import Job, Progress, drawing, use_job
from gameable.dashboard.limits import field, option_at, whole_number
from gameable.dashboard.session import Session, worded
from gameable.data.tables.columns import folded
from gameable.data.tables.reading import Table
from gameable.model.scenario import Setup
from gameable.views import style
from gameable.views.dashboard.panels import Event
from gameable.views.text import counted, listed, number, parameter_title

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SPARE = 0.75  # of the time limit, as the pace varies
_NEEDS = "Applications made since people could respond to the rule, with the columns that it reads."


class LaterTable(NamedTuple):
    name: str
    table: Table

    def spare_columns(self, setup: Setup) -> list[Any]:
        """Those that could hold an ID, an outcome or a verified value."""
        inputs = set(map(folded, setup.source.schema.features))
        return [name for name in self.table.frame.columns if folded(name) not in inputs]


@dataclass(frozen=True, eq=False)
class Finding:
    scenario: Scenario
    later: LaterTable
    shown: dict[str, Any]
    draws: Draws | None = None  # of a calibration that explains the table


def monitored(scenario: Scenario, later: LaterTable, progress: Progress) -> Finding:
    setup = scenario.ending_at(1)
    progress(0, 0)
    seen = monitor(setup, later=later.table, seed=scenario.seed)
    value, low, high = map(whole, seen.crossed)
    tiles = [
        ["People who crossed", value],
        ["95% interval", f"{low} to {high}"],
        ["Step or bunch at the cutoff", f"p {p_text(seen.p_value)}"],
        ["The score's PSI", f"{seen.psi:.3f}"],
    ]
    shown = {
        "findings": seen.findings,
        "grave": seen.alarm is not False,
        # Without an alarm, the count is noise. The findings give its upper end.
        "tiles": tiles[{True: 0, False: 2, None: 3}[seen.alarm] :],
        "pictures": [["Both tables' scores around the cutoff", _picture(seen.scores_figure)]],
        "notes": [worded(InputError(each)) for each in seen.notes if each not in setup.dataset.notes],
    }
    return Finding(scenario, later, shown)


def calibrated(scenario: Scenario, later: LaterTable, request: Any, progress: Progress) -> Finding:
    setup = scenario.ending_at(1)
    spare = later.spare_columns(setup)
    places = {name: field(request, name) for name in ("id", "outcomes", "verified")}
    columns = {name: option_at(spare, place) for name, place in places.items() if place is not None}
    if "verified" in columns:
        if field(request, "feature") is None:
            raise InputError(f"Choose the input whose true values are in {style.label(columns['verified'])}.")
        columns["verified"] = {option_at(_fakeable(setup), field(request, "feature")): columns["verified"]}
    count = whole_number(field(request, "simulations"), "Simulations", FEWEST_SIMULATIONS, MAX_SIMULATIONS)
    _check_work(setup, later, count)
    progress(0, 0)
    fitted = calibrate(
        setup,
        later.table,
        **columns,
        **scenario.changes,  # as with --set, what is given is not estimated
        simulations=count,
        seed=scenario.seed,
        workers=1,
        progress=_timed(progress, count),
    )
    estimates = [
        [
            parameter_title(str(name), symbol=False),
            number(row["value"]),
            f"{number(row['low'])} to {number(row['high'])}",
            "Measured" if row["identified"] else "Not identified",
        ]
        for name, row in fitted.estimates.iterrows()
    ]
    names = re.compile(rf"\b({'|'.join(fitted.estimates.index)})\b")  # margin is a plain word too
    findings = [worded(InputError(names.sub(r"`\1`", each))) for each in fitted.findings]
    if not fitted.fits or (fitted.estimates["at_edge"] & ~fitted.estimates["identified"]).any():
        findings.append("For other parameters or ranges, use gameable calibrate on the command line.")
    shown = {
        "findings": findings,
        "grave": not fitted.fits,
        "estimates": estimates if fitted.fits else [],
        "pictures": [["The later table beside simulations", _picture(fitted.fit_figure)]],
        "notes": [worded(InputError(each)) for each in fitted.notes if each not in setup.dataset.notes],
    }
    return Finding(scenario, later, shown, Draws.read(fitted) if fitted.fits else None)


def _fakeable(setup: Setup) -> list[Any]:
    schema = setup.source.schema
    return [name for name, can in zip(schema.names, schema.space.fakeable, strict=True) if can]


def _check_work(setup: Setup, later: LaterTable, simulations: int) -> None:
    rows = max(setup.source.size, len(later.table.frame))
    most = limits.CALIBRATION_ROWS
    if rows * simulations > most:
        way = f"at most {most // rows:,} simulations" if most // rows >= FEWEST_SIMULATIONS else "fewer rows"
        raise InputError(
            f"The dashboard's limit is {most:,} rows × simulations, and the larger table has "
            f"{rows:,} rows. Use {way}. {limits.BEYOND}"
        )


def _timed(progress: Progress, simulations: int) -> Progress:
    """Stops as soon as the pace shows that the limit will be passed. That pace depends on the columns."""
    first: list[tuple[int, float]] = []

    def report(done: int, total: int) -> None:
        progress(done, total)
        if not first:  # the time until then includes reading and fitting
            first.append((done, time.monotonic()))
        elif (since := done - first[0][0]) > 0 and done < total:
            minutes = (time.monotonic() - first[0][1]) / 60 * total / since
            if minutes > limits.CALIBRATION_MINUTES:
                fitting = int(_SPARE * simulations * limits.CALIBRATION_MINUTES / minutes / 100) * 100
                way = f"{fitting:,} simulations" if fitting >= FEWEST_SIMULATIONS else "fewer rows"
                raise InputError(
                    f"This would take about {minutes:.0f} minutes, and the dashboard's limit is "
                    f"{limits.CALIBRATION_MINUTES}. Use {way}. {limits.BEYOND}"
                )

    return report


def _picture(draw: Callable[[], "Figure"]) -> str:
    content = io.BytesIO()
    with drawing:
        style.save_figure(draw(), content)
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"


def _what_is_estimated(scenario: Scenario) -> str:
    held = [f"“{ABOUT[name].title}”" for name in scenario.changes]
    return (
        "Estimates the costs, who responds, and how exactly they aim. "
        f"What you change on the left is held at that value{f': {listed(held)}' if held else ''}."
    )


@solara.component
def LaterTab(session: Session, scenario: Scenario, calibrating: Job) -> None:
    held: solara.Reactive[LaterTable | None] = solara.use_reactive(None)
    monitoring = use_job(scenario)
    later = held.value

    def take(name: str, content: bytes) -> None:
        held.set(LaterTable(name, uploaded_table(name, content)))
        for job in (monitoring, calibrating):
            job.discard()

    def card(job: Job, work: Callable[..., Finding], **form: Any) -> None:
        found = job.result.value

        def run(request: Any) -> None:
            now, table = session.state.value.scenario, held.value
            job.start(lambda progress: work(now, table, request, progress))

        _Task(
            form=form,
            status=job.status.value._asdict(),
            found=found and found.shown,
            outdated=bool(found) and not found.scenario.is_like(scenario),
            event_run=run,
            event_cancel=lambda _: job.cancel(),
        )

    with solara.Div(classes=["upload"]):
        what, size = ("a later table", "large") if later is None else ("another later table", "slim")
        FileDrop(session, what, f"{_NEEDS}\nIt needs no outcome.", take, size)
        if later is not None:
            rows = counted(len(later.table.frame), "row")
            card(
                monitoring,
                lambda now, table, _, progress: monitored(now, table, progress),
                action="Monitor",
                title="Are people responding?",
                about=f"Looks for a response in {later.name} ({rows}), against {scenario.title}.",
            )
            card(
                calibrating,
                calibrated,
                action="Calibrate",
                title="How do they behave?",
                about=_what_is_estimated(scenario),
                columns=list(map(style.label, later.spare_columns(scenario.base))),
                features=list(map(style.label, _fakeable(scenario.base))),
                simulations=SIMULATIONS,
            )


@component_vue("templates/later.vue")
def _Task(
    form: dict[str, Any],
    status: dict[str, Any],
    found: Any,
    outdated: bool,
    event_run: Event,
    event_cancel: Event,
) -> None: ...
