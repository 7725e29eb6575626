"""`gameable.optimize`: searching the Institution's levers for the best policy that meets requirements."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.calibration.draws import DRAWS_FILE, Draws
from gameable.batch.compare.comparison import Policy
from gameable.batch.compare.lawful import misleads
from gameable.batch.compare.search import (
    HALVINGS,
    SHIFTS,
    Merit,
    PolicySearch,
    Row,
    check_lever,
    ranking,
    stepped,
)
from gameable.batch.policy.goals import chosen_goal, front_of, merit_of, requirements_of
from gameable.batch.policy.results import Optimization, policy_files
from gameable.batch.policy.runs import Runner, policies_in
from gameable.batch.sweep.grid import Cells, checked_count, stored_axes
from gameable.batch.sweep.workers import Progress
from gameable.core.errors import InputError
from gameable.data.folders import check_result_folder
from gameable.data.tables.reading import read_table
from gameable.model.scenario import Setup
from gameable.model.subclasses import ScenarioLike, open_any, prepare_any

_TRADE_OFF = "institution_utility", "welfare"
_STORED = "vary", "not_stored", "maximize", "minimize", "calibration"

# Noise is a share of the features' span.
_FINE = {"feedback_noise": (0, 0.05, 0.1, 0.2, 0.4), "detection": (0, 0.25, 0.5, 0.75, 1)}
_COARSE = {"feedback_noise": (0, 0.2), "detection": (0, 0.5, 1)}
_FINALISTS = 3  # plans of checks that are tried at other thresholds
_PLANS_PER_FIELD = 8  # about so many are tried

# Work is counted in features of people who are free to move.
_WORK = 100_000_000
_HEAVY_RUN = 100_000
_REPLICATES = 3, 200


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
    options = opened.options(
        "optimize", _STORED, require=require, replicates=replicates, allow_misleading=allow_misleading
    )
    if vary is None and "vary" in options:
        vary = stored_axes(options, opened.folder, ())
    if maximize is None and minimize is None:
        maximize, minimize = options.get("maximize"), options.get("minimize")
    if not isinstance(misleading := options.get("allow_misleading", False), bool):
        raise InputError(f"allow_misleading must be True or False, not {misleading!r:.40}.")
    if calibration is None and options.get("calibration"):
        calibration = read_table(opened.folder / DRAWS_FILE).frame
    draws = None
    if calibration is not None:
        setup, draws = Draws.read(calibration).beside(setup, given=parameters)
        draws = None if draws.is_empty else draws
    goal = chosen_goal(maximize, minimize, setup)
    requirements = requirements_of(options.get("require"), setup)
    seed, merit = setup.chosen_seed(seed), partial(merit_of, goal, requirements)
    check_result_folder(out, policy_files(setup))

    def allowed(policy: Policy) -> bool:
        return misleading or not misleads(setup, policy)

    grid = None if vary is None or vary == {} else Cells.grid(vary, 1)
    if grid and not any(map(allowed, policies_in(grid))):
        raise InputError(
            "Every policy to try would mislead applicants, by raising feedback_noise. Include its present "
            "value, or give --allow-misleading (allow_misleading=True)."
        )
    usual = _UsualLevers(setup, draws, allowed)
    policies = len(grid) if grid else usual.policies
    replicates = checked_count("replicates", options.get("replicates", _usual_replicates(setup, policies)))
    runner = Runner(setup, seed, draws, policies, replicates, progress, workers=workers, scheduler=scheduler)

    def judged(cells: Cells) -> list[Any]:
        """A policy in which a run failed is not to be trusted, so it meets nothing."""
        means = runner.means(cells)
        met = [means.replicates == runner.runs, list(map(allowed, policies_in(cells)))]
        met += [each.met_by(means[each.metric]) for each in requirements]
        return means.assign(meets_requirements=np.logical_and.reduce(met)).to_dict("records")

    cells, rows = (grid, judged(grid)) if grid else usual.searched(judged, merit)
    table = pd.DataFrame(rows)
    table["on_front"] = front_of(table, table.replicates.to_numpy() == runner.runs)
    first = ranking(setup, policies_in(cells), rows, merit)[0]
    wins = rows[first]["meets_requirements"] and not np.isnan(rows[first][goal.metric])
    metrics = dict.fromkeys([goal.metric, *(each.metric for each in requirements), *_TRADE_OFF])
    result = Optimization(
        setup,
        seed,
        cells,
        goal,
        requirements,
        replicates,
        table,
        current=runner.means(Cells.grid({}, 1)).iloc[-1],
        best=first if wins else None,
        confirmation=runner.confirmation(cells.settings(first), metrics) if wins else pd.DataFrame(),
        confirmations=runner.confirmations,
        failures=runner.finish(),
        draws=draws.table if draws else None,
        searched=grid is None,
        allow_misleading=misleading,
    )
    if out is not None:
        result.save(out)
    return result


class _UsualLevers:
    """The threshold, with the checks of any fields that have a price, or else with noise and detection."""

    def __init__(self, setup: Setup, draws: Draws | None, allowed: Callable[[Policy], bool]) -> None:
        schema, levers = setup.source.schema, {}
        self._setup = setup
        self._fields = [name for name in schema.space.fakeable_inputs if schema.features[name].check_cost]
        for name, values in (_FINE if _work(setup) < _HEAVY_RUN else _COARSE).items():
            # What was measured is no lever; and detection, being free, would leave nothing for checks to do.
            if not (self._fields or (draws and name in draws.table) or setup.idle_reason(name)):
                scaled = (stepped(setup, each) if name == "feedback_noise" else each for each in values)
                levers[name] = sorted({*map(float, scaled), getattr(setup.parameters, name)})
        self._names = [*levers, *map(check_lever, self._fields)]
        combined = (dict(zip(levers, values, strict=True)) for values in product(*levers.values()))
        self._others: list[Policy] = list(filter(allowed, combined))
        lines = _FINALISTS + 2 if self._fields else len(self._others)
        self.policies = lines * (len(SHIFTS) + 1) + HALVINGS + _PLANS_PER_FIELD * len(self._fields)  # about

    def searched(self, judged: Callable[[Cells], list[Row]], merit: Merit) -> tuple[Cells, list[Row]]:
        """The policies that were tried, and what each brought."""
        levers, others = [*self._names, "threshold_shift"], self._others
        search = PolicySearch(
            self._setup, levers, lambda policies: judged(Cells.from_list(policies, 1)), merit
        )
        if self._fields:
            others = [*search.best_checks(self._fields)[:_FINALISTS], {}, dict.fromkeys(self._names, 0.0)]
        search.best_threshold(others)
        return Cells.from_list(search.tried, 1), search.rows(search.tried)


def _usual_replicates(setup: Setup, policies: int) -> int:
    return int(np.clip(_WORK // (policies * _work(setup)), *_REPLICATES))


def _work(setup: Setup) -> int:
    """A rough measure of one run."""
    p, schema = setup.parameters, setup.source.schema
    per_person = len(schema.names) * (4 if schema.space.binding else 1)
    if not (p.made_by.linear and all(each.vectorized for each in setup.mix.classes)):
        per_person += 1000
    work = int(p.n_people or 0) * per_person * p.rounds
    return 30 * max(work, 10_000) if p.anticipates else work
