"""`gameable.calibrate`: estimate how people behave from a later table."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gameable.batch.calibration.folder import Options, calibration_files, opened_with_options
from gameable.batch.calibration.inference import SIMULATIONS
from gameable.batch.calibration.results import Calibration, concluded
from gameable.batch.calibration.simulator import Simulator
from gameable.batch.calibration.study import FEWEST_SIMULATIONS, planned_study
from gameable.batch.later.record import LaterSource
from gameable.batch.sweep.grid import checked_count
from gameable.batch.sweep.workers import Progress
from gameable.core.errors import InputError
from gameable.data.folders import check_result_folder
from gameable.model.scenario import Setup, prepare

MAX_SIMULATIONS = 100_000


def calibrate(
    scenario: Setup | str | Path | None = None,
    later: LaterSource | None = None,
    *,
    id: Any = None,
    fit: Mapping[str, Any] | Iterable[str] | None = None,
    outcomes: Any = None,
    verified: Mapping[Any, Any] | None = None,
    simulations: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
    **parameters: Any,
) -> Calibration:
    """Estimate parameters from applications made after people could respond to the scenario's rule.

    Parameters
    ----------
    scenario : str or Path, optional
        A preset's name, a scenario file or a result folder. Its table is from before people could respond.
        A calibration's folder also supplies its later table and its options, unless they are given.
    later : pandas.DataFrame, str or Path
        The later applications, with the rule's inputs. It needs no label.
    id : str, optional
        A column that names the same people in both tables. Without it they are taken for different people.
    fit : mapping or list of str, optional
        Each parameter's ends, as in `{"fake_cost": (1, 20)}`; a bare name takes a range that suits the table.
        By default the costs, `cost_spread`, `responsive_share`, `feedback_noise` and `margin`, less any that
        are given in `parameters`.
    outcomes : str, optional
        A column of the later table with outcomes, written as the scenario's and blank where unknown.
    verified : mapping, optional
        For a feature, the later table's column with its true value, blank where it was not checked.
    simulations : int, optional
        3,000 by default, and up to 1,000 more if the table is unlike those. Fewer are quicker in
        proportion, and give wider intervals.
    seed : int, optional
        By default the scenario file's, or else 0.
    workers : int, optional
        By default, every core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers are used instead.
    out : str or Path, optional
        A folder to write the results to.
    progress : callable, optional
        Called with the work done and the work in all.
    **parameters
        Any of the manual's parameters, laid over the scenario's.

    Returns
    -------
    Calibration
        With `estimates`, `draws`, `moved`, and `fits`, which is false if no setting explains the table.

    Raises
    ------
    InputError
        If a table or a range cannot be used, or too few rows are near the cutoff.
    """
    given = Options(later, id, fit, outcomes, verified, simulations)
    opened, options = opened_with_options(scenario, given, settled=parameters)
    setup = prepare(opened, parameters)
    seed, simulations = setup.chosen_seed(seed), options.simulations
    count = checked_count("simulations", SIMULATIONS if simulations is None else simulations, MAX_SIMULATIONS)
    if count < FEWEST_SIMULATIONS:
        raise InputError(f"simulations must be at least {FEWEST_SIMULATIONS}, not {count}.")
    workers = None if workers is None else checked_count("workers", workers)
    if out is not None:
        check_result_folder(out, calibration_files(setup))
    study = planned_study(setup, options._replace(simulations=count), seed, settled=parameters)
    result = concluded(study, study.inferred(Simulator(workers, scheduler, progress)))
    if out is not None:
        result.save(out)
    return result
