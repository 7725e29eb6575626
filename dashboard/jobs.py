"""Sweeps, audits and downloads: long work on a copy of the scenario, in a thread, while the page answers."""

import io
import threading
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import solara

from gameable.batch.run import Run
from gameable.batch.sweep.sweep import run_cells
from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT, Parameters
from gameable.core.validation import idle_reason
from gameable.dashboard import limits
from gameable.dashboard.controls import CONTROLS, Scenario, applies, is_whole, usual_range
from gameable.dashboard.limits import checked_number, field, whole_number
from gameable.dashboard.session import worded
from gameable.model.model import StrategicModel
from gameable.model.saving import write_scenario
from gameable.model.scenario import Setup
from gameable.views import style
from gameable.views.dashboard.panels import metric_text
from gameable.views.text import counted, listed, metric_title, parameter_title

Progress = Callable[[int, int], None]

_SECONDS_BETWEEN_REPORTS = 0.2
_places = threading.BoundedSemaphore(limits.JOBS)

_NOT_AXES = ("n_people", "rounds", "network_degree", "cost_power")
_FIRST_AXES = {"perceivers": ("prelec_gamma", "perceiver_share"), "others": ("detection", "feedback_noise")}
_USUAL_STEPS = 11
_USUAL_PEOPLE = 50_000  # a cell's replicates hold about this many, which takes a few seconds in all
_LEGEND_COLOURS = 9

# Matplotlib's settings are global, so tabs take turns at drawing.
drawing = threading.Lock()


class Status(NamedTuple):
    state: str = "idle"  # or running, done, cancelled, failed
    done: int = 0
    total: int = 0
    problem: str = ""


class _Cancelled(Exception):
    pass


class Job:
    """Does one piece of work at a time. `result` is that of the latest one that finished."""

    def __init__(self) -> None:
        self.status = solara.Reactive(Status())
        self.result: solara.Reactive[Any] = solara.Reactive(None)
        self._stop = threading.Event()
        self._reported = 0.0

    def start(self, work: Callable[[Progress], Any]) -> None:
        if self.status.value.state == "running":
            return
        if not _places.acquire(blocking=False):
            problem = f"The server is busy with {limits.JOBS} other jobs. Try again when one has ended."
            self.status.set(Status("failed", problem=problem))
        else:
            self._stop.clear()
            self.status.set(Status("running"))
            threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def cancel(self) -> None:
        self._stop.set()

    def discard(self) -> None:
        """What it worked on has gone."""
        self.cancel()
        self.forget_message()
        self.result.set(None)

    def forget_message(self) -> None:
        if self.status.value.state != "running":
            self.status.set(Status())

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            result = work(self._progress)
            self._progress(1, 1)  # it may have been cancelled after its last report
        except _Cancelled:
            self.status.set(Status("cancelled"))
        except Exception as error:
            self.status.set(Status("failed", problem=worded(error)))
        else:
            self.result.set(result)
            self.status.set(Status("done"))
        finally:
            _places.release()

    def _progress(self, done: int, total: int) -> None:
        if self._stop.is_set():
            raise _Cancelled
        if time.monotonic() - self._reported > _SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            self.status.set(Status("running", done, total))


def use_job(scenario: Scenario) -> Job:
    """A job that is cancelled when its tab closes, and whose message lasts as long as the `scenario`."""
    job = solara.use_memo(Job, [])
    solara.use_effect(job.forget_message, [scenario])
    solara.use_effect(lambda: job.cancel, [])
    return job


@dataclass(frozen=True, eq=False)
class SweepGrid:
    scenario: Scenario
    played: int
    vary: dict[str, list[float]]
    replicates: int
    summary: pd.DataFrame  # of the last round

    def outdated(self, scenario: Scenario, played: int) -> str:
        """Why this is no map of the run on show; empty if it is one. Its own two axes may differ."""
        then, now = self.scenario.setup.parameters, scenario.setup.parameters
        others = (name for name in CONTROLS if name not in self.vary)
        changed = [ABOUT[name].title for name in others if getattr(then, name) != getattr(now, name)]
        changed += ["the seed"] * (scenario.seed != self.scenario.seed) + ["the round"] * (
            played != self.played
        )
        if scenario.base is not self.scenario.base:
            changed = ["the table or the scenario"]
        return f"Out of date: you have changed {listed(changed)}. Run the sweep again." if changed else ""

    def scenario_at(self, column: Any, row: Any) -> Scenario:
        places = zip(self.vary.items(), (column, row), strict=True)
        cell = {
            name: values[whole_number(at, "The cell", 0, len(values) - 1)] for (name, values), at in places
        }
        return self.scenario.changed(cell)


def sweep_form(scenario: Scenario) -> dict[str, Any]:
    """What may be varied here, and a telling sweep to start from."""
    p = scenario.base.parameters
    names = [
        name for name in _axis_names() if applies(name, scenario.setup.parameters) or name == "imitation"
    ]
    first = _FIRST_AXES["perceivers" if p.perceiver_share == 1 and "prelec_gamma" in names else "others"]
    return {
        "key": f"{scenario.key}/{scenario.title}",
        "axes": [
            {"name": name, "title": parameter_title(name), "range": usual_range(name, scenario)[:2]}
            for name in names
        ],
        "first": [name if name in names else names[place] for place, name in enumerate(first)],
        "metrics": [{"name": name, "title": metric_title(name)} for name in _metrics(scenario)],
        "metric": "institution_utility" if p.perceiver_share == 1 else "delta_fp",
        "steps": _USUAL_STEPS,
        "replicates": int(np.clip(_USUAL_PEOPLE // int(p.n_people or 1), 1, 100)),
    }


def sweep_grid(scenario: Scenario, played: int, request: Any, progress: Progress) -> SweepGrid:
    steps = whole_number(field(request, "steps"), "Steps", 2, limits.SWEEP_STEPS)
    replicates = whole_number(field(request, "replicates"), "Replicates", 1, limits.SWEEP_REPLICATES)
    vary = dict(_axis(field(request, side), steps) for side in ("across", "up"))
    if len(vary) < 2:
        raise InputError("Choose two different parameters.")
    setup = scenario.ending_at(played)
    work = steps**2 * replicates * played * int(setup.parameters.n_people or 0)
    if work > limits.SWEEP_PERSON_ROUNDS:
        raise InputError(
            f"This sweep has {work:,} decisions (cells × replicates × rounds × people), and the dashboard's "
            f"limit is {limits.SWEEP_PERSON_ROUNDS:,}. Lower one of the four. {limits.BEYOND}"
        )
    _check_effect(setup.parameters, vary)
    sweep = run_cells(
        setup, vary, replicates=replicates, seed=scenario.seed, workers=1, progress=progress, keep_runs=False
    )
    return SweepGrid(scenario, played, vary, replicates, sweep.summary[sweep.summary["round"] == played])


def heat_map(result: SweepGrid, metric: str) -> dict[str, Any] | None:
    """Rows from the top down, of cells that each know their place in the sweep."""
    from matplotlib import colormaps, colors

    if metric not in _metrics(result.scenario):
        return None
    (across, columns), (up, rows) = result.vary.items()
    means, errors = (
        result.summary.pivot(index=up, columns=across, values=name)
        .reindex(index=rows, columns=columns)
        .to_numpy(float)
        for name in (metric, f"{metric}_se")
    )
    known = means[np.isfinite(means)]
    low, high = (known.min(), known.max()) if known.size else (0.0, 0.0)
    palette, scale = colormaps[style.SEQUENTIAL].with_extremes(bad=style.PALE), colors.Normalize(low, high)

    def cell(row: int, column: int) -> dict[str, Any]:
        mean, error = means[row, column], errors[row, column]
        shade = palette(np.nan if np.isnan(mean) else float(scale(mean)))
        return {
            "place": {"column": column, "row": row},
            "text": metric_text(metric, mean),
            "hint": f"{ABOUT[across].title} {columns[column]:g}, {ABOUT[up].title} {rows[row]:g}: "
            + metric_text(metric, mean)
            + ("" if np.isnan(error) else f" ± {metric_text(metric, error)}"),
            "colour": colors.to_hex(shade),
            "dark": bool(np.dot(shade[:3], [0.3, 0.59, 0.11]) < 0.5),
        }

    return {
        "title": metric_title(metric),
        "scenario": result.scenario.title,
        "note": f"In round {result.played}; each cell is the mean of {counted(result.replicates, 'run')}.",
        "across": {"title": parameter_title(across), "ticks": [f"{value:g}" for value in columns]},
        "up": {"title": parameter_title(up), "ticks": [f"{value:g}" for value in reversed(rows)]},
        "rows": [[cell(row, column) for column in range(len(columns))] for row in reversed(range(len(rows)))],
        "legend": [colors.to_hex(palette(at)) for at in np.linspace(0, 1, _LEGEND_COLOURS)],
        "ends": [metric_text(metric, end) for end in (low, high)],
    }


def _axis_names() -> list[str]:
    return [name for name in CONTROLS if ABOUT[name].usual and name not in _NOT_AXES]


def _metrics(scenario: Scenario) -> list[str]:
    return [name for name in scenario.setup.metric_names if not name.endswith("_before")]


def _axis(request: Any, steps: int) -> tuple[str, list[float]]:
    name = field(request, "name")
    if name not in _axis_names():
        raise InputError("Choose a parameter for each axis.")
    title = ABOUT[name].title
    low, high = (checked_number(field(request, end), f"Each end of {title}") for end in ("low", "high"))
    values = np.linspace(low, high, steps)
    distinct = list(dict.fromkeys(round(each) if is_whole(name) else float(f"{each:.6g}") for each in values))
    if len(distinct) < 2:
        raise InputError(f"{title} needs two different ends.")
    return name, distinct


def _check_effect(parameters: Parameters, vary: dict[str, list[float]]) -> None:
    corners = [
        parameters.model_copy(update=dict(zip(vary, corner, strict=True)))
        for corner in np.stack(np.meshgrid(*vary.values()), axis=-1).reshape(-1, 2).tolist()
    ]
    for name in vary:
        if all(reasons := [idle_reason(name, each) for each in corners]):
            raise InputError(f"{ABOUT[name].title} would change nothing: {reasons[0]}.")


class File(NamedTuple):
    name: str
    content: bytes


def download(kind: Any, scenario: Scenario, played: int, progress: Progress) -> File:
    makers = {"results": _results, "scenario": _scenario}
    if kind not in list(makers):
        raise InputError("There is no such download.")
    return makers[kind](scenario.ending_at(played), scenario.seed, progress)


def _results(setup: Setup, seed: int, progress: Progress) -> File:
    model = StrategicModel(setup, rng=seed)
    while model.running:
        progress(model.round, setup.parameters.rounds + 1)
        model.step()
    with drawing:
        return _packed("results", Run(model).save)


def _scenario(setup: Setup, seed: int, progress: Progress) -> File:
    return _packed("scenario", lambda folder: write_scenario(setup, seed, folder))


def _packed(name: str, write: Callable[[Path], object]) -> File:
    """What `write` puts in a folder: a lone file as it is, and several as a zip of the folder `name`."""
    with TemporaryDirectory(prefix="gameable-") as temporary:
        folder = Path(temporary, name)
        folder.mkdir()
        write(folder)
        paths = sorted(folder.iterdir())
        if len(paths) == 1:
            return File(paths[0].name, paths[0].read_bytes())
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in paths:
                archive.write(path, f"{name}/{path.name}")
    return File(f"{name}.zip", buffer.getvalue())
