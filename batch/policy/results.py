"""The result of a policy search: what it holds, its verdict in words and its files."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gameable.batch.calibration.draws import DRAWS_FILE, Draws
from gameable.batch.compare.comparison import departures
from gameable.batch.compare.lawful import hides_reasons, misleads
from gameable.batch.policy.goals import Goal, Requirement
from gameable.batch.policy.plots import front_figure
from gameable.batch.policy.runs import policies_in
from gameable.batch.sweep.grid import Cells, section_of
from gameable.core.errors import InputError, counted
from gameable.data.folders import result_folder, write_atomically, write_csv
from gameable.model.assumptions import causal
from gameable.model.saving import scenario_files, write_scenario
from gameable.model.scenario import Setup
from gameable.views.style import save_figure
from gameable.views.text import listed, number, value_title

if TYPE_CHECKING:
    from matplotlib.figure import Figure


WINNER = "winner"  # the folder of its scenario file
_FILES = "policies.csv", "front.csv", "front.png", "confirmation.csv", "failures.csv", "verdict.txt"
_DETECTION_LEVERS = ("detection", "detection_scale", "enforce")


@dataclass(frozen=True, eq=False, repr=False)
class Optimization:
    """The result of `optimize`. Print it for the verdict. All figures are means of the last round.

    Attributes
    ----------
    setup : Setup
        The scenario, with its current policy.
    seed : int
        The seed of the search.
    cells : Cells
        The policies tried, in the order of `policies`.
    goal : Goal
        Its `metric`, and whether that is `maximized`.
    requirements : tuple of Requirement
        Each with a `metric`, a `comparison` and a `bound`.
    replicates : int
        The runs of each policy in the search.
    policies : pandas.DataFrame
        A row per policy: its levers, its metrics, `meets_requirements` and `on_front`.
    current : pandas.Series
        The metrics of the scenario's own policy, on the search's seeds.
    best : int or None
        The winner's row in `policies`.
    confirmation : pandas.DataFrame
        A row per metric, on fresh seeds: `winner`, `current` and `change`, with 95% intervals. Empty without
        a winner.
    confirmations : int
        The number of fresh seeds.
    failures : pandas.DataFrame
        A row per run that raised an error.
    draws : pandas.DataFrame or None
        The calibration's, if there was one. Intervals then span 95% of the runs across them.
    searched : bool
        Whether a search chose the policies to try, as `vary` was not given.
    allow_misleading : bool
        Whether a policy could win that adds noise to what applicants are told.
    """

    setup: Setup
    seed: int
    cells: Cells
    goal: Goal
    requirements: tuple[Requirement, ...]
    replicates: int
    policies: pd.DataFrame
    current: pd.Series
    best: int | None
    confirmation: pd.DataFrame
    confirmations: int
    failures: pd.DataFrame
    draws: pd.DataFrame | None = None
    searched: bool = False
    allow_misleading: bool = False

    @property
    def plans_searched(self) -> bool:
        """Whether that search was over the rates at which fields are checked."""
        return self.searched and any(axis.name.endswith(".check_rate") for axis in self.cells.axes)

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
        if self.best is not None or not self.requirements:
            return None
        total = pd.Series(0.0, index=self.policies.index)
        for each in self.requirements:  # an excess is measured against its metric's range
            values = self.policies[each.metric]
            total += np.maximum(each.excess(values), 0) / (values.max() - values.min() or 1.0)
        return int(total.idxmin()) if total.notna().any() else None

    @property
    def edges(self) -> dict[str, str]:
        """The levers for which the winner has the `lowest` or `highest` value tried, and could go on."""
        return {} if self.best is None else dict(_edges(self, self.best))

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

    def plot(self) -> "Figure":
        """Draw the trade-off between the Institution's utility and people's welfare.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return front_figure(self, "No winner" if self.best is None else f"Winner: {_title(self, self.best)}")

    def save(self, folder: str | Path) -> None:
        """Write the tables, the picture, the verdict and the scenario files of the search and its winner.

        Parameters
        ----------
        folder : str or Path
            The result folder.
        """
        with result_folder(folder) as staging:
            _write(self, staging)

    def __repr__(self) -> str:
        return "\n".join([*verdict(self), *cautions(self)])


def _edges(search: Optimization, best: int) -> Iterator[tuple[str, str]]:
    cells, merit, winner = search.cells, search.policies[search.goal.metric], search.cells.settings(best)
    for place, axis in enumerate(cells.axes):
        name, value = axis.name, winner[axis.name]
        otherwise_alike = np.delete(cells.codes == cells.codes[best], place, axis=1).all(axis=1)
        if not set(map(type, axis.values)) <= {int, float} or (merit[otherwise_alike] == merit[best]).all():
            continue
        if search.plans_searched and name.endswith(".check_rate"):  # the highest already deters every lie
            continue
        low, high = min(axis.values), max(axis.values)
        nudge = 1 if isinstance(value, int) else (high - low) / 1000
        may_rise = search.allow_misleading or not name.endswith("feedback_noise")
        if value == low and _is_valid({**winner, name: low - nudge}, search.setup):
            yield name, "lowest"
        if value == high and may_rise and _is_valid({**winner, name: high + nudge}, search.setup):
            yield name, "highest"


def _is_valid(changes: dict[str, Any], setup: Setup) -> bool:
    try:
        setup.varied(changes)
    except InputError:
        return False
    return True


def verdict(search: Optimization) -> list[str]:
    """What won and whether it held up, or that nothing met the requirements."""
    tried = f"{counted(len(search.cells), 'policy', 'policies')} tried"
    if search.best is None:
        return _no_winner(search, tried)
    goal, meeting = search.goal, int(search.policies.meets_requirements.sum())
    if search.requirements:
        tried += f" ({number(meeting)} met {listed(search.requirements)})"
    most = "highest" if goal.maximized else "lowest"
    return [
        f"Of the {tried}, the {most} {goal.metric} came from {_title(search, search.best)}.",
        *_recheck(search),
        _comparison(search),
    ]


def cautions(search: Optimization) -> list[str]:
    """What a reader should know before acting on the verdict."""
    setup, varied = search.setup, [axis.name for axis in search.cells.axes if len(axis.values) > 1]
    p, source = setup.parameters, setup.source
    notes = [
        f"The winner has the {end} {name} that was tried, so a better policy may lie beyond that range."
        for name, end in search.edges.items()
    ]
    notes += _of_the_law(search)
    if any(name in _DETECTION_LEVERS for name in varied):
        notes.append(
            "Detection costs the Institution nothing in this model and never accuses the honest. "
            "Weigh the gain against what it would really cost."
        )
    if search.draws is not None:
        notes.append(
            f"Policies were judged across the calibrated draws of {listed(search.draws.columns)}, and each "
            "interval spans 95% of the runs on those. The other parameters are assumed."
        )
    elif p.population_seed is not None or (source.table is not None and p.n_people == source.size):
        notes.append(
            "Every run has the same people, so the intervals cover the simulation's luck and not the choice "
            "of people. Set n_people to run on a different sample each time."
            if p.population_seed is None
            else "Every run has the same people (population_seed), so the intervals cover luck alone."
        )
    if unknown := setup.dataset.unknown_outcomes:
        notes.append(unknown.sentence)
    notes += causal(setup)
    if len(search.failures):
        notes.append(
            f"{counted(len(search.failures), 'run')} failed. A policy that failed in the search could "
            f"not win. The first error was: {search.failures.error.iloc[0]}"
        )
    return notes


def _of_the_law(search: Optimization) -> Iterator[str]:
    setup, winner = search.setup, search.winner or {}
    barred = sum(misleads(setup, each) for each in policies_in(search.cells))
    if barred and not search.allow_misleading:
        yield (
            f"{counted(barred, 'policy', 'policies')} would mislead applicants, by raising feedback_noise, "
            "and could not win. To allow that, give --allow-misleading (allow_misleading=True)."
        )
    if misleads(setup, winner):
        yield "The winner misleads applicants about the cutoff, which lending law may forbid."
    if hides_reasons(setup, winner):
        yield "The winner keeps reasons from the declined, which lending law may forbid."
    if any(lever.startswith("groups.") or lever == "group_thresholds" for lever in departures(setup, winner)):
        yield "The winner is set by group. Treating protected groups differently may be unlawful."


def _title(search: Optimization, row: int) -> str:
    return ", ".join(f"{name}={value_title(value)}" for name, value in search.cells.settings(row).items())


def with_interval(search: Optimization, metric: str, column: str, title: str = "") -> str:
    """A mean on fresh seeds with its interval, such as "+1.2 (+0.9 to +1.5)"."""
    row, signed = search.fresh(metric), column == "change"
    mean, low, high = (number(row[column + end], signed=signed) for end in ("", "_low", "_high"))
    return mean if low == high else f"{mean} ({title}{low} to {high})"


def _no_winner(search: Optimization, tried: str) -> list[str]:
    policies, miss = search.policies, search.nearest_miss
    if policies.meets_requirements.any():
        return [f"There is no winner: {search.goal.metric} is undefined for every policy that qualifies."]
    if not search.requirements:
        return ["There is no winner: a run failed under every policy."]
    lines = [f"No policy meets the requirements: none of the {tried} has {listed(search.requirements)}."]
    if miss is None:
        return [*lines, "A required metric is undefined for every policy."]
    values = (f"{each.metric} {_beside(policies[each.metric][miss], each)}" for each in search.requirements)
    lines.append(f"The nearest miss is {_title(search, miss)}, with {' and '.join(dict.fromkeys(values))}.")
    if len(search.requirements) > 1 and all(
        each.met_by(policies[each.metric]).any() for each in search.requirements
    ):
        lines.append("Each requirement can be met alone, but not all together.")
    return [*lines, "Loosen a requirement, widen the ranges or vary other levers."]


def _recheck(search: Optimization) -> list[str]:
    seeds = f"{number(search.confirmations)} fresh seeds"
    if broken := search.broken:
        misses = (f"{each.metric} is {_beside(search.fresh(each.metric)['winner'], each)}" for each in broken)
        return [
            f"It is NOT confirmed: on {seeds} {' and '.join(misses)}, which fails {listed(broken)}. "
            "It met that in the search by luck; use more replicates, or a stricter bound."
        ]
    if not search.requirements:
        return []
    values = dict.fromkeys(
        f"{each.metric} is {with_interval(search, each.metric, 'winner')}" for each in search.requirements
    )
    lines = [f"On {seeds} it still meets the requirements: {' and '.join(values)}."]
    for each in search.requirements:
        if not each.met_by(search.fresh(each.metric)[["winner_low", "winner_high"]]).all():
            lines.append(f"It meets {each} only narrowly: the interval reaches past the bound.")
    return lines


def _comparison(search: Optimization) -> str:
    goal = search.goal
    row = search.fresh(goal.metric)
    if math.isnan(row["change_low"]):
        return (
            f"It cannot be compared with the current policy, as {goal.metric} is undefined for one of them."
        )
    worst, best = sorted(goal.merit(row[end]) for end in ("change_low", "change_high"))
    if worst == best == 0:
        return f"On fresh seeds its {goal.metric} is the same as the current policy's."
    finding = "beats" if worst > 0 else "is worse than" if best < 0 else "is not clearly better than"
    sentence = (
        f"On fresh seeds it {finding} the current policy: {goal.metric} changes by "
        f"{with_interval(search, goal.metric, 'change', '95% interval ')}."
    )
    missed = [each for each in search.requirements if not each.met_by(search.fresh(each.metric)["current"])]
    return f"{sentence} The current policy fails {listed(missed)}." if missed else sentence


def _beside(value: float, requirement: Requirement) -> str:
    """With enough digits to tell it from the bound."""
    close = number(value) == number(requirement.bound) and value != requirement.bound
    return f"{value:.8g}" if close else number(value)


def policy_files(setup: Setup) -> list[str]:
    """What `_write` writes, at most."""
    scenario = scenario_files(setup)
    return [*_FILES, DRAWS_FILE, *scenario, *(f"{WINNER}/{name}" for name in scenario)]


def _write(search: Optimization, folder: Path) -> None:
    options = {
        "maximize" if search.goal.maximized else "minimize": search.goal.metric,
        "require": [str(each) for each in search.requirements],
        "allow_misleading": search.allow_misleading,
    }
    if search.draws is not None:
        options["calibration"] = True
        write_csv(search.draws, folder / DRAWS_FILE)
    options |= (
        {"replicates": search.replicates} if search.searched else section_of(search.cells, search.replicates)
    )
    write_scenario(search.setup, search.seed, folder, {"optimize": options})
    write_csv(search.policies, folder / "policies.csv")
    write_csv(search.front, folder / "front.csv")
    write_atomically(folder / "verdict.txt", f"{search}\n")
    save_figure(search.plot(), folder / "front.png")
    if len(search.failures):
        write_csv(search.failures, folder / "failures.csv")
    if search.winner is not None:
        write_csv(search.confirmation, folder / "confirmation.csv")
        (folder / WINNER).mkdir()
        typical = {} if search.draws is None else Draws(search.draws).typical
        write_scenario(search.setup.varied(typical | search.winner), search.seed, folder / WINNER)
