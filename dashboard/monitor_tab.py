"""The tab "Monitor": whether a later table shows a response, and how people behave according to it."""

import hashlib
import math
import re
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import solara

from gameable.batch.calibration.calibrate import FEWEST_SIMULATIONS, MAX_SIMULATIONS, SIMULATIONS, calibrate
from gameable.batch.calibration.draws import Draws
from gameable.batch.later import first_rule, read_later
from gameable.batch.later.record import Recorded
from gameable.batch.monitoring.findings import p_text, whole
from gameable.batch.monitoring.monitor import monitor
from gameable.core.errors import InputError, counted
from gameable.core.parameters import ABOUT
from gameable.dashboard import limits
from gameable.dashboard.drop import FileDrop
from gameable.dashboard.files import uploaded_table
from gameable.dashboard.jobs import Job, Progress, drawing, use_job
from gameable.dashboard.limits import option_at, whole_number
from gameable.dashboard.scenario import Facts, Scenario
from gameable.dashboard.session import Session
from gameable.dashboard.wording import OF_EXPOSURE, TITLES, worded
from gameable.data.tables.columns import folded
from gameable.model.scenario import Setup
from gameable.views import style
from gameable.views.dashboard.vue import vue
from gameable.views.text import listed, number, parameter_title, percent

_MENUS = ("id", "outcomes", "verified", "feature")
_NEEDS = (
    "Applications made since people could respond to the rule, with the columns that it reads.\n"
    "It needs no outcome. It may have a column of true values for a random sample that you verified."
)
_SPARE = 0.75  # of the time limit, as the pace varies
_OF_THE_FIRST_ROUND = ("rounds", "guessed", "exclude", "currency", *OF_EXPOSURE)
_OF_BEHAVIOUR = ("feedback_noise", *(name for name, about in ABOUT.items() if about.kind == "behaviour"))
# A calibration is of people, so it outlasts a change of the money or of where the line is drawn.
_OF_THE_LENDER = ("amount", "tp_gain", "fp_loss", "threshold", "cutoff", "threshold_shift")


class Calibrated(NamedTuple):
    shown: dict[str, Any]
    draws: Draws | None  # unless nothing explains the table


def with_later(scenario: Scenario, name: str, content: bytes) -> Scenario:
    """The choices stay for the columns that remain. A table that the rule cannot read replaces nothing."""
    later = Recorded(uploaded_table(name, content), name, hashlib.sha256(content).hexdigest())
    setup = scenario.to_run(1)
    read_later(later, setup, first_rule(setup, scenario.seed), pair=False)
    return scenario.replaced(later=later)


def options(scenario: Scenario, menu: str) -> list[Any]:
    """The later table's columns that a menu offers, or for `feature` the inputs that can be verified."""
    if scenario.later is None or scenario.table is None or not scenario.is_complete:
        return []
    schema = scenario.setup.source.schema
    if menu == "feature":
        return [name for name, can in zip(schema.names, schema.space.fakeable, strict=True) if can]
    inputs = set(map(folded, schema.features))
    spare = [name for name in scenario.later.table.frame if folded(name) not in inputs]
    earlier = set(map(folded, scenario.table.frame))
    return [name for name in spare if menu != "id" or folded(name) in earlier]


def columns(scenario: Scenario) -> dict[str, Any]:
    """Those that are chosen, and still on offer."""
    return {menu: name for menu, name in scenario.later_columns.items() if name in options(scenario, menu)}


def with_column(scenario: Scenario, menu: Any, place: Any) -> Scenario:
    if menu not in _MENUS:
        raise InputError("There is no such choice.")
    name = None if place is None else option_at(options(scenario, menu), place)
    return scenario.replaced(later_columns={**scenario.later_columns, menu: name})


def monitor_facts(scenario: Scenario) -> Facts:
    but = (*_OF_THE_FIRST_ROUND, *scenario.beside_the_rule)
    return {**scenario.facts(but=but), **_later_facts(scenario, but="outcomes")}


def calibration_facts(scenario: Scenario) -> Facts:
    return {**scenario.facts(but=(*_OF_THE_FIRST_ROUND, *_OF_THE_LENDER)), **_later_facts(scenario)}


def held(scenario: Scenario) -> dict[str, Any]:
    """As with --set, behaviour that the visitor has set is not estimated."""
    return {name: value for name, value in scenario.changes.items() if name in _OF_BEHAVIOUR}


def monitored(scenario: Scenario, _: Any, progress: Progress) -> dict[str, Any]:
    setup, chosen = scenario.to_run(1), _arguments(scenario)
    chosen.pop("outcomes", None)
    progress(0, 0)
    seen = monitor(setup, later=scenario.later, seed=scenario.seed, **chosen)
    tiles, share = [], None
    if seen.alarm:  # without one, the count is noise
        tiles.append(_tile("People who crossed", *map(whole, seen.crossed)))
    if not math.isnan(seen.liar_share.value):
        tiles.append(_tile("Share of the declined who lie", *map(percent, seen.liar_share)))
        share = round(seen.liar_share.value, 3)
    if seen.alarm is not None:
        tiles.append(["Step or pile at the cutoff", f"p {p_text(seen.p_value)}", ""])
    with drawing:
        picture = style.data_uri(seen.scores_figure())
    return {
        "findings": list(map(worded, seen.findings)),
        "grave": seen.alarm is not False,
        "tiles": [*tiles, ["The score's PSI", f"{seen.psi:.3f}", ""]],
        "liar_share": share,
        "pictures": [["Both tables' scores around the cutoff", picture]],
        "notes": [worded(each) for each in seen.notes if each not in setup.dataset.notes],
    }


def calibrated(scenario: Scenario, simulations: Any, progress: Progress) -> Calibrated:
    setup, later = scenario.to_run(1), scenario.later
    assert later is not None
    count = whole_number(simulations, "Simulations", FEWEST_SIMULATIONS, MAX_SIMULATIONS)
    _check_work(setup, later, count)
    progress(0, 0)
    given, timed = _arguments(scenario) | held(scenario), _timed(progress, count)
    fitted = calibrate(
        setup, later, **given, simulations=count, seed=scenario.seed, workers=1, progress=timed
    )
    estimates = []
    for name, row in fitted.estimates.iterrows():
        value, low, high = map(number, row[["value", "low", "high"]])
        standing = "Measured" if row["identified"] else "Not identified"
        estimates.append([parameter_title(str(name), symbol=False), value, f"{low} to {high}", standing])
    findings = [with_titles(each, fitted.estimates.index) for each in fitted.findings]
    explains = fitted.fits or not fitted.evidence.moved
    if not explains or (fitted.estimates["at_edge"] & ~fitted.estimates["identified"]).any():
        findings.append("For other parameters or ranges, use gameable calibrate on the command line.")
    with drawing:
        picture = style.data_uri(fitted.fit_figure())
    shown = {
        "findings": findings,
        "grave": not fitted.fits,
        "estimates": estimates if fitted.fits else [],
        "pictures": [["The later table beside simulations", picture]],
        "notes": [worded(each) for each in fitted.notes if each not in setup.dataset.notes],
    }
    return Calibrated(shown, Draws.read(fitted) if explains else None)


def with_titles(sentence: str, fitted: Iterable[Any]) -> str:
    """In a calibration's sentences, a plain word such as margin is a parameter too."""
    return worded(re.sub(rf"`?\b({'|'.join(map(re.escape, fitted))})\b`?", r"`\1`", sentence))


def _later_facts(scenario: Scenario, but: str = "") -> Facts:
    chosen = {menu: name for menu, name in columns(scenario).items() if menu != but}
    later = scenario.later and scenario.later.sha256
    return {"the later table": later, "the later table's columns": repr(sorted(chosen.items()))}


def _tile(title: str, value: str, low: str, high: str) -> list[str]:
    return [title, value, f"95% interval: {low} to {high}"]


def _arguments(scenario: Scenario) -> dict[str, Any]:
    chosen = columns(scenario)
    feature = chosen.pop("feature", None)
    if "verified" not in chosen:
        return chosen
    if feature is None:
        raise InputError(f"Choose the input whose true values are in {style.label(chosen['verified'])}.")
    return chosen | {"verified": {feature: chosen["verified"]}}


def _check_work(setup: Setup, later: Recorded, simulations: int) -> None:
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


@solara.component
def MonitorTab(session: Session, scenario: Scenario, calibrating: Job[Calibrated]) -> None:
    monitoring = use_job(monitor_facts, monitored)
    later, chosen = scenario.later, columns(scenario)

    def take(session: Session, name: str, content: bytes) -> None:
        session.edit(with_later(session.scenario, name, content), f"{name} is now the later table.")

    def choose(menu: Any, place: Any) -> None:
        session.edit(with_column(session.scenario, menu, place))

    def share(value: Any) -> None:
        session.set("liar_share", value)
        session.go("Exposure")

    def task(job: Job[Any], found: Any, **form: Any) -> None:
        vue(
            "later",
            form=form,
            found=found,
            event_share=session.handler(share, "value"),
            **job.props(session, scenario),
        )

    with solara.Div(classes=["upload"]):
        what, size = ("a later table", "large") if later is None else ("another later table", "slim")
        FileDrop(session, what, _NEEDS, take, size)
        if later is None:
            return
        vue(
            "later_columns",
            name=later.name,
            shape=counted(len(later.table.frame), "row"),
            menus={each: limits.menu(options(scenario, each), chosen.get(each)) for each in _MENUS},
            event_choose=session.handler(choose, "what", "place"),
        )
        about = f"Looks for a response in {later.name}, against {scenario.title}."
        task(monitoring, monitoring.value, action="Monitor", title="Are people responding?", about=about)
        fixed = [f"“{TITLES[name]}”" for name in held(scenario)]
        about = "Estimates the costs, who responds, and how exactly they aim. Behaviour that you set in the "
        about += f"sidebar is held at that value{f': {listed(fixed)}' if fixed else ''}."
        found, title = calibrating.value and calibrating.value.shown, "How do they behave?"
        task(calibrating, found, action="Calibrate", title=title, about=about, simulations=SIMULATIONS)
