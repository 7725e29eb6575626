"""All the files of a run."""

import warnings
from pathlib import Path

from gameable.model.results import Result
from gameable.model.saving import scenario_files, table_files, write_scenario, write_tables
from gameable.model.setup import Setup
from gameable.views.narrative import what_happened
from gameable.views.style import save_figure


def run_files(setup: Setup) -> list[str]:
    """What `write_run` writes, at most; for `check_result_folder`."""
    pictures = ["moves.png", *(["course.png"] if setup.parameters.rounds > 1 else [])]
    return [*table_files(setup), *scenario_files(setup), *pictures, "summary.txt"]


def write_run(result: Result, folder: Path, sections: dict[str, dict] | None = None) -> None:
    """`folder` is a staging folder from `result_folder`; `sections` are as for `write_scenario`."""
    from gameable.views.course import course_figure
    from gameable.views.moves import moves_figure

    write_tables(result, folder)
    for name, description in write_scenario(result.model.setup, result.seed, folder, sections).items():
        warnings.warn(
            f"{name} = {description} cannot be stored with the results, so a replay must be given it again.",
            stacklevel=2,
        )
    save_figure(moves_figure(result), folder / "moves.png")
    if result.parameters.rounds > 1:
        save_figure(course_figure(result), folder / "course.png")
    (folder / "summary.txt").write_text(_summary(result), encoding="utf-8", errors="backslashreplace")


def _summary(result: Result) -> str:
    lines = [what_happened(result)]
    for title, sentences in (("Notes", result.notes), ("Assumptions", result.assumptions)):
        lines += ["", title, *(f"- {sentence}" for sentence in sentences)] if sentences else []
    return "\n".join(lines) + "\n"
