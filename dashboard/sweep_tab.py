"""The tab "Sweep": a metric over every pair of values of two parameters."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import solara

from gameable.batch.sweep.sweep import run_cells
from gameable.core.errors import InputError, counted
from gameable.core.parameters import ABOUT
from gameable.core.validation import idle_reason
from gameable.dashboard import limits
from gameable.dashboard.controls import in_force, is_whole, nobody_can_move, usual_range
from gameable.dashboard.jobs import Progress, use_job
from gameable.dashboard.limits import checked_number, field, option_at, whole_number
from gameable.dashboard.scenario import Scenario, what_changed
from gameable.dashboard.session import SIMULATE, Session
from gameable.dashboard.wording import CONTROLS, OF_EXPOSURE
from gameable.views import style
from gameable.views.dashboard.panels import metric_text
from gameable.views.dashboard.vue import vue
from gameable.views.text import metric_title, parameter_title

_NOT_AXES = ("n_people", "rounds", "network_degree", "cost_power")
_AXES = [name for name in CONTROLS if ABOUT[name].usual and name not in _NOT_AXES]
_USUAL_STEPS = 11
_USUAL_PEOPLE = 50_000  # a cell's replicates hold about this many, which takes a few seconds in all
_LEGEND_COLOURS = 9


@dataclass(frozen=True, eq=False)
class SweepGrid:
    scenario: Scenario
    vary: dict[str, list[float]]
    replicates: int
    summary: pd.DataFrame  # of the last round

    def outdated(self, scenario: Scenario) -> str:
        """Why this is no map of the scenario; empty if it is one. Its own two axes may differ."""
        changed = what_changed(self.scenario.facts(), scenario.facts(), but=(*self.vary, *OF_EXPOSURE))
        return f"Out of date: you have changed {changed}. Run the sweep again." if changed else ""

    def cell(self, column: Any, row: Any) -> dict[str, float]:
        (across, columns), (up, rows) = self.vary.items()
        return {across: option_at(columns, column), up: option_at(rows, row)}


def sweep_form(scenario: Scenario) -> dict[str, Any]:
    """What may be varied here, and a telling sweep to start from."""
    p = scenario.opened
    offered = {"imitation", *in_force(scenario)}
    names = [name for name in _AXES if name in offered]
    if nobody_can_move(scenario):
        first, metric = ("cutoff", "fp_loss"), "institution_utility"
    elif p.perceiver_share == 1 and "prelec_gamma" in names:
        first, metric = ("prelec_gamma", "perceiver_share"), "institution_utility"
    else:
        first, metric = ("detection", "feedback_noise"), "delta_fp"
    return {
        "key": scenario.key,
        "axes": [
            {"name": name, "title": parameter_title(name), "range": usual_range(name, scenario)[:2]}
            for name in names
        ],
        "first": [name if name in names else names[place] for place, name in enumerate(first)],
        "metrics": [{"name": name, "title": metric_title(name)} for name in _metrics(scenario)],
        "metric": metric,
        "steps": _USUAL_STEPS,
        "replicates": int(np.clip(_USUAL_PEOPLE // int(p.n_people or 1), 1, 100)),
    }


def sweep_grid(scenario: Scenario, request: Any, progress: Progress) -> SweepGrid:
    steps = whole_number(field(request, "steps"), "Steps", 2, limits.SWEEP_STEPS)
    replicates = whole_number(field(request, "replicates"), "Replicates", 1, limits.SWEEP_REPLICATES)
    vary = dict(_axis(field(request, side), steps) for side in ("across", "up"))
    if len(vary) < 2:
        raise InputError("Choose two different parameters.")
    setup, played = scenario.to_run(), scenario.rounds
    work = steps**2 * replicates * played * int(setup.parameters.n_people or 0)
    if work > limits.SWEEP_PERSON_ROUNDS:
        raise InputError(
            f"This sweep has {work:,} decisions (cells × replicates × rounds × people), and the dashboard's "
            f"limit is {limits.SWEEP_PERSON_ROUNDS:,}. Lower one of the four. {limits.BEYOND}"
        )
    cells = [
        setup.parameters.model_copy(update=dict(zip(vary, each, strict=True)))
        for each in product(*vary.values())
    ]
    for name in vary:
        if all(reasons := [idle_reason(name, each) for each in cells]):
            raise InputError(f"{ABOUT[name].title} would change nothing: {reasons[0]}.")
    sweep = run_cells(
        setup, vary, replicates=replicates, seed=scenario.seed, workers=1, progress=progress, keep_runs=False
    )
    return SweepGrid(scenario, vary, replicates, sweep.summary[sweep.summary["round"] == played])


def heat_map(result: SweepGrid, metric: str) -> dict[str, Any] | None:
    """Rows from the top down, of cells that each know their place in the sweep."""
    from matplotlib import colormaps, colors

    if metric not in _metrics(result.scenario):
        return None
    (across, columns), (up, rows) = result.vary.items()
    table = result.summary.pivot(index=up, columns=across)
    means, errors = (
        table[name].reindex(index=rows, columns=columns).to_numpy(float) for name in (metric, f"{metric}_se")
    )
    known = means[np.isfinite(means)]
    low, high = (known.min(), known.max()) if known.size else (0.0, 0.0)
    palette, scale = colormaps[style.SEQUENTIAL].with_extremes(bad=style.PALE), colors.Normalize(low, high)

    def cell(row: int, column: int) -> dict[str, Any]:
        mean, error = means[row, column], errors[row, column]
        shade, text = palette(np.nan if np.isnan(mean) else float(scale(mean))), metric_text(metric, mean)
        hint = f"{ABOUT[across].title} {columns[column]:g}, {ABOUT[up].title} {rows[row]:g}: {text}"
        return {
            "place": {"column": column, "row": row},
            "text": text,
            "hint": hint if np.isnan(error) else f"{hint} ± {metric_text(metric, error)}",
            "colour": colors.to_hex(shade),
            "dark": bool(np.dot(shade[:3], [0.3, 0.59, 0.11]) < 0.5),
        }

    return {
        "title": metric_title(metric),
        "scenario": result.scenario.title,
        "note": f"In round {result.scenario.rounds}; each cell is the mean of "
        f"{counted(result.replicates, 'run')}.",
        "across": {"title": parameter_title(across), "ticks": [f"{value:g}" for value in columns]},
        "up": {"title": parameter_title(up), "ticks": [f"{value:g}" for value in reversed(rows)]},
        "rows": [[cell(row, column) for column in range(len(columns))] for row in reversed(range(len(rows)))],
        "legend": [colors.to_hex(palette(at)) for at in np.linspace(0, 1, _LEGEND_COLOURS)],
        "ends": [metric_text(metric, end) for end in (low, high)],
    }


def _metrics(scenario: Scenario) -> list[str]:
    names = scenario.setup.metric_names if scenario.is_complete else ()
    return [name for name in names if not name.endswith("_before")]


def _axis(request: Any, steps: int) -> tuple[str, list[float]]:
    name = field(request, "name")
    if name not in _AXES:
        raise InputError("Choose a parameter for each axis.")
    title = ABOUT[name].title
    low, high = (checked_number(field(request, end), f"Each end of {title}") for end in ("low", "high"))
    values = np.linspace(low, high, steps)
    distinct = list(dict.fromkeys(round(each) if is_whole(name) else float(f"{each:.6g}") for each in values))
    if len(distinct) < 2:
        raise InputError(f"{title} needs two different ends.")
    return name, distinct


@solara.component
def SweepTab(session: Session, scenario: Scenario) -> None:
    job = use_job(Scenario.facts, sweep_grid)
    metric, set_metric = solara.use_state("")
    grid = job.value

    def load(column: Any, row: Any) -> None:
        if grid and not grid.outdated(session.scenario):
            session.edit(session.scenario.changed(grid.cell(column, row)))
            session.go(SIMULATE)

    vue(
        "sweep",
        form=solara.use_memo(lambda: sweep_form(scenario), [scenario.edition]),
        map=solara.use_memo(lambda: grid and heat_map(grid, metric), [grid, metric]),
        event_measure=set_metric,
        event_load=session.handler(load, "column", "row"),
        **job.props(session, scenario) | {"outdated": grid.outdated(scenario) if grid else ""},
    )
