"""`gameable.optimize`: searching the Institution's levers for the best policy that meets requirements."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.calibration.draws import DRAWS_FILE, read_draws
from gameable.batch.intervals import Estimate, mean
from gameable.batch.policy.goals import (
    Goal,
    Requirement,
    best_policy,
    checked_metric,
    front_of,
    requirements_of,
)
from gameable.batch.policy.results import Optimization, policy_files
from gameable.batch.policy.runs import Runner
from gameable.batch.policy.verification import Plan, best_plans, most_plans, priced_fields
from gameable.batch.sweep.grid import Cells, checked_count, stored_axes
from gameable.batch.sweep.workers import Progress
from gameable.core.arrays import Column, ratio
from gameable.core.errors import IdleParameterWarning, InputError
from gameable.core.streams import derived_seed
from gameable.data.folders import check_result_folder
from gameable.data.tables.reading import read_table
from gameable.model.scenario import Setup, open_scenario, prepare

TRADE_OFF = "institution_utility", "welfare"
_STORED = ("vary", "maximize", "minimize", "require", "replicates")

# Distances are shares of the features' span.
_FINE = {
    "feedback_noise": (0, 0.05, 0.1, 0.2, 0.4),
    "detection": (0, 0.25, 0.5, 0.75, 1),
    "threshold_shift": (-0.2, -0.15, -0.1, -0.05, 0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4),
}
_COARSE = {
    "feedback_noise": (0, 0.2),
    "detection": (0, 0.5, 1),
    "threshold_shift": (-0.2, -0.1, 0, 0.1, 0.2, 0.4),
}
_DISTANCES = ("feedback_noise", "threshold_shift")

# Work is counted in features of people who are free to move.
_WORK = 100_000_000
_HEAVY_RUN = 100_000
_REPLICATES = 3, 200
_CONFIRMATIONS = 20, 1000


def optimize(
    scenario: str | Path | None = None,
    *,
    vary: Mapping[str, Any] | None = None,
    maximize: str | None = None,
    minimize: str | None = None,
    require: str | Iterable[str] | None = None,
    calibration: Any = None,
    replicates: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
    **parameters: Any,
) -> Optimization:
    """Find the best policy that meets the requirements, and confirm it on fresh seeds.

    Parameters
    ----------
    scenario : str or Path, optional
        A preset's name, a scenario file or a result folder. An earlier search's brings its options.
    vary : mapping, optional
        The values to try for each lever. By default, feedback noise, detection and the threshold shift;
        or, where fields have a `check_cost`, their `check_rate` and the threshold shift.
    maximize, minimize : str, optional
        The metric that is the goal; give at most one. By default, `institution_utility` is maximized.
    require : str or list of str, optional
        Bounds on metrics' means, such as "tpr_gap<=0.05".
    calibration : Calibration, str, Path or DataFrame, optional
        The result of `calibrate`, its folder or its draws. Policies are then judged across the draws.
    replicates : int, optional
        Runs of each policy; by default 3 to 200, fewer for slow runs.
    seed : int, optional
        By default the scenario file's, or else 0.
    workers : int, optional
        By default, as many cores as repay their start.
    scheduler : str, optional
        The address of a Dask scheduler, in place of `workers`.
    out : str or Path, optional
        A folder to write the results to.
    progress : callable, optional
        Called with the work done and the work in all.
    **parameters
        Any of the manual's parameters, laid over the scenario's.

    Returns
    -------
    Optimization
        With the `winner`, whether it is `confirmed`, and the tables `policies`, `front` and `confirmation`.

    Raises
    ------
    InputError
        If a parameter, a metric or a requirement cannot be used.

    Examples
    --------
    >>> len(optimize("transparency", vary={"detection": [0.2, 0.9]}, replicates=5).policies)
    2
    """
    opened = open_scenario(scenario)
    setup = prepare(opened, parameters)
    stored = opened.options("optimize", (*_STORED, "not_stored", "calibration"))
    options = {name: stored[name] for name in _STORED if name in stored}
    if vary is None and "vary" in stored:
        options["vary"] = stored_axes(stored, opened.folder, ())
    if maximize is not None or minimize is not None:
        options |= {"maximize": None, "minimize": None}
    given = zip(_STORED, (vary, maximize, minimize, require, replicates), strict=True)
    options |= {name: value for name, value in given if value is not None}
    if calibration is None and stored.get("calibration"):
        calibration = read_table(opened.folder / DRAWS_FILE).frame
    options["draws"] = None if calibration is None else read_draws(calibration, setup.parameters)
    if out is not None:
        check_result_folder(out, policy_files(setup))
    result = search_policy(
        setup, **options, seed=seed, workers=workers, scheduler=scheduler, progress=progress
    )
    if out is not None:
        result.save(out)
    return result


def search_policy(
    setup: Setup,
    vary: Mapping[str, Any] | None = None,
    *,
    maximize: str | None = None,
    minimize: str | None = None,
    require: str | Iterable[str] | None = None,
    draws: pd.DataFrame | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Optimization:
    """Run every combination of `vary` on the same seeds, choose, and run the winner again on fresh ones."""
    if maximize is not None and minimize is not None:
        raise InputError(
            "A search has one goal. Keep maximize or minimize, and make the other a requirement."
        )
    named = next(each for each in (maximize, minimize, TRADE_OFF[0]) if each is not None)
    goal = Goal(checked_metric(named, setup), maximized=minimize is None)
    requirements, seed = requirements_of(require, setup), setup.chosen_seed(seed)
    runner = Runner(draws, workers, scheduler, progress)
    fields = priced_fields(setup) if vary is None or vary == {} else []
    if vary is None or vary == {}:
        # What was measured is no lever; and detection, being free, would leave nothing for checks to do.
        fixed = [
            *(() if draws is None else draws.columns),
            *(("feedback_noise", "detection") if fields else ()),
        ]
        vary = {name: values for name, values in usual_levers(setup).items() if name not in fixed}
    cells, plans = Cells.grid(vary, 1), most_plans(fields) if fields else 0
    replicates = checked_count(
        "replicates", usual_replicates(setup, len(cells) + plans) if replicates is None else replicates
    )
    runs, confirmations = (
        runner.runs_of(replicates),
        runner.runs_of(confirming_replicates(replicates), confirming=True),
    )
    runner.expect((len(cells) + plans + 1) * runs + 2 * confirmations)
    if fields:

        def merits(tried: list[Plan]) -> Column:
            return goal.merit(runner.means(setup, Cells.of(tried, 1), runs, seed)[goal.metric].to_numpy())

        finalists = best_plans(setup, merits)
        runner.expect((len(finalists) - 1) * len(cells) * runs)
        cells = Cells.of([plan | cells.settings(cell) for plan in finalists for cell in range(len(cells))], 1)

    policies = _judged(runner.means(setup, cells, runs, seed), requirements, runs)
    best, confirmation = best_policy(policies, goal, cells, setup), pd.DataFrame()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", IdleParameterWarning)  # only those of the whole search matter
        current = runner.means(setup, Cells.grid({}, 1), runs, seed).iloc[-1]
        if best is not None:
            fresh_seed = derived_seed(seed, "confirmation")
            new, old = (
                runner.last_rounds(setup, each, confirmations, fresh_seed)
                for each in (cells.settings(best), {})
            )
            metrics = dict.fromkeys([goal.metric, *(each.metric for each in requirements), *TRADE_OFF])
            confirmation = compared(new, old, list(metrics), mean if draws is None else _across_draws)
    runner.finish()
    return Optimization(
        setup,
        seed,
        cells,
        goal,
        requirements,
        replicates,
        policies,
        current,
        best,
        confirmation,
        confirmations,
        runner.failures(),
        draws,
        plans_searched=bool(fields),
    )


def usual_levers(setup: Setup) -> dict[str, list[float]]:
    """A grid over noise, detection and the threshold, as far as they matter. It is coarser for slow runs."""
    schema, p = setup.source.schema, setup.parameters
    span = float(f"{np.median(schema.spread / schema.unit):.1g}")
    levers = {}
    for name, values in (_FINE if _work(setup) < _HEAVY_RUN else _COARSE).items():
        if setup.idle_reason(name):
            continue
        scaled = (float(f"{value * (span if name in _DISTANCES else 1):.6g}") for value in values)
        levers[name] = sorted({*scaled, getattr(p, name)})
    return levers


def usual_replicates(setup: Setup, cells: int) -> int:
    return int(np.clip(_WORK // (cells * _work(setup)), *_REPLICATES))


def confirming_replicates(replicates: int) -> int:
    """More than the search had, since only two policies are run."""
    return max(int(np.clip(5 * replicates, *_CONFIRMATIONS)), replicates)


def _work(setup: Setup) -> int:
    """A rough measure of one run."""
    p, schema = setup.parameters, setup.source.schema
    per_person = len(schema.names) * (4 if schema.space.binding else 1)
    if not (p.surely_linear and all(each.vectorized for each in setup.mix.classes)):
        per_person += 1000
    work = int(p.n_people or 0) * per_person * p.rounds
    return 30 * max(work, 10_000) if p.anticipates else work


def compared(
    winner: pd.DataFrame,
    current: pd.DataFrame,
    metrics: Sequence[str],
    estimate: Callable[[Column], Estimate] = mean,
) -> pd.DataFrame:
    """A row per metric. Both tables hold the last round of the same replicates, so changes are paired."""
    rows = []
    for metric in metrics:
        new, old = _values(winner, metric), _values(current, metric)
        row: dict[str, object] = {"metric": metric}
        for name, values in (("winner", new), ("current", old), ("change", new - old)):
            row |= estimate(values).columns(name)
        rows.append(row)
    return pd.DataFrame(rows)


def _across_draws(values: Column) -> Estimate:
    """More runs do not make the behaviour better known, so this is the range of 95% of them."""
    values = values[~np.isnan(values)]
    return (
        Estimate(float(values.mean()), *np.quantile(values, [0.025, 0.975]).tolist())
        if values.size
        else mean(values)
    )


def _values(runs: pd.DataFrame, metric: str) -> Column:
    if metric != "improvement_share":
        return runs[metric].to_numpy(dtype=float)
    # A ratio of sums, as in a sweep's summary: these values have its mean and, to first order, its error.
    improved = _values(runs, "delta_tp")
    gained = improved + _values(runs, "delta_fp")
    share = ratio(np.nansum(improved), np.nansum(gained))
    return share + ratio(improved - share * gained, np.nanmean(gained))


def _judged(policies: pd.DataFrame, requirements: tuple[Requirement, ...], replicates: int) -> pd.DataFrame:
    """A policy in which a run failed is not to be trusted, so it cannot win."""
    whole = policies.replicates.to_numpy() == replicates
    meets = np.logical_and.reduce([whole, *(each.met_by(policies[each.metric]) for each in requirements)])
    return policies.assign(meets_requirements=meets, on_front=front_of(policies, whole))
