"""`gameable.calibrate`: estimate how people behave from a later table."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gameable.batch.calibration.draws import DRAWS_FILE, VERDICT_FILE
from gameable.batch.calibration.inference import SIMULATIONS
from gameable.batch.calibration.results import FILES, REPLAY_FILE, Calibration, calibrated
from gameable.batch.calibration.simulator import Simulator
from gameable.batch.calibration.study import FEWEST_SIMULATIONS, Study
from gameable.batch.later.record import LATER_FILE, LaterSource, replayed
from gameable.batch.sweep.grid import checked_count
from gameable.batch.sweep.workers import Progress
from gameable.core.errors import InputError
from gameable.data.files import user_path
from gameable.data.folders import check_result_folder
from gameable.model.saving import scenario_files
from gameable.model.scenario import Setup, open_scenario, prepare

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
    if isinstance(scenario, str | Path) and (file := user_path(scenario) / REPLAY_FILE).is_file():
        scenario = file
    opened = scenario if isinstance(scenario, Setup) else open_scenario(scenario)
    given = {"id": id, "fit": fit, "outcomes": outcomes, "verified": verified, "simulations": simulations}
    later, options = replayed(opened, "calibrate", later, **given)
    if fit is None and isinstance(stored := options.get("fit"), Mapping):  # what is set is no longer fitted
        options["fit"] = {name: ends for name, ends in stored.items() if name not in parameters}
    setup = prepare(opened, parameters)
    count = checked_count("simulations", options.get("simulations", SIMULATIONS), MAX_SIMULATIONS)
    if count < FEWEST_SIMULATIONS:
        raise InputError(f"simulations must be at least {FEWEST_SIMULATIONS}, not {count}.")
    workers = None if workers is None else checked_count("workers", workers)
    check_result_folder(out, [*FILES, DRAWS_FILE, VERDICT_FILE, LATER_FILE, *scenario_files(setup)])
    study = Study(setup, later, options | {"simulations": count}, setup.chosen_seed(seed), settled=parameters)
    result = calibrated(study, Simulator(workers, scheduler, progress))
    if out is not None:
        result.save(out)
    return result
