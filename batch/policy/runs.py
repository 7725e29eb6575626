"""Running a search's policies, under the scenario's own behaviour or across a calibration's draws."""

import math
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.calibration.draws import Changes, Draws
from gameable.batch.compare.comparison import Policy
from gameable.batch.intervals import Estimate, across_draws, mean, tabulated
from gameable.batch.sweep.grid import Cells
from gameable.batch.sweep.results import Sweep, last_rounds
from gameable.batch.sweep.sweep import run_cells
from gameable.batch.sweep.workers import Progress
from gameable.core.arrays import Column, ratio
from gameable.core.errors import IdleParameterWarning
from gameable.core.rounds.metrics import improvement_share
from gameable.core.streams import derived_seed
from gameable.model.scenario import Setup

# The search and its confirmation each get draws of their own.
_SEARCHED_DRAWS, _CONFIRMING_DRAWS = 30, 100
_CONFIRMATIONS = 20, 1000


class Runner:
    """Runs the sweeps for about so many `policies` under one measure of progress, and gathers their failures.

    A policy gets `runs` and the winner `confirmations`. With a calibration, each draw gets as many of them.
    """

    def __init__(
        self,
        setup: Setup,
        seed: int,
        draws: Draws | None,
        policies: int,
        replicates: int,
        progress: Progress | None,
        **backend: Any,
    ) -> None:
        self._setup, self._seed, self._draws = setup, seed, draws
        self._progress, self._backend = progress, backend
        self._searched: list[Changes] = draws.first(_SEARCHED_DRAWS) if draws else [{}]
        self._confirming: list[Changes] = draws.last(_CONFIRMING_DRAWS) if draws else [{}]
        # More than the search has, since only two policies are run.
        confirmations = max(int(np.clip(5 * replicates, *_CONFIRMATIONS)), replicates)
        self.runs = len(self._searched) * math.ceil(replicates / len(self._searched))
        self.confirmations = len(self._confirming) * math.ceil(confirmations / len(self._confirming))
        self._done, self._total = 0, (policies + 1) * self.runs + 2 * self.confirmations
        self._failures: list[pd.DataFrame] = []  # of each sweep

    def means(self, cells: Cells) -> pd.DataFrame:
        """A row per cell: its last round's means, their errors and the number of `replicates` that ran."""
        draws, played = len(self._searched), cells
        if self._draws:
            crossed = [{**draw, **each} for each in policies_in(cells) for draw in self._searched]
            played = Cells.from_list(crossed, 1)
        summary = last_rounds(self._sweep(self._setup, played, self.runs // draws, self._seed).summary)
        if not self._draws:
            return summary.reset_index(drop=True)
        by_cell = summary.groupby(np.arange(len(summary)) // draws)
        columns = {**cells.columns(np.arange(len(cells))), "round": by_cell["round"].first()}
        for name in (each for each in summary if f"{each}_se" in summary):
            columns |= {name: by_cell[name].mean(), f"{name}_se": by_cell[name].sem()}
        columns["improvement_share"] = improvement_share(columns["delta_tp"], columns["delta_fp"])
        return pd.DataFrame({**columns, "replicates": by_cell.replicates.sum()})

    def confirmation(self, winner: Policy, metrics: Iterable[str]) -> pd.DataFrame:
        """A row per metric. Both policies get the same fresh seeds, so changes are paired."""
        winners, currents, rows = self._fresh_runs(winner), self._fresh_runs({}), []
        for metric in metrics:
            new, old = _values(winners, metric), _values(currents, metric)
            by_run = {"winner": new, "current": old, "change": new - old}
            rows.append({"metric": metric} | {name: self._mean(each) for name, each in by_run.items()})
        return tabulated(rows)

    def finish(self) -> pd.DataFrame:
        """End the progress, and give the runs that failed."""
        self._reach(self._total)
        failed = [each for each in self._failures if len(each)]
        return pd.concat(failed, ignore_index=True) if failed else self._failures[0]

    def _fresh_runs(self, policy: Policy) -> pd.DataFrame:
        setup, seed = self._setup.varied(policy), derived_seed(self._seed, "confirmation")
        draws = [{name: draw[name] for name in draw.keys() - policy.keys()} for draw in self._confirming]
        cells, replicates = Cells.from_list(draws, 1), self.confirmations // len(draws)
        runs = self._sweep(setup, cells, replicates, seed, keep_runs=True).runs
        return runs[runs["round"] == setup.parameters.rounds]

    def _mean(self, values: Column) -> Estimate:
        found = mean(values)
        if not self._draws:
            return found
        # The runs' spread already holds their luck.
        return across_draws(Estimate(*[found.value] * 3), np.tile(values[:, None], 3))

    def _sweep(
        self, setup: Setup, cells: Cells, replicates: int, seed: int, keep_runs: bool = False
    ) -> Sweep:
        before = self._done
        with warnings.catch_warnings():
            if self._failures:  # the first sweep has named the levers that have no effect
                warnings.simplefilter("ignore", IdleParameterWarning)
            options = {"progress": lambda done, _: self._reach(before + done), **self._backend}
            sweep = run_cells(setup, cells, replicates=replicates, seed=seed, keep_runs=keep_runs, **options)
        self._failures.append(sweep.failures)
        return sweep

    def _reach(self, done: int) -> None:
        self._done = done
        if self._progress:
            self._progress(done, max(self._total, done))


def policies_in(cells: Cells) -> list[Policy]:
    return [cells.settings(cell) for cell in range(len(cells))]


def _values(runs: pd.DataFrame, metric: str) -> Column:
    if metric != "improvement_share":
        return runs[metric].to_numpy(dtype=float)
    # A ratio of sums, as in a sweep's summary: these values have its mean and, to first order, its error.
    improved = _values(runs, "delta_tp")
    gained = improved + _values(runs, "delta_fp")
    share = ratio(np.nansum(improved), np.nansum(gained))
    return share + ratio(improved - share * gained, np.nanmean(gained))
