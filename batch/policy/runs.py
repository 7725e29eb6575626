"""Running a search's policies, under the scenario's own behaviour or across a calibration's draws."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.calibration.draws import Changes, Draws
from gameable.batch.compare.comparison import Policy
from gameable.batch.sweep.grid import Cells
from gameable.batch.sweep.results import Sweep, last_rounds
from gameable.batch.sweep.sweep import run_cells
from gameable.batch.sweep.workers import Progress
from gameable.core.errors import IdleParameterWarning
from gameable.core.rounds.metrics import improvement_share
from gameable.model.scenario import Setup

# The search and its confirmation each get draws of their own.
_SEARCHED_DRAWS, _CONFIRMING_DRAWS = 30, 100


class Runner:
    """Runs a search's sweeps under one measure of progress, and gathers their failures."""

    def __init__(
        self,
        draws: Draws | None,
        workers: int | None,
        scheduler: str | None,
        progress: Progress | None,
    ) -> None:
        self.draws, self._progress = draws, progress
        self._backend = {"workers": workers, "scheduler": scheduler}
        self._done = self._total = 0
        self._failures: list[pd.DataFrame] = []  # of each sweep

    def runs_of(self, replicates: int, *, confirming: bool = False) -> int:
        """How many runs a policy gets. With a calibration it is a whole number for each draw."""
        draws = len(self._behaviours(confirming))
        return draws * -(-replicates // draws)

    def expect(self, runs: int) -> None:
        self._total += runs

    def means(self, setup: Setup, cells: Cells, replicates: int, seed: int) -> pd.DataFrame:
        """A row per cell: its last round's means, their errors and the number of `replicates` that ran."""
        if self.draws is None:
            return last_rounds(self._sweep(setup, cells, replicates, seed).summary).reset_index(drop=True)
        behaviours = self._behaviours(confirming=False)
        crossed = [{**draw, **cells.settings(cell)} for cell in range(len(cells)) for draw in behaviours]
        each = self.runs_of(replicates) // len(behaviours)
        summary = last_rounds(self._sweep(setup, Cells.from_list(crossed, each), each, seed).summary)
        metrics = [name for name in summary if f"{name}_se" in summary]
        by_cell = summary.groupby(np.arange(len(summary)) // len(behaviours))
        means, errors = by_cell[metrics].mean(), by_cell[metrics].sem()
        means["improvement_share"] = improvement_share(means.delta_tp.to_numpy(), means.delta_fp.to_numpy())
        columns = {**cells.columns(np.arange(len(cells))), "round": by_cell["round"].first()}
        for name in metrics:
            columns |= {name: means[name], f"{name}_se": errors[name]}
        return pd.DataFrame({**columns, "replicates": by_cell.replicates.sum()})

    def last_rounds(self, setup: Setup, policy: Policy, replicates: int, seed: int) -> pd.DataFrame:
        """A row per run. Two policies get the same seeds and draws, row by row."""
        behaviours, setup = self._behaviours(confirming=True), setup.varied(policy)
        each = self.runs_of(replicates, confirming=True) // len(behaviours)
        cells = Cells.from_list(
            [{name: draw[name] for name in draw.keys() - policy.keys()} for draw in behaviours], each
        )
        runs = self._sweep(setup, cells, each, seed, keep_runs=True).runs
        return runs[runs["round"] == setup.parameters.rounds]

    def failures(self) -> pd.DataFrame:
        failed = [each for each in self._failures if len(each)]
        return pd.concat(failed, ignore_index=True) if failed else self._failures[0]

    def finish(self) -> None:
        self._reach(self._total)

    def _behaviours(self, confirming: bool) -> list[Changes]:
        if self.draws is None:
            return [{}]
        return self.draws.last(_CONFIRMING_DRAWS) if confirming else self.draws.first(_SEARCHED_DRAWS)

    def _sweep(
        self, setup: Setup, cells: Cells, replicates: int, seed: int, *, keep_runs: bool = False
    ) -> Sweep:
        before = self._done
        options: dict[str, Any] = {
            "replicates": replicates,
            "seed": seed,
            "keep_runs": keep_runs,
            **self._backend,
        }
        options["progress"] = lambda done, _: self._reach(before + done)
        with warnings.catch_warnings():
            if self._failures:  # the first sweep has named the levers that have no effect
                warnings.simplefilter("ignore", IdleParameterWarning)
            sweep = run_cells(setup, cells, **options)
        self._failures.append(sweep.failures)
        return sweep

    def _reach(self, done: int) -> None:
        self._done = done
        if self._progress:
            self._progress(done, max(self._total, done))
