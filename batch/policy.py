"""Searching the Institution's levers for the best policy that meets some requirements."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.policies.choice import Goal, best_policy, edges, front_of, nearest_miss
from gameable.batch.policies.confirmation import compared
from gameable.batch.policies.levers import confirming_replicates, usual_levers, usual_replicates
from gameable.batch.policies.requirements import Requirement, checked_metric, requirements_of
from gameable.batch.sweeping.cells import Cells
from gameable.batch.sweeping.limits import checked_count
from gameable.batch.sweeps import Sweep, run_sweep
from gameable.core.errors import IdleParameterWarning, InputError
from gameable.core.streams import derived_seed
from gameable.model.setup import Setup

TRADE_OFF = "institution_utility", "welfare"


@dataclass(frozen=True, eq=False)
class PolicySearch:
    """What a search found. All figures are means of the last round."""

    setup: Setup
    seed: int
    cells: Cells
    goal: Goal
    requirements: tuple[Requirement, ...]
    replicates: int
    policies: pd.DataFrame  # a row per policy: its levers, its metrics, `meets_requirements`, `on_front`
    current: pd.Series  # the scenario's own policy, on the search's seeds
    best: int | None  # the winner's row
    confirmation: pd.DataFrame  # a row per metric, on fresh seeds; empty without a winner
    confirmations: int  # how many fresh seeds
    failures: pd.DataFrame  # the runs that raised an error

    @property
    def winner(self) -> dict[str, Any] | None:
        """The best policy's settings, or None if no policy meets the requirements."""
        return None if self.best is None else self.cells.settings(self.best)

    @property
    def front(self) -> pd.DataFrame:
        """The policies that no other beats for both the Institution and the people, by rising welfare."""
        return self.policies[self.policies.on_front].sort_values("welfare", kind="stable")

    @cached_property
    def nearest_miss(self) -> int | None:
        """Without a winner, the row that comes closest to the requirements."""
        return nearest_miss(self.policies, self.requirements) if self.best is None else None

    @property
    def edges(self) -> dict[str, str]:
        """The levers for which the winner has the `lowest` or `highest` value tried, and could go on."""
        return {} if self.best is None else edges(self.policies, self.best, self.goal, self.cells, self.setup)

    @property
    def broken(self) -> list[Requirement]:
        """The requirements that the winner misses on fresh seeds."""
        if self.best is None:
            return []
        return [each for each in self.requirements if not each.met_by(self.fresh(each.metric)["winner"])]

    @property
    def confirmed(self) -> bool:
        """Whether there is a winner, and it still meets the requirements on fresh seeds."""
        return self.best is not None and not self.broken

    def fresh(self, metric: str) -> pd.Series:
        """A metric's row of `confirmation`."""
        return self.confirmation[self.confirmation.metric == metric].iloc[0]


def search_policy(
    setup: Setup,
    vary: Mapping[str, Any] | None = None,
    *,
    maximize: str | None = None,
    minimize: str | None = None,
    require: str | Iterable[str] | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> PolicySearch:
    """Run every combination of `vary` on the same seeds, choose, and run the winner again on fresh ones."""
    if maximize is not None and minimize is not None:
        raise InputError(
            "A search has one goal. Keep maximize or minimize, and make the other a requirement."
        )
    named = next(each for each in (maximize, minimize, TRADE_OFF[0]) if each is not None)
    goal = Goal(checked_metric(named, setup), maximized=minimize is None)
    requirements, seed = requirements_of(require, setup), setup.chosen_seed(seed)
    cells = Cells.grid(usual_levers(setup) if vary is None or vary == {} else vary, 1)
    replicates = checked_count(
        "replicates", usual_replicates(setup, len(cells)) if replicates is None else replicates
    )
    confirmations = confirming_replicates(replicates)
    runner = _Runner(workers, progress, (len(cells) + 1) * replicates + 2 * confirmations)

    axes = {axis.name: axis.values for axis in cells.axes}
    policies = _judged(runner.sweep(setup, axes, replicates, seed).summary, requirements, replicates)
    best, confirmation = best_policy(policies, goal, cells, setup), pd.DataFrame()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", IdleParameterWarning)  # only those of the whole search matter
        current = runner.sweep(setup, {}, replicates, seed).summary.iloc[-1]
        if best is not None:
            fresh_seed, winner = derived_seed(seed, "confirmation"), setup.varied(cells.settings(best))
            new, old = (runner.last_rounds(each, confirmations, fresh_seed) for each in (winner, setup))
            metrics = dict.fromkeys([goal.metric, *(each.metric for each in requirements), *TRADE_OFF])
            confirmation = compared(new, old, list(metrics))
    runner.finish()
    return PolicySearch(
        *(setup, seed, cells, goal, requirements, replicates),
        *(policies, current, best, confirmation, confirmations, runner.failures()),
    )


def _judged(summary: pd.DataFrame, requirements: tuple[Requirement, ...], replicates: int) -> pd.DataFrame:
    """Each cell's last round. One in which a run failed is not to be trusted, so it cannot win."""
    policies = summary[summary["round"].shift(-1, fill_value=1) == 1].reset_index(drop=True)
    whole = policies.replicates.to_numpy() == replicates
    meets = np.logical_and.reduce([whole, *(each.met_by(policies[each.metric]) for each in requirements)])
    return policies.assign(meets_requirements=meets, on_front=front_of(policies, whole))


class _Runner:
    """Runs a search's sweeps under one measure of progress, and gathers their failures."""

    def __init__(self, workers: int | None, progress: Callable[[int, int], None] | None, total: int) -> None:
        self._workers, self._progress, self._total = workers, progress, total
        self._done = 0
        self._failures: list[pd.DataFrame] = []

    def sweep(
        self, setup: Setup, vary: Mapping[str, Any], replicates: int, seed: int, *, keep_runs: bool = False
    ) -> Sweep:
        before = self._done
        sweep = run_sweep(
            setup,
            vary,
            replicates=replicates,
            seed=seed,
            workers=self._workers,
            progress=lambda done, _: self._reach(before + done),
            keep_runs=keep_runs,
        )
        self._failures.append(sweep.failures)
        return sweep

    def last_rounds(self, setup: Setup, replicates: int, seed: int) -> pd.DataFrame:
        runs = self.sweep(setup, {}, replicates, seed, keep_runs=True).runs
        return runs[runs["round"] == setup.parameters.rounds]

    def failures(self) -> pd.DataFrame:
        failed = [each for each in self._failures if len(each)]
        return pd.concat(failed, ignore_index=True) if failed else self._failures[0]

    def finish(self) -> None:
        self._reach(self._total)

    def _reach(self, done: int) -> None:
        self._done = done
        if self._progress:
            self._progress(done, self._total)
