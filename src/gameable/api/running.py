"""`gameable.run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from gameable.data.folders import check_result_folder, result_folder
from gameable.model.results import Result, simulate
from gameable.model.setup import prepare
from gameable.views.narrative import what_happened
from gameable.views.run_files import run_files, write_run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Run(Result):
    """A result that can describe, draw and save itself."""

    def __repr__(self) -> str:
        return what_happened(self)

    def save(self, out: str | Path) -> None:
        """Write the result folder: tables, pictures, and a scenario file that gives them again."""
        with result_folder(out) as folder:
            write_run(self, folder)

    def moves_figure(self) -> "Figure":
        """Who moved where."""
        from gameable.views.moves import moves_figure

        return moves_figure(self)

    def course_figure(self) -> "Figure":
        """The course over the rounds."""
        from gameable.views.course import course_figure

        return course_figure(self)


def run(
    scenario: str | Path | None = None,
    *,
    seed: int | None = None,
    out: str | Path | None = None,
    **parameters: Any,
) -> Run:
    """Play a preset, a scenario file or a result folder, or nothing, with any parameters on top.

    With `out`, the results are also written to that folder.
    """
    setup = prepare(scenario, parameters)
    seed = setup.chosen_seed(seed)
    setup.warn_of_idle()
    if out is not None:
        check_result_folder(out, run_files(setup))
    result = Run(simulate(setup, seed).model)
    if out is not None:
        result.save(out)
    return result
