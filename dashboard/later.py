"""A later table: whether it shows a response, and how people behave according to it."""

import base64
import hashlib
import io
import math
import re
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from gameable.batch.calibration.calibrate import FEWEST_SIMULATIONS, MAX_SIMULATIONS, calibrate
from gameable.batch.calibration.draws import Draws
from gameable.batch.later import first_rule, read_later
from gameable.batch.later.record import Recorded
from gameable.batch.monitoring.findings import p_text, whole
from gameable.batch.monitoring.monitor import monitor
from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT
from gameable.dashboard import limits
from gameable.dashboard.files import uploaded_table
from gameable.dashboard.jobs import Progress, drawing
from gameable.dashboard.limits import option_at, whole_number
from gameable.dashboard.scenario import Facts, Scenario
from gameable.dashboard.wording import OF_EXPOSURE, worded
from gameable.data.tables.columns import folded
from gameable.model.scenario import Setup
from gameable.views import style
from gameable.views.text import number, parameter_title, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MENUS = ("id", "outcomes", "verified", "feature")

_SPARE = 0.75  # of the time limit, as the pace varies
_OF_THE_FIRST_ROUND = ("rounds", "guessed", "exclude", "currency", *OF_EXPOSURE)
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
    if menu not in MENUS:
        raise InputError("There is no such choice.")
    name = None if place is None else option_at(options(scenario, menu), place)
    return scenario.replaced(later_columns={**scenario.later_columns, menu: name})


def monitor_facts(scenario: Scenario) -> Facts:
    idle = [name for name, about in ABOUT.items() if about.kind in ("behaviour", "time")]
    but = (*_OF_THE_FIRST_ROUND, *(() if scenario.parameters.anticipates else idle))
    return {**scenario.facts(but=but), **_later_facts(scenario, but="outcomes")}


def calibration_facts(scenario: Scenario) -> Facts:
    return {**scenario.facts(but=(*_OF_THE_FIRST_ROUND, *_OF_THE_LENDER)), **_later_facts(scenario)}


def held(scenario: Scenario) -> dict[str, Any]:
    """As with --set, behaviour that the visitor has set is not estimated."""
    changes = scenario.changes.items()
    return {
        name: each for name, each in changes if ABOUT[name].kind == "behaviour" or name == "feedback_noise"
    }


def monitored(scenario: Scenario, progress: Progress) -> dict[str, Any]:
    setup, chosen = scenario.to_run(1), _arguments(scenario)
    chosen.pop("outcomes", None)
    progress(0, 0)
    seen = monitor(setup, later=scenario.later, seed=scenario.seed, **chosen)
    tiles = []
    if seen.alarm:  # without one, the count is noise
        value, low, high = map(whole, seen.crossed)
        tiles.append(["People who crossed", value, f"95% interval: {low} to {high}"])
    if not math.isnan(seen.liar_share.value):
        value, low, high = map(percent, seen.liar_share)
        tiles.append(["Share of the declined who lie", value, f"95% interval: {low} to {high}"])
    if seen.alarm is not None:
        tiles.append(["Step or pile at the cutoff", f"p {p_text(seen.p_value)}", ""])
    return {
        "findings": list(map(worded, seen.findings)),
        "grave": seen.alarm is not False,
        "tiles": [*tiles, ["The score's PSI", f"{seen.psi:.3f}", ""]],
        "liar_share": None if math.isnan(seen.liar_share.value) else round(seen.liar_share.value, 3),
        "pictures": [["Both tables' scores around the cutoff", _picture(seen.scores_figure)]],
        "notes": [worded(each) for each in seen.notes if each not in setup.dataset.notes],
    }


def calibrated(scenario: Scenario, simulations: Any, progress: Progress) -> Calibrated:
    setup, later = scenario.to_run(1), scenario.later
    assert later is not None
    count = whole_number(simulations, "Simulations", FEWEST_SIMULATIONS, MAX_SIMULATIONS)
    _check_work(setup, later, count)
    progress(0, 0)
    fitted = calibrate(
        setup,
        later,
        **_arguments(scenario),
        **held(scenario),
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
    findings = [with_titles(each, fitted.estimates.index) for each in fitted.findings]
    explains = fitted.fits or not fitted.evidence.moved
    if not explains or (fitted.estimates["at_edge"] & ~fitted.estimates["identified"]).any():
        findings.append("For other parameters or ranges, use gameable calibrate on the command line.")
    shown = {
        "findings": findings,
        "grave": not fitted.fits,
        "estimates": estimates if fitted.fits else [],
        "pictures": [["The later table beside simulations", _picture(fitted.fit_figure)]],
        "notes": [worded(each) for each in fitted.notes if each not in setup.dataset.notes],
    }
    return Calibrated(shown, Draws.read(fitted) if explains else None)


def with_titles(sentence: str, fitted: Iterable[Any]) -> str:
    """In a calibration's sentences, a plain word such as margin is a parameter too."""
    return worded(re.sub(rf"`?\b({'|'.join(map(re.escape, fitted))})\b`?", r"`\1`", sentence))


def _later_facts(scenario: Scenario, but: str = "") -> Facts:
    chosen = {menu: name for menu, name in columns(scenario).items() if menu != but}
    later = scenario.later
    return {
        "the later table": later and later.sha256,
        "the later table's columns": repr(sorted(chosen.items())),
    }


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


def _picture(draw: Callable[[], "Figure"]) -> str:
    content = io.BytesIO()
    with drawing:
        style.save_figure(draw(), content)
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
