"""One run: `gameable.run`, its result and its files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gameable.core.parameters import Parameters
from gameable.data.folders import check_result_folder, result_folder, write_summary
from gameable.data.tables.checks import Concern
from gameable.model.assumptions import assumptions
from gameable.model.checks import concerns, rule_concerns
from gameable.model.convergence import Course
from gameable.model.model import StrategicModel
from gameable.model.saving import scenario_files, table_files, write_scenario, write_tables
from gameable.model.scenario import Setup
from gameable.model.subclasses import ScenarioLike, new_model, open_any, prepare_any
from gameable.views.run_text import what_happened
from gameable.views.style import save_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The result of `run`. Print it to read what happened.

    Attributes
    ----------
    model : StrategicModel
        The model that has played its rounds.
    """

    model: StrategicModel
    _setup: Setup | None = None  # unlike the model's own, it knows of a subclass and its keywords

    @property
    def parameters(self) -> Parameters:
        """Every parameter, as it was resolved."""
        return self.model.parameters

    @property
    def seed(self) -> int:
        """The seed that replays this run."""
        return self.model.seed

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided in reading the table, which settings had no effect, and any caution."""
        return (*self.model.setup.notes, *(each.sentence for each in rule_concerns(self.model)))

    @property
    def concerns(self) -> tuple[Concern, ...]:
        """Reasons to doubt the answer, each with a `kind`, `columns` and a `sentence` that is in `notes`."""
        return concerns(self.model)

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What is taken for granted about a table: that improving is causal, and whatever was inferred."""
        return assumptions(self.model.setup)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row per round, with the DataCollector's model reporters as columns."""
        return self.model.datacollector.get_model_vars_dataframe()

    @property
    def people(self) -> pd.DataFrame:
        """A row per person, in the input's order, at the end of the run."""
        return self.model.people

    @property
    def people_by_round(self) -> pd.DataFrame:
        """`people` after each `round`, one below the other; only with `track_people`."""
        return self.model.history.people_by_round

    @property
    def groups(self) -> pd.DataFrame:
        """A row per round and group; empty without groups."""
        return self.model.history.all_groups

    @property
    def rules(self) -> pd.DataFrame:
        """A row per round: the rule's `change` since round 1, and any weights in the data's units."""
        return self.model.history.rules

    @property
    def course(self) -> Course:
        """Whether the rule settles, cycles or drifts: a `verdict` and a `sentence`."""
        return self.model.history.course

    def moves_figure(self) -> "Figure":
        """Draw who moved where.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from gameable.views.run_plots import moves_figure

        return moves_figure(self.model)

    def course_figure(self) -> "Figure":
        """Draw the course over the rounds.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from gameable.views.run_plots import course_figure

        return course_figure(self.model)

    def save(self, out: str | Path) -> None:
        """Write the tables, the pictures and a scenario file that gives them again.

        Parameters
        ----------
        out : str or Path
            The result folder.
        """
        with result_folder(out) as folder:
            write_run(self, folder)

    def __repr__(self) -> str:
        return what_happened(self.model)


def run(
    scenario: ScenarioLike = None,
    *,
    seed: int | None = None,
    out: str | Path | None = None,
    **parameters: Any,
) -> Run:
    """Simulate one scenario.

    Parameters
    ----------
    scenario : str, Path or type, optional
        A preset's name, a scenario file, a result folder or a subclass of `StrategicModel`. Without one, the
        preset `transparency`, or the table given as `data`.
    seed : int, optional
        By default the scenario file's, or else 0.
    out : str or Path, optional
        A folder to write the results to.
    **parameters
        Any of the manual's parameters, laid over the scenario's: `detection=0.7`, `rounds=5`, or
        `data=frame, label="repaid"` for a table of your own.

    Returns
    -------
    Run
        With the tables `metrics`, `people`, `groups` and `rules`.

    Raises
    ------
    InputError
        If a parameter or a file cannot be used.

    Examples
    --------
    >>> result = run("transparency", detection=0.7, imitator_share=0.8, seed=1)
    >>> len(result.people)
    100
    """
    setup = prepare_any(open_any(scenario), parameters)
    seed = setup.chosen_seed(seed)
    setup.warn_of_idle()
    if out is not None:
        check_result_folder(out, run_files(setup))
    result = simulate(setup, seed)
    if out is not None:
        result.save(out)
    return result


def simulate(setup: Setup, seed: int, progress: Callable[[int, int], None] | None = None) -> Run:
    """`progress` is told the rounds played and the rounds in all."""
    model = new_model(setup, seed)
    while model.running:
        model.play_round()
        if progress:
            progress(model.round, setup.parameters.rounds)
    return Run(model, setup)


def run_files(setup: Setup) -> list[str]:
    """What `write_run` writes, at most; for `check_result_folder`."""
    pictures = ["moves.png", *(["course.png"] if setup.parameters.rounds > 1 else [])]
    return [*table_files(setup), *scenario_files(setup), *pictures, "summary.txt"]


def write_run(result: Run, folder: Path, sections: dict[str, dict] | None = None) -> None:
    """`folder` is a staging folder from `result_folder`; `sections` are as for `write_scenario`."""
    write_tables(result.model, folder)
    setup = result._setup or result.model.setup
    write_scenario(setup, result.seed, folder, sections)
    save_figure(result.moves_figure(), folder / "moves.png")
    if result.parameters.rounds > 1:
        save_figure(result.course_figure(), folder / "course.png")
    write_summary(folder, repr(result), result.notes, result.assumptions)
