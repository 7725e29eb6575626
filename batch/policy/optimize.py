"""`gameable.optimize`: searching the Institution's levers for the best policy that meets requirements."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.calibration.draws import DRAWS_FILE, Draws
from gameable.batch.compare.comparison import Policy
from gameable.batch.compare.lawful import misleads
from gameable.batch.compare.search import HALVINGS, SHIFTS, PolicySearch, check_lever, ranking, stepped
from gameable.batch.intervals import Estimate, across_draws, mean
from gameable.batch.policy.goals import Goal, Requirement, checked_metric, front_of, merit_of, requirements_of
from gameable.batch.policy.results import Optimization, policy_files
from gameable.batch.policy.runs import Runner
from gameable.batch.sweep.grid import Cells, checked_count, stored_axes
from gameable.batch.sweep.workers import Progress
from gameable.core.arrays import Column, ratio
from gameable.core.errors import InputError
from gameable.core.streams import derived_seed
from gameable.data.folders import check_result_folder
from gameable.data.tables.reading import read_table
from gameable.model.scenario import Setup
from gameable.model.subclasses import ScenarioLike, open_any, prepare_any

TRADE_OFF = "institution_utility", "welfare"
_STORED = (
    "vary",
    "maximize",
    "minimize",
    "require",
    "replicates",
    "not_stored",
    "calibration",
    "allow_misleading",
)

# Noise is a share of the features' span.
_FINE = {"feedback_noise": (0, 0.05, 0.1, 0.2, 0.4), "detection": (0, 0.25, 0.5, 0.75, 1)}
_COARSE = {"feedback_noise": (0, 0.2), "detection": (0, 0.5, 1)}
_FINALISTS = 3  # plans of checks that are tried at other thresholds
_PLANS_PER_FIELD = 8  # about so many are tried

# Work is counted in features of people who are free to move.
_WORK = 100_000_000
_HEAVY_RUN = 100_000
_REPLICATES = 3, 200
_CONFIRMATIONS = 20, 1000


def optimize(
    scenario: ScenarioLike = None,
    *,
    vary: Mapping[str, Any] | None = None,
    maximize: str | None = None,
    minimize: str | None = None,
    require: str | Iterable[str] | None = None,
    calibration: Any = None,
    allow_misleading: bool | None = None,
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
    scenario : str, Path or type, optional
        A preset's name, a scenario file or a result folder, where an earlier search's brings its options; or
        a subclass of `StrategicModel`, whose keywords may be levers and whose reporters may be goals.
    vary : mapping, optional
        The values to try for each lever. By default, feedback noise, detection and the threshold shift;
        or, where fields have a `check_cost`, their `check_rate` and the threshold shift.
    maximize, minimize : str, optional
        The metric that is the goal; give at most one. By default, `institution_utility` is maximized.
    require : str or list of str, optional
        Bounds on metrics' means, such as "tpr_gap<=0.05".
    calibration : Calibration, str, Path or DataFrame, optional
        The result of `calibrate`, its folder or its draws. Policies are then judged across the draws.
    allow_misleading : bool, optional
        Let a policy win that adds noise to what applicants are told. By default as stored, or else no.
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
    opened = open_any(scenario)
    setup = prepare_any(opened, parameters)
    stored = opened.options("optimize", _STORED)
    if vary is None and "vary" in stored:
        vary = stored_axes(stored, opened.folder, ())
    if maximize is None and minimize is None:
        maximize, minimize = stored.get("maximize"), stored.get("minimize")
    require = stored.get("require") if require is None else require
    replicates = stored.get("replicates") if replicates is None else replicates
    allow_misleading = stored.get("allow_misleading", False) if allow_misleading is None else allow_misleading
    if not isinstance(allow_misleading, bool):
        raise InputError(f"allow_misleading must be True or False, not {allow_misleading!r:.40}.")
    if calibration is None and stored.get("calibration"):
        calibration = read_table(opened.folder / DRAWS_FILE).frame
    draws = None
    if calibration is not None:
        setup, draws = Draws.read(calibration).beside(setup, given=parameters)
    if maximize is not None and minimize is not None:
        raise InputError(
            "A search has one goal. Keep maximize or minimize, and make the other a requirement."
        )
    named = next(each for each in (maximize, minimize, TRADE_OFF[0]) if each is not None)
    goal = Goal(checked_metric(named, setup), maximized=minimize is None)
    requirements, seed = requirements_of(require, setup), setup.chosen_seed(seed)
    if out is not None:
        check_result_folder(out, policy_files(setup))
    runner = Runner(None if draws is None or draws.is_empty else draws, workers, scheduler, progress)
    result = _optimized(setup, seed, vary, goal, requirements, replicates, runner, allow_misleading)
    if out is not None:
        result.save(out)
    return result


def _optimized(
    setup: Setup,
    seed: int,
    vary: Mapping[str, Any] | None,
    goal: Goal,
    requirements: tuple[Requirement, ...],
    replicates: int | None,
    runner: Runner,
    allow_misleading: bool,
) -> Optimization:
    """Judge every combination of `vary`, or else search the usual levers. The winner is run again."""
    draws = runner.draws.table if runner.draws else None
    grid = None if vary is None or vary == {} else Cells.grid(vary, 1)
    fields = [] if grid else _priced_fields(setup)
    # What was measured is no lever; and detection, being free, would leave nothing for checks to do.
    levers = {} if grid or fields else usual_levers(setup, () if draws is None else draws.columns)
    others: list[Policy] = [dict(zip(levers, values, strict=True)) for values in product(*levers.values())]

    def allowed(policy: Policy) -> bool:
        return allow_misleading or not misleads(setup, policy)

    others = list(filter(allowed, others))
    if grid and not any(allowed(grid.settings(cell)) for cell in range(len(grid))):
        raise InputError(
            "Every policy to try would mislead applicants, by raising feedback_noise. Include its present "
            "value, or give --allow-misleading (allow_misleading=True)."
        )
    lines = _FINALISTS + 2 if fields else len(others)
    expected = len(grid) if grid else lines * (len(SHIFTS) + 1) + HALVINGS + _PLANS_PER_FIELD * len(fields)
    replicates = checked_count(
        "replicates", usual_replicates(setup, expected) if replicates is None else replicates
    )
    runs = runner.runs_of(replicates)
    confirmations = runner.runs_of(confirming_replicates(replicates), confirming=True)
    runner.expect((expected + 1) * runs + 2 * confirmations)

    def judged(cells: Cells) -> list[Any]:
        """A policy in which a run failed is not to be trusted, so it meets nothing."""
        means = runner.means(setup, cells, runs, seed)
        met = [means.replicates == runs, *(each.met_by(means[each.metric]) for each in requirements)]
        met.append([allowed(cells.settings(cell)) for cell in range(len(cells))])
        return means.assign(meets_requirements=np.logical_and.reduce(met)).to_dict("records")

    merit = partial(merit_of, goal, requirements)
    tried: list[Policy]
    if grid:
        cells, rows, tried = grid, judged(grid), [grid.settings(cell) for cell in range(len(grid))]
    else:
        names = [*levers, *map(check_lever, fields), "threshold_shift"]
        search = PolicySearch(setup, names, lambda policies: judged(Cells.from_list(policies, 1)), merit)
        if fields:
            others = [*search.best_checks(fields)[:_FINALISTS], {}, dict.fromkeys(names[:-1], 0.0)]
        search.best_threshold(others)
        tried = search.tried
        cells, rows = Cells.from_list(tried, 1), search.rows(tried)
    policies = pd.DataFrame(rows)
    policies["on_front"] = front_of(policies, policies.replicates.to_numpy() == runs)
    first = next(each for each in ranking(setup, tried, rows, merit) if allowed(tried[each]))
    best = first if rows[first]["meets_requirements"] and not np.isnan(rows[first][goal.metric]) else None

    current, confirmation = runner.means(setup, Cells.grid({}, 1), runs, seed).iloc[-1], pd.DataFrame()
    if best is not None:
        fresh_seed = derived_seed(seed, "confirmation")
        new, old = (runner.last_rounds(setup, each, confirmations, fresh_seed) for each in (tried[best], {}))
        metrics = dict.fromkeys([goal.metric, *(each.metric for each in requirements), *TRADE_OFF])
        confirmation = compared(new, old, list(metrics), calibrated=draws is not None)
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
        searched=grid is None,
        allow_misleading=allow_misleading,
    )


def usual_levers(setup: Setup, fixed: Iterable[str]) -> dict[str, list[float]]:
    """Values of noise and detection, as far as they matter. There are fewer for slow runs."""
    levers = {}
    for name, values in (_FINE if _work(setup) < _HEAVY_RUN else _COARSE).items():
        if not (name in fixed or setup.idle_reason(name)):
            scaled = (stepped(setup, each) if name == "feedback_noise" else each for each in values)
            levers[name] = sorted({*map(float, scaled), getattr(setup.parameters, name)})
    return levers


def _priced_fields(setup: Setup) -> list[Any]:
    """The inputs that can be faked and whose checks have a price."""
    schema = setup.source.schema
    return [name for name in schema.space.fakeable_inputs if schema.features[name].check_cost]


def usual_replicates(setup: Setup, cells: int) -> int:
    return int(np.clip(_WORK // (cells * _work(setup)), *_REPLICATES))


def confirming_replicates(replicates: int) -> int:
    """More than the search had, since only two policies are run."""
    return max(int(np.clip(5 * replicates, *_CONFIRMATIONS)), replicates)


def _work(setup: Setup) -> int:
    """A rough measure of one run."""
    p, schema = setup.parameters, setup.source.schema
    per_person = len(schema.names) * (4 if schema.space.binding else 1)
    if not (p.made_by.linear and all(each.vectorized for each in setup.mix.classes)):
        per_person += 1000
    work = int(p.n_people or 0) * per_person * p.rounds
    return 30 * max(work, 10_000) if p.anticipates else work


def compared(
    winner: pd.DataFrame, current: pd.DataFrame, metrics: Sequence[str], *, calibrated: bool
) -> pd.DataFrame:
    """A row per metric. Both tables hold the last round of the same replicates, so changes are paired."""
    rows = []
    for metric in metrics:
        new, old = _values(winner, metric), _values(current, metric)
        row: dict[str, object] = {"metric": metric}
        for name, values in (("winner", new), ("current", old), ("change", new - old)):
            estimate = mean(values)
            if calibrated:  # the runs' spread already holds their luck
                estimate = across_draws(Estimate(*[estimate.value] * 3), np.tile(values[:, None], 3))
            row |= estimate.columns(name)
        rows.append(row)
    return pd.DataFrame(rows)


def _values(runs: pd.DataFrame, metric: str) -> Column:
    if metric != "improvement_share":
        return runs[metric].to_numpy(dtype=float)
    # A ratio of sums, as in a sweep's summary: these values have its mean and, to first order, its error.
    improved = _values(runs, "delta_tp")
    gained = improved + _values(runs, "delta_fp")
    share = ratio(np.nansum(improved), np.nansum(gained))
    return share + ratio(improved - share * gained, np.nanmean(gained))
