"""Running a calibration's simulations: where, with what progress, and with a word if it will be long."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from time import monotonic

import numpy as np

from gameable.batch.calibration.comparison import Comparison
from gameable.batch.calibration.draws import Changes
from gameable.batch.sweep.workers import Progress, parallel_map
from gameable.core.arrays import Matrix

Trial = tuple[Changes, int]  # a setting and a seed

_AT_ONCE = 10  # simulations in one task
_TELLING_SECONDS, _LONG_MINUTES = 20, 5


@dataclass
class Simulator:
    workers: int | None = None
    scheduler: str | None = None
    progress: Progress | None = None
    done: int = 0  # simulations, over all calls, so that progress never starts again

    def summaries(self, comparison: Comparison, trials: Sequence[Trial]) -> Matrix:
        """A row for each trial."""
        tasks = [trials[start : start + _AT_ONCE] for start in range(0, len(trials), _AT_ONCE)]
        before, began, clear_after = math.ceil(self.done / _AT_ONCE), monotonic(), 0.0

        def report(done: int, total: int) -> None:
            nonlocal clear_after
            if self.progress:
                self.progress(before + done, before + total)
            if before or not done:
                return
            seconds = monotonic() - began
            # Workers finish their first tasks together, so the very first result says little.
            clear_after = clear_after or max(4 * seconds, _TELLING_SECONDS)
            minutes = seconds / 60 * (total - done) / done
            if seconds >= clear_after and minutes > _LONG_MINUTES:
                clear_after = math.inf  # it is said once
                warnings.warn(
                    f"The {len(trials):,} simulations will take about {minutes:.0f} more minutes. Fewer, as "
                    "with --simulations 500, are quicker in proportion and give wider intervals. "
                    "Whole-number features, formulas and non-linear models are what is slow.",
                    stacklevel=1,
                )

        rows = parallel_map(
            partial(_summarised, comparison),
            tasks,
            workers=self.workers,
            scheduler=self.scheduler,
            progress=report,
            describe=lambda task: f"the simulations that begin with {task[0][0]}",
        )
        self.done += len(trials)
        return np.vstack(list(rows))


def _summarised(comparison: Comparison, trials: Sequence[Trial]) -> Matrix:
    return np.array([comparison.figures(comparison.simulated(*trial)) for trial in trials])
