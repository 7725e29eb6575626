"""The sweep tab's work: from the form to a heat map, and from a cell back to a setting."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.sweep.sweep import run_sweep
from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT, Parameters
from gameable.core.validation import idle_reason
from gameable.views import style
from gameable.views.dashboard import limits
from gameable.views.dashboard.controls import CONTROLS, applies, number, usual_range, whole_number
from gameable.views.dashboard.figures import shown
from gameable.views.dashboard.jobs import Progress
from gameable.views.dashboard.plans import Plan
from gameable.views.dashboard.session import field
from gameable.views.text import counted, metric_title, parameter_title

_NOT_AXES = ("n_people", "rounds", "network_degree", "cost_power")
_FIRST_AXES = {"perceivers": ("prelec_gamma", "perceiver_share"), "others": ("detection", "feedback_noise")}
_USUAL_STEPS = 11
_USUAL_PEOPLE = 50_000  # a cell's replicates hold about this many, which takes a few seconds in all
_LEGEND_COLOURS = 9


@dataclass(frozen=True, eq=False)
class Swept:
    plan: Plan
    played: int
    vary: dict[str, list[float]]
    replicates: int
    summary: pd.DataFrame  # of the last round

    def plan_at(self, column: Any, row: Any) -> Plan:
        places = zip(self.vary.items(), (column, row), strict=True)
        cell = {
            name: values[whole_number(at, "The cell", 0, len(values) - 1)] for (name, values), at in places
        }
        return self.plan.changed(cell)


def form(plan: Plan) -> dict[str, Any]:
    """What may be varied here, and a telling sweep to start from."""
    p = plan.base.parameters
    names = [name for name in _axis_names() if applies(name, plan) or name == "imitation"]
    first = _FIRST_AXES["perceivers" if p.perceiver_share == 1 and "prelec_gamma" in names else "others"]
    return {
        "key": f"{plan.key}/{plan.title}",
        "axes": [
            {"name": name, "title": parameter_title(name), "range": usual_range(name, plan)[:2]}
            for name in names
        ],
        "first": [name if name in names else names[place] for place, name in enumerate(first)],
        "metrics": [{"name": name, "title": metric_title(name)} for name in _metrics(plan)],
        "metric": "institution_utility" if p.perceiver_share == 1 else "delta_fp",
        "steps": _USUAL_STEPS,
        "replicates": int(np.clip(_USUAL_PEOPLE // int(p.n_people or 1), 1, 100)),
    }


def swept(plan: Plan, played: int, request: Any, progress: Progress) -> Swept:
    steps = whole_number(field(request, "steps"), "Steps", 2, limits.SWEEP_STEPS)
    replicates = whole_number(field(request, "replicates"), "Replicates", 1, limits.SWEEP_REPLICATES)
    vary = dict(_axis(field(request, side), steps) for side in ("across", "up"))
    if len(vary) < 2:
        raise InputError("Choose two different parameters.")
    setup = plan.ending_at(played)
    work = steps**2 * replicates * played * int(setup.parameters.n_people or 0)
    if work > limits.SWEEP_PERSON_ROUNDS:
        raise InputError(
            f"This sweep has {work:,} decisions (cells × replicates × rounds × people), and the dashboard's "
            f"limit is {limits.SWEEP_PERSON_ROUNDS:,}. Lower one of the four. {limits.BEYOND}"
        )
    _check_effect(setup.parameters, vary)
    sweep = run_sweep(
        setup, vary, replicates=replicates, seed=plan.seed, workers=1, progress=progress, keep_runs=False
    )
    return Swept(plan, played, vary, replicates, sweep.summary[sweep.summary["round"] == played])


def heat_map(result: Swept, metric: str) -> dict[str, Any] | None:
    """Rows from the top down, of cells that each know their place in the sweep."""
    from matplotlib import colormaps, colors

    if metric not in _metrics(result.plan):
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
            "text": shown(metric, mean),
            "hint": f"{across} {columns[column]:g}, {up} {rows[row]:g}: {shown(metric, mean)}"
            + ("" if np.isnan(error) else f" ± {shown(metric, error)}"),
            "colour": colors.to_hex(shade),
            "dark": bool(np.dot(shade[:3], [0.3, 0.59, 0.11]) < 0.5),
        }

    return {
        "title": metric_title(metric),
        "scenario": result.plan.title,
        "note": f"In round {result.played}; each cell is the mean of {counted(result.replicates, 'run')}.",
        "across": {"title": parameter_title(across), "ticks": [f"{value:g}" for value in columns]},
        "up": {"title": parameter_title(up), "ticks": [f"{value:g}" for value in reversed(rows)]},
        "rows": [[cell(row, column) for column in range(len(columns))] for row in reversed(range(len(rows)))],
        "legend": [colors.to_hex(palette(at)) for at in np.linspace(0, 1, _LEGEND_COLOURS)],
        "ends": [shown(metric, end) for end in (low, high)],
    }


def _axis_names() -> list[str]:
    return [name for name in CONTROLS if ABOUT[name].usual and name not in _NOT_AXES]


def _metrics(plan: Plan) -> list[str]:
    return [name for name in plan.setup.metric_names if not name.endswith("_before")]


def _axis(request: Any, steps: int) -> tuple[str, list[float]]:
    name = field(request, "name")
    if name not in _axis_names():
        raise InputError("Choose a parameter for each axis.")
    title = ABOUT[name].title
    low, high = (number(field(request, end), f"Each end of {title}") for end in ("low", "high"))
    values = np.linspace(low, high, steps)
    whole = Parameters.model_fields[name].annotation is int
    distinct = list(dict.fromkeys(round(each) if whole else float(f"{each:.6g}") for each in values))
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
