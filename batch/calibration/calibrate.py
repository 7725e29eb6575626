"""`gameable.calibrate`: estimate how people behave from a later table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.batch.calibration.inference import LEVEL, SIMULATIONS, Box, Regression, spread_places
from gameable.batch.calibration.ranges import Range, chosen_ranges
from gameable.batch.calibration.response import Published
from gameable.batch.calibration.results import Calibration, calibration_files, concluded
from gameable.batch.calibration.simulator import Simulator
from gameable.batch.calibration.tables import Comparison, Earlier, Paired, Unpaired
from gameable.batch.later import first_rule, read_later
from gameable.batch.sweep.grid import checked_count
from gameable.batch.sweep.workers import Progress
from gameable.core.arrays import Column, Matrix
from gameable.core.errors import InputError
from gameable.core.streams import derived_seed
from gameable.data.folders import check_result_folder
from gameable.model.scenario import Setup, prepare

FEWEST_SIMULATIONS, MAX_SIMULATIONS = 200, 100_000
_CLOSER_LOOKS, _MOST_IN_A_LOOK = 2, 500
_UNLIKE = 0.05  # a p-value, below which the networks guess from too few similar tables


def calibrate(
    scenario: Setup | str | Path | None = None,
    later: Any = None,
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
        With `estimates`, `draws`, and `fits`, which is false if no setting explains the table.

    Raises
    ------
    InputError
        If a table or a range cannot be used, or too few rows are near the cutoff.
    """
    setup = prepare(scenario, parameters)
    seed = setup.chosen_seed(seed)
    count = checked_count("simulations", SIMULATIONS if simulations is None else simulations, MAX_SIMULATIONS)
    if count < FEWEST_SIMULATIONS:
        raise InputError(f"simulations must be at least {FEWEST_SIMULATIONS}, not {count}.")
    workers = None if workers is None else checked_count("workers", workers)
    if out is not None:
        check_result_folder(out, calibration_files(setup))
    study = Study.of(
        setup, later, seed, id=id, fit=fit, outcomes=outcomes, verified=verified, settled=parameters
    )
    result = study.calibration(count, Simulator(workers, scheduler, progress))
    if out is not None:
        result.save(out)
    return result


@dataclass(frozen=True, eq=False)
class Study:
    """A calibration that is ready to be simulated."""

    setup: Setup
    comparison: Comparison
    ranges: list[Range]
    seed: int
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        setup: Setup,
        later: Any,
        seed: int,
        *,
        id: Any = None,
        fit: Any = None,
        outcomes: Any = None,
        verified: Mapping[Any, Any] | None = None,
        settled: Iterable[str] = (),
    ) -> Self:
        if not isinstance(verified, Mapping | None):
            raise InputError(f"verified must be like {{'income': 'checked_income'}}, not {verified!r:.60}.")
        published = Published(_with_every_row(setup), first_rule(setup, seed), seed)
        table = read_later(later, setup, published.rule, id=id)
        earlier = Earlier(published)
        sees_truth = outcomes is not None or bool(verified)
        ranges = chosen_ranges(
            fit, published.setup, earlier.gaps, settled=set(settled), sees_truth=sees_truth
        )
        kind = Unpaired if id is None else Paired
        comparison = kind(earlier, table, [each.name for each in ranges], outcomes, verified or {})
        return cls(setup, comparison, ranges, seed, (*setup.dataset.notes, *table.notes, *comparison.notes))

    @property
    def observed(self) -> Column:
        return np.concatenate(list(self.comparison.summaries(*self.comparison.observed).values()))

    def settings(self, places: Matrix) -> pd.DataFrame:
        return pd.DataFrame(
            {each.name: each.values(own) for each, own in zip(self.ranges, places.T, strict=True)}
        )

    def regression(self, count: int, simulator: Simulator, box: Box | None = None) -> Regression:
        """Each simulation has a seed of its own, so it does not matter where it is run."""
        seed = self.seed if box is None else derived_seed(self.seed, f"within {box}")
        places, box = spread_places(count, len(self.ranges), derived_seed(seed, "places")), box or Box()
        settings = self.settings(box.in_ranges(places)).to_dict("records")
        trials = [(each, derived_seed(seed, f"trial {place}")) for place, each in enumerate(settings)]
        summaries = simulator.summaries(self.comparison, trials)
        return Regression.fitted(box, places, summaries, derived_seed(seed, "regression"))

    def closest(self, regression: Regression, observed: Column, simulator: Simulator) -> Regression:
        """Simulates again around the draws while the table is unlike the simulations.

        Few simulations fall in a corner of the ranges, such as where everyone lands exactly on the line.
        The box suits the table by design, so its verdict replaces the first only if it is clear.
        """
        count = int(np.clip(len(regression.places) // 2, FEWEST_SIMULATIONS, _MOST_IN_A_LOOK))
        closer = regression
        for look in range(_CLOSER_LOOKS):
            p_value = closer.p_value(observed)
            if p_value >= _UNLIKE or (look and p_value < LEVEL):
                break
            closer = self.regression(count, simulator, Box.around(closer.draws(observed)))
        return closer if closer.p_value(observed) >= _UNLIKE else regression

    def calibration(self, count: int, simulator: Simulator) -> Calibration:
        regression = self.closest(self.regression(count, simulator), self.observed, simulator)
        random = np.random.default_rng(derived_seed(self.seed, "order"))  # so that the first few are a sample
        places = random.permutation(regression.draws(self.observed))
        return concluded(
            self.setup,
            self.comparison,
            self.ranges,
            places,
            self.settings(places),
            p_value=regression.p_value(self.observed),
            simulations=simulator.done,
            seed=self.seed,
            notes=self.notes,
        )


def _with_every_row(setup: Setup) -> Setup:
    """A later table can be paired with any row, also where the scenario plays a sample."""
    source = setup.source
    if source.table is None or setup.parameters.n_people == source.size:
        return setup
    return setup.varied(
        {"n_people": source.size, "capacity": setup.parameters.with_people(source.size).capacity}
    )
