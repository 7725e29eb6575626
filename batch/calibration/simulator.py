"""Running a calibration's simulations: where, with what progress, and with a word if it will be long."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from time import monotonic

import numpy as np

from gameable.batch.calibration.draws import Changes
from gameable.batch.calibration.tables import Comparison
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
        pace = _Pace(len(trials))

        def report(tasks: int, total: int) -> None:
            before = math.ceil(self.done / _AT_ONCE)
            if self.progress:
                self.progress(before + tasks, before + total)
            if not before:
                pace.note(tasks * _AT_ONCE)

        summaries = list(
            parallel_map(
                partial(_summarised, comparison),
                [trials[start : start + _AT_ONCE] for start in range(0, len(trials), _AT_ONCE)],
                workers=self.workers,
                scheduler=self.scheduler,
                progress=report,
                describe=lambda task: f"the simulations that begin with {task[0][0]}",
            )
        )
        self.done += len(trials)
        return np.vstack(summaries)


class _Pace:
    """Warns once, as soon as it is clear that the simulations will take long."""

    def __init__(self, total: int) -> None:
        self._total, self._began, self._clear_after, self._warned = total, monotonic(), 0.0, False

    def note(self, done: int) -> None:
        if not done or self._warned:
            return
        seconds = monotonic() - self._began
        # Workers finish their first tasks together, so the very first result says little.
        self._clear_after = self._clear_after or max(4 * seconds, _TELLING_SECONDS)
        minutes = seconds / 60 * (self._total - done) / done
        if seconds >= self._clear_after and minutes > _LONG_MINUTES:
            self._warned = True
            warnings.warn(
                f"The {self._total:,} simulations will take about {minutes:.0f} more minutes. Fewer, as with "
                "--simulations 500, are quicker in proportion and give wider intervals. Whole-number "
                "features, formulas and non-linear models are what is slow.",
                stacklevel=1,
            )


def _summarised(comparison: Comparison, trials: Sequence[Trial]) -> Matrix:
    return np.array([comparison.figures(comparison.simulated(*trial)) for trial in trials])
